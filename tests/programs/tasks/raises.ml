(* Exceptions that leave deep recursions, some of whose calls have a handler and some not. *)
exception Found of int

let[@inline never] compute count =
  let sum = ref 0 in
  for i = 1 to count do sum := !sum * 31 + i done;
  !sum land 7

let[@inline never] rec descend depth =
  if depth = 0 then raise (Found (compute 10))
  else if depth mod 3 = 0 then
    (try 1 + descend (depth - 1) with Found n when depth > 4 -> n + compute 30)
  else 2 + descend (depth - 1)

let[@inline never] rec search depth =
  if depth = 0 then raise_notrace Exit
  else if depth mod 4 = 0 then (try 1 + search (depth - 1) with Exit -> compute 20)
  else 2 + search (depth - 1)

let[@inline never] look_up table key =
  try Hashtbl.find table key with Not_found -> Hashtbl.add table key (compute 5); 0

let () =
  let table = Hashtbl.create 4 in
  for i = 1 to 100 do
    ignore (try descend (i mod 11) with Found n -> n + compute 3);
    ignore (try search (i mod 10) with Exit -> compute 4);
    ignore (look_up table (i mod 40))
  done
