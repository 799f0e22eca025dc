# shellcheck shell=bash
# The recordings, and what must hold for each. A case runs in a folder of its own, for $machine.
# tests/programs/system.c has the phases, and tests/rig/check/system_match.h the findings.

# The slowest come first.
CASES=(changing plain frames wraps one-cpu kernel-only user-only per-task probed kpti)
DEBUG_CASES=(autofdo changing-both changing-frames changing-vmlinux vmlinux vmlinux-frames
	vmlinux-pipe vmlinux-per-task probed-both kpti-vmlinux)

nothing_is_invented() {
	expect '{kernel.invented} + {user.invented} == 0' '{misplaced} == 0' '{wrong_thread} == 0' \
		'{chains.wrong} == 0' '{stacks.wrong} == 0' '{calls.invented} == 0'
}

# The kcore can lack the last module's veneers, of three instructions each.
instructions_are_exact() {
	nothing_is_invented
	expect '{kernel.ran} + {user.ran} > 0' '{user.lost} == 0' \
		'{kernel.lost} <= {kernel.just_past_kcore}'
}

kernel_is_exact() {
	instructions_are_exact
	expect '3 * {calls.lost} <= {kernel.just_past_kcore}' '{chains.right} > 10000' '{stacks.right} > 10'
}

all_is_exact() {
	kernel_is_exact
	expect '{chains.short} == 0' '{calls.decoded.__arm64_sys_getppid} >= 1000'
	# The branches before an interrupt are gone if an AUX record ends in its handler.
	expect '20 * {stacks.empty} < {stacks.right}'
}

little_is_lost() {
	local ran='{calls.ran.__arm64_sys_getppid}' decoded='{calls.decoded.__arm64_sys_getppid}'

	expect '100 * {kernel.lost} < {kernel.ran}' '{user.lost} == 0' '{chains.right} > 10000' \
		"$ran >= 1000" "100 * $decoded >= 99 * $ran" "100 * $decoded <= 101 * $ran"
}

# A return has no address then, so nothing shows which of several undecided calls it ends.
return_stack_loses_little() {
	expect '100 * {kernel.lost} < 6 * {kernel.ran}' '500 * {user.lost} < {user.ran}'
}

# A patch that the trace does not contradict at once can mislead for a moment.
little_is_invented() {
	expect "{kernel.invented} <= $1" '{user.invented} == 0' \
		'{misplaced} > 0 || {wrong_thread} + {chains.wrong} == 0'
}

# The kallsyms of 6.1 lacks the symbols that lead to the static keys in a kcore.
kcore_misleads_little() {
	if [ "${machine%-kpti}" = 6.1 ]; then
		little_is_invented '{kernel.ran} / 1000'
	else
		little_is_invented 100
	fi
}

workers_are_unbroken() {
	decode --format=timeline --min-duration 0 -o timeline.json
	note worker.slices "$(jq '[.traceEvents[] | select(.name == "worker" and .ph == "X")] | length' timeline.json)"
	rm timeline.json
	expect '{worker.slices} == 4'
}

formats_agree() {
	local options=("${decoder[@]:1}")

	"$BUILT/tests/formats_agree" "${options[*]@Q}"
	rm timeline instructions time wall
}

threads_change_nothing() {
	local options

	for options in --itrace=i997ig64l8 --format={functions,pprof}; do
		decode "$options" --threads 1 -o - >one
		decode "$options" --threads 2 -o - | cmp - one
	done
}

# main_total COMMAND: the command changes where the code comes from.
main_total() {
	record steady --ete --raw
	"$@"
	table_cell '^main,/system,' 5
}

kpti_leaves_main_whole() {
	note main.with_kpti "$(main_total "$@")"
	note main.without "$(machine=${machine%-kpti} main_total "$@")"
	expect '{main.without} > 1000000' '100 * {main.with_kpti} >= 85 * {main.without}' \
		'100 * {main.with_kpti} <= 115 * {main.without}'
}

# As from TRBE.
case_plain() {
	record steady --ete --raw
	compare
	all_is_exact
	note bpf.calls "$(table_cell '^bpf_prog_.*_keep_all,' 3)"
	expect '{bpf.calls} == 40'
	formats_agree
	threads_change_nothing
}

# As from an ETR.
case_frames() {
	record steady --return-stack --cycles 64 --aux-size 100K
	compare
	all_is_exact
}

case_wraps() {
	record steady --aux-size 100K --sink-size 70K
	compare
	kernel_is_exact
}

case_one_cpu() {
	record steady --ete --raw --one-cpu
	compare
	instructions_are_exact
	expect '3 * {calls.lost} <= {kernel.just_past_kcore}' '{chains.right} > 1000'
}

case_kernel_only() {
	record steady --ete --raw --no-user --return-stack
	compare
	kernel_is_exact
	expect '{chains.short} == 0'
}

case_user_only() {
	record steady --no-kernel --switch-records
	compare
	instructions_are_exact
}

case_per_task() {
	record steady --ete --raw --per-task
	compare
	kernel_is_exact
	workers_are_unbroken
	formats_agree
}

case_kpti() {
	kpti_leaves_main_whole true
}

case_changing() {
	record changing --ete --raw
	compare
	little_is_lost
	kcore_misleads_little
	expect '{calls.ran.__seccomp_filter} > 0' '{calls.ran.trace_event_raw_event_kmalloc} > 0'
}

case_probed() {
	record probed --ete --raw
	compare
	little_is_lost
	kcore_misleads_little
	expect '{calls.ran.kprobe_dispatcher} > 0' '{calls.ran.function_trace_call} > 0'
}

case_changing_both() {
	record changing --ete --raw
	add_vmlinux
	compare
	little_is_lost
	little_is_invented 100
}

case_changing_frames() {
	record changing --return-stack
	add_vmlinux
	compare
	return_stack_loses_little
	little_is_invented 100
}

case_probed_both() {
	record probed --ete --raw
	add_vmlinux
	compare
	little_is_lost
	little_is_invented 100
}

case_changing_vmlinux() {
	record changing --ete --raw --no-user
	replace_kcore_with_vmlinux
	compare
	little_is_lost
	little_is_invented 100
}

case_vmlinux() {
	record steady --ete --raw --no-user
	replace_kcore_with_vmlinux
	compare
	little_is_lost
	nothing_is_invented
	expect '100 * {chains.short} < {chains.right}'
}

case_vmlinux_frames() {
	record steady --return-stack --cycles 64 --aux-size 100K --sink-size 70K
	replace_kcore_with_vmlinux
	compare
	return_stack_loses_little
	nothing_is_invented
}

case_vmlinux_pipe() {
	record steady --ete --raw --pipe
	replace_kcore_with_vmlinux
	decoder=("${decoder[@]/#perf.data/-}")
	compare "cat perf.data | ${decoder[*]@Q}"
	little_is_lost
	nothing_is_invented
}

case_vmlinux_per_task() {
	record steady --ete --raw --per-task
	replace_kcore_with_vmlinux
	compare
	little_is_lost
	nothing_is_invented
	workers_are_unbroken
}

case_kpti_vmlinux() {
	kpti_leaves_main_whole replace_kcore_with_vmlinux
}

# Holds the entry counts in llvm-profgen's text against the true calls. Those that are not 0 are of
# the functions without patchable NOPs, if GCC 12.2 has built the kernel.
note_entry_counts() {
	awk -F'[: ]' 'FILENAME == "findings" { truth[$1] = $2; next }
		!/^ / && $3 && ("calls.ran." $1) in truth {
			functions++; ran = truth["calls.ran." $1]; all += ran
			wrong += $3 > ran ? $3 - ran : ran - $3
		}
		END { printf "entries.functions %d\nentries.ran %d\nentries.wrong %d\n", functions, all, wrong }' \
		findings vmlinux.prof >entries
	cat entries >>findings
}

# The recipe of docs/recipes.md. The summary gives its last command.
case_autofdo() {
	local ran='{calls.ran.__arm64_sys_getppid}'

	record steady --no-user --no-timestamps
	replace_kcore_with_vmlinux
	compare
	expect '100 * {kernel.lost} < {kernel.ran}' '{kernel.invented} + {misplaced} == 0'
	"$TRACEINJECT" -i perf.data -o vmlinux.counts --format=llvm --binary "$CACHE/${machine%-kpti}/vmlinux" 2>summary
	sed -n 's/^Next *llvm-profgen\(.*\)/llvm-profgen-19\1 --format=text/p' summary | sh -e
	note_entry_counts
	note getppid.entries "$(sed -n 's/^__arm64_sys_getppid:.*://p' vmlinux.prof)"
	note getppid.first_line "$(sed -n '/^__arm64_sys_getppid:/ { n; s/.*: //p }' vmlinux.prof)"
	note cautions "$(grep -c '^Caution' summary)"
	expect '{entries.functions} > 100' '100 * {entries.wrong} <= {entries.ran}' \
		"100 * {getppid.first_line} >= 99 * $ran" "{getppid.first_line} <= $ran" \
		'{cautions} == ({getppid.entries} == 0)'
}
