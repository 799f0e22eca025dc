/*
 * One thread's calls that have not returned, as far as the trace has shown them. For the formats of
 * calls each frame also has an activation, and the consumer is told when its function ends.
 */
#ifndef INJECT_STACKS_STACK_H
#define INJECT_STACKS_STACK_H

#include "decode/isa/instruction.h"
#include "inject/output/output.h"
#include "inject/stacks/names.h"

enum frame_kind {
	FRAME_CALL,
	FRAME_EXCEPTION,
	FRAME_SIGNAL,
	FRAME_BARRIER, /* the frames below, if there are any, may be out of date */
};

enum {
	LABEL_BUCKETS = 64
};

/* Of what the filters keep. */
struct amounts {
	uint64_t instructions, nanoseconds;
};

static inline void amounts_add(struct amounts *sum, struct amounts more)
{
	sum->instructions += more.instructions;
	sum->nanoseconds += more.nanoseconds;
}

struct frame {
	uint64_t address; /* where the frame below resumes */
	uint8_t kind, mode;
};

/*
 * For the formats of calls: what runs in a frame. It begins when the frame's first instruction is
 * seen, and a tail call gives it another function.
 */
struct activation {
	bool is_open;	   /* it is known to be running, so it is not below a barrier */
	bool is_counted;   /* its function was entered by a call or tail call, not yet reported */
	bool is_outermost; /* no open frame below has its label; if the consumer needs to know */
	bool is_stub;
	uint32_t label; /* of its function */
	uint64_t start, size;
	const struct code_file *file;
	uint64_t since;	       /* when the function began, or the frame opened again */
	struct amounts before; /* the thread's, at that time */
	struct amounts self;   /* not yet reported */

	uint32_t node;	/* for the consumer; it is reset to 0 when the names down to here change */
	uint32_t floor; /* the depth of the newest barrier up to here */
	uint32_t older; /* the next in its bucket */
	uint32_t cause; /* the label of the exception that began it, if one did */
	uint64_t cause_since, kept_before_cause;
};

/* A call that has returned once, and may do so again if it was one to setjmp. */
struct landing {
	uint64_t address;
	size_t depth;
};

struct track {
	uint32_t pid, tid;
};

struct stack {
	VEC(struct frame) frames;     /* by depth. The first is a barrier */
	VEC(struct landing) landings; /* by depth */
	size_t room;		      /* at this depth it looks for frames to forget */
	uint64_t paused_at;	      /* or 0 */

	/* For the formats of calls. */
	struct batch *batch;		    /* that is told what ends; or NULL */
	VEC(struct activation) activations; /* by depth; the newest frames may lack theirs */
	uint64_t time;			    /* of its last instruction */
	struct amounts kept;
	bool is_whole;	    /* the thread was seen to start, so the first frame has no caller */
	bool jumps;	    /* its last instruction was a jump */
	uint32_t pause;	    /* the label of the gap that it is in, if any */
	uint32_t exception; /* likewise, for the next frame of an exception */
	uint32_t name, process_name; /* as labels */
	struct track track;
	uint64_t naming; /* changes with those three, and differs from any other stack's */
	bool finds_recursion;
	uint32_t buckets[LABEL_BUCKETS]; /* the outermost frames by label, as their depth + 1 */

	/* For its set. */
	uint64_t key, epoch, thread_born, space_born;
	unsigned holders; /* it is not freed while there are any */
	bool was_used;	  /* since the last search for stacks to free */
};

struct stack *stack_new(void) NEVER_NULL;

/* The copy has no batch. */
struct stack *stack_copy(const struct stack *stack) NEVER_NULL;
void stack_free(struct stack *stack);

/* Ends all frames, and starts anew. */
void stack_clear(struct stack *stack);

static inline size_t stack_depth(const struct stack *stack)
{
	return stack->frames.count - 1;
}

static inline struct activation *stack_running(const struct stack *stack)
{
	return vec_last(&stack->activations);
}

/* These follow the flow of control. */

void stack_push(struct stack *stack, enum frame_kind kind, enum cpu_mode mode, uint64_t address);

/* A call from the top frame has returned to `address`, and the landings above it are no more. */
void stack_add_landing(struct stack *stack, uint64_t address);

/*
 * Applies an indirect branch that is no call. `mode` is that of the branch, and `site` that of its
 * target; or NULL, if that is not known.
 */
void stack_leave(struct stack *stack, enum cpu_mode mode, enum instruction_kind kind,
		 const struct site *site, uint64_t target);

/* `mode` is that of the handler. */
void stack_end_exception(struct stack *stack, enum cpu_mode mode, uint64_t target);

/* The thread is seen again, after a gap or another thread. `time` is as for stack_wake(). */
void stack_resume(struct stack *stack, enum cpu_mode mode, uint64_t address, uint64_t time,
		  bool is_kept);

/* These are for the formats of calls. */

/* Ends a pause at that time. The filters may not keep what comes after it. */
void stack_wake(struct stack *stack, uint64_t time, bool is_kept);

/* Begins the activations of new frames, and opens those that a return has shown to be right. */
void stack_open(struct stack *stack);

struct arrival {
	const struct site *site;
	const struct named_file *file; /* the site's */
	struct function_cache *cache;
	uint64_t address;
	bool is_kept; /* by the filters, so that a call counts */
};

/* The thread goes on after a branch or a pause, or has run into another function. */
void stack_arrive(struct stack *stack, const struct arrival *arrival);

/* Hands on what the frames have done themselves so far. Without a batch, that is dropped. */
void stack_report_self(struct stack *stack, struct batch *batch);

/* What runs from now on does so under these names. */
void stack_rename(struct stack *stack, uint32_t name, uint32_t process_name, struct track track);

static inline bool activation_has(const struct activation *call, uint64_t address)
{
	return address - call->start < call->size;
}

static inline void activation_restart(const struct stack *stack, struct activation *call)
{
	call->since = stack->time;
	call->before = stack->kept;
	call->self = (struct amounts){ 0 };
	call->is_counted = false;
}

static inline void activation_begin(const struct stack *stack, struct activation *call,
				    uint32_t floor, uint32_t cause)
{
	activation_restart(stack, call);
	call->is_open = true;
	call->is_outermost = false;
	call->node = 0;
	call->floor = floor;
	call->cause = cause;
}

static inline void activation_place(struct activation *call, const struct site *site,
				    struct placed_function function)
{
	call->label = function.label;
	call->start = function.start;
	call->size = function.size;
	call->is_stub = function.is_stub;
	call->file = site->file;
}

/* Sets `is_outermost` of the newest activation. */
void stack_find_recursion(struct stack *stack, struct activation *call);

static inline void stack_forget_function(struct stack *stack, const struct activation *call)
{
	if (call->is_outermost)
		stack->buckets[call->label % LABEL_BUCKETS] = call->older;
}

/*
 * Nearly all branches that a stack sees are these two. They are for a stack that has a batch, whose
 * frames all have activations, the newest being `top`. Each returns the newest afterwards.
 */

/* As stack_push() and stack_arrive(), if that is kept. The stack has room. */
static inline struct activation *stack_call(struct stack *stack, struct activation *top,
					    const struct site *site, uint64_t return_address,
					    struct placed_function function)
{
	struct activation *call = top + 1;

	stack->frames.items[stack->frames.count++] =
		(struct frame){ return_address, FRAME_CALL, (uint8_t)site->mode };
	activation_begin(stack, call, top->floor, NO_LABEL);
	activation_place(call, site, function);
	call->is_counted = !function.is_stub;
	stack->activations.count++;
	if (stack->finds_recursion)
		stack_find_recursion(stack, call);
	return call;
}

/* As stack_leave() to where the top frame's call returns, if the caller is open. */
static inline struct activation *stack_return(struct stack *stack, struct activation *top)
{
	stack->batch->output->consumer->add_call(stack->batch, stack, top);
	stack_forget_function(stack, top);
	stack->activations.count = --stack->frames.count;
	stack_add_landing(stack, stack->frames.items[stack->frames.count].address);
	return top - 1;
}

/* These are for call chains. */

/* The depth of the frame that an exception interrupted at `address`; the top's, if none did. */
size_t stack_depth_at(const struct stack *stack, uint64_t address);

struct chain_request {
	enum cpu_mode mode;
	uint64_t ip;
	size_t depth;	/* of the frame that `ip` runs in. At 0 there need be no stack */
	size_t longest; /* in addresses */
};

/* Writes up to twice `longest` words, and returns their number. */
size_t stack_chain(const struct stack *stack, const struct chain_request *request, uint64_t *chain);

/* Whether that chain leaves out frames for lack of room. */
bool stack_chain_is_cut(const struct stack *stack, const struct chain_request *request);

#endif
