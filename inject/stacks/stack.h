/*
 * One thread's calls that have not returned, as far as the trace has shown them. The frames are
 * what an unwinder would find. For the formats of calls each also has activations: activation.h.
 */
#ifndef INJECT_STACKS_STACK_H
#define INJECT_STACKS_STACK_H

#include "inject/output/output.h"
#include "inject/stacks/clues.h"

enum frame_kind {
	FRAME_CALL,
	FRAME_EXCEPTION,
	FRAME_SIGNAL,
	FRAME_BARRIER, /* the frames below, if there are any, are not known to be its callers */
};

enum {
	LABEL_BUCKETS = 64
};

struct frame {
	uint64_t address; /* where the frame below resumes */
	uint8_t kind, mode;
	bool is_whole;	   /* of a barrier: a thread or a task began here, so it has no caller */
	bool has_returned; /* of a signal: its handler has */
	bool is_injected;  /* of a signal: what runs in it was entered as a handler ended */
};

/* A call that has returned once, and may do so again if it was one to setjmp. */
struct landing {
	uint64_t address;
	size_t depth;
};

/* Of what the filters keep. The nanoseconds leave out those in which the thread did not run. */
struct amounts {
	uint64_t instructions, nanoseconds;
};

static inline void amounts_add(struct amounts *sum, struct amounts more)
{
	sum->instructions += more.instructions;
	sum->nanoseconds += more.nanoseconds;
}

/* How far a thread has got. */
struct progress {
	uint64_t time; /* of its last instruction */
	struct amounts kept;
	uint64_t waited_until; /* the end of the last pause that the filters have kept */
};

/* A function that runs in a frame: the one that was called, or one that a tail call led to. */
struct activation {
	uint32_t label;
	uint32_t calls; /* not yet reported */
	uint64_t start, size;
	const struct code_file *file;
	uint64_t since;	       /* when it began */
	struct amounts before; /* the thread's, at that time */
	struct amounts self;   /* not yet reported */

	uint32_t depth; /* of its frame */
	uint32_t node;	/* for the consumer; it is reset to 0 when what lies below changes */
	uint32_t older; /* the next in its bucket */
	uint8_t tails;	/* how many activations of its frame lie below it */
	uint8_t flags;
	uint8_t cause;	   /* the label of the exception that began it, if one did */
	bool is_outermost; /* none below has its label; if the consumer needs to know */
	uint64_t cause_since, kept_before_cause;
};

/* The activations from a barrier on. */
struct root {
	uint64_t id;
	uint32_t first; /* its oldest activation */
	bool is_open, is_whole;
	bool is_pending;  /* later returns may yet prove its callers, so it reports to `ledger` */
	bool is_shared;	  /* other tasks have reported for it too */
	uint32_t callers; /* how many have been proved */
	uint32_t level;	  /* how many slices of a timeline may come to lie around its first */
	uint32_t below;	  /* how many hidden activations may turn out to be its callers */
	struct progress since;
	uint64_t proved_at;
	struct ledger *ledger; /* or NULL */
};

/* A time in which the trace shows none of the thread's instructions. */
struct pause {
	uint32_t label; /* NO_LABEL if there is none, or if the filters drop it */
	uint64_t since, until;
	uint64_t out, in; /* within that, it was switched out between these */
};

struct track {
	uint32_t pid, tid;
};

/* How the thread has got to its next instruction, if not by a call. */
enum way {
	BY_RUNNING_ON,
	BY_JUMP,
	BY_INDIRECT_JUMP
};

struct stack {
	VEC(struct frame) frames;	 /* by depth. The first is a barrier */
	VEC(struct landing) landings;	 /* by depth */
	size_t floor;			 /* the depth of the newest barrier */
	size_t room;			 /* at this depth it looks for frames to forget */
	uint64_t paused_at;		 /* or 0 */
	uint32_t pause;			 /* the label of the gap that it is in, if any */
	bool has_run, has_run_user_code; /* the second since its program began */
	bool is_in_sigreturn;	/* its last exception from user code was that system call */
	uint32_t cpu, pid, tid; /* as of its last site */

	/* For switches of stack. */
	bool is_undecided;	     /* one of several parked stacks lies below the floor */
	bool is_task;		     /* the floor is where a switch has led */
	struct switching *switching; /* NULL at first, and in a copy */

	/* For the formats of calls. */
	bool has_calls, finds_recursion;
	struct batch *batch;		    /* that is told what ends; or NULL */
	VEC(struct activation) activations; /* the newest frames may lack theirs */
	struct progress now;
	uint8_t way;
	uint8_t exception; /* the label for the next frame of an exception */
	struct root root;
	/* If it is open: the root below, which has not ended if a return proves it right. */
	struct root hidden;
	struct progress hidden_at;
	struct pause hidden_pause;
	uint64_t roots;		     /* how many it has had, above the number of the stack */
	uint32_t name, process_name; /* as labels */
	struct track track;
	uint64_t naming; /* changes with those three, and differs from any other stack's */
	uint32_t buckets[LABEL_BUCKETS]; /* the outermost activations by label, as index + 1 */

	/* For its set. */
	struct stack_set *set;
	uint64_t key, epoch, doubts, thread_born, space_born;
	unsigned holders; /* it is not freed while there are any */
	bool was_used;	  /* since the last search for stacks to free */
};

struct stack *stack_new(void) NEVER_NULL;

/* The copy has no batch, and no ledgers. */
struct stack *stack_copy(const struct stack *stack) NEVER_NULL;
void stack_free(struct stack *stack);

static inline size_t stack_depth(const struct stack *stack)
{
	return stack->frames.count - 1;
}

static inline struct frame *stack_top(const struct stack *stack)
{
	return vec_last(&stack->frames);
}

static inline bool frame_is_interruption(const struct frame *frame)
{
	return frame->kind == FRAME_EXCEPTION || frame->kind == FRAME_SIGNAL;
}

/* Ends all frames, and starts anew. */
void stack_clear(struct stack *stack);

/* Not for a barrier. */
void stack_push(struct stack *stack, enum frame_kind kind, enum cpu_mode mode, uint64_t address);

/*
 * Hides the frames. If they `may_last` meanwhile, they end only once it is clear that no return
 * leads back to them.
 */
void stack_push_barrier(struct stack *stack, enum cpu_mode mode, bool may_last);

/* Ends what runs in the top frame, a barrier, and all that is known of its callers. */
void stack_renew_barrier(struct stack *stack);

/* Ends the frames above that depth. */
void stack_pop_to(struct stack *stack, size_t depth);

/* The same for a return from the top frame, which proves hidden frames to be its callers. */
void stack_return_to(struct stack *stack, size_t depth);

/*
 * The top frame, a barrier, has returned to a caller that no frame stands for. That caller takes
 * the place of the barrier at `depth`. Its label matters only to the formats of calls.
 */
void stack_prove_caller(struct stack *stack, size_t depth, uint32_t label);

/* A call from the top frame has returned to `address`, and the landings above it are no more. */
void stack_add_landing(struct stack *stack, uint64_t address);

/* A frame, or one of its tail calls, apart from any stack. It has no padding. */
struct saved_frame {
	uint64_t address;
	uint32_t label;
	uint8_t kind, mode;
	bool is_whole; /* of a barrier; of a signal it stands for `is_injected` */
	bool is_tail;
};

struct saved_frames {
	VEC(struct saved_frame) list; /* the outermost first, which is a barrier */
};

/* Appends the frames from the floor on, or the newest `most` of them. */
void stack_save_frames(struct stack *stack, size_t most, struct saved_frames *saved);

/* The top frame is a barrier in which nothing has run yet. It is the last of these. */
void stack_restore_frames(struct stack *stack, const struct saved_frame *frames, size_t count);

#endif
