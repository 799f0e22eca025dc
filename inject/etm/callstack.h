/* Each thread's calls that have not returned, as far as the trace has shown them. */
#ifndef INJECT_ETM_CALLSTACK_H
#define INJECT_ETM_CALLSTACK_H

#include "inject/timeline/resolver.h"

enum frame_kind {
	FRAME_CALL,
	FRAME_EXCEPTION,
	FRAME_SIGNAL,
	FRAME_BARRIER, /* the frames below may be out of date */
};

struct frame {
	uint64_t address; /* where it resumes */
	uint8_t kind, mode;
};

/* A call that has returned once, and may do so again if it was one to setjmp. */
struct landing {
	uint64_t address;
	size_t depth;
};

struct callstack {
	VEC(struct frame) frames;
	VEC(struct landing) landings; /* by depth */
	uint64_t paused_at;	      /* or 0 */
	uint64_t epoch, thread_born, space_born;
};

/* All zeros is an empty set. */
struct callstacks {
	struct table by_thread;
	uint64_t epoch;
};

void callstacks_free(struct callstacks *stacks);

/* The stack in use at a site. */
struct callstack *callstacks_at(struct callstacks *stacks, const struct site *site,
				uint32_t cpu) NEVER_NULL;

/* Any thread may have run in trace that was lost. */
static inline void callstacks_forget(struct callstacks *stacks)
{
	stacks->epoch++;
}

void callstack_push(struct callstack *stack, enum frame_kind kind, enum cpu_mode mode,
		    uint64_t address);

/* Unwinds to `target`. False, with no change, if no call leads back there. */
bool callstack_unwind(struct callstack *stack, uint64_t target);
void callstack_return(struct callstack *stack, uint64_t target);

/* `mode` is that of the handler. */
void callstack_end_exception(struct callstack *stack, enum cpu_mode mode, uint64_t target);

/* The thread is seen again, after a gap or another thread. */
void callstack_resume(struct callstack *stack, enum cpu_mode mode, uint64_t address);

/* How many frames lie below the exception that interrupted `address`; all, if there is none. */
size_t callstack_depth_at(const struct callstack *stack, uint64_t address);

struct chain_request {
	enum cpu_mode mode;
	uint64_t ip;
	size_t frames;	/* how many of the stack's frames lie below `ip` */
	size_t longest; /* in addresses */
};

/* Writes up to twice `longest` words, and returns their number. */
size_t callstack_chain(const struct callstack *stack, const struct chain_request *request,
		       uint64_t *chain);

/* Whether that chain leaves out frames for lack of room. */
bool callstack_is_cut(const struct callstack *stack, const struct chain_request *request);

#endif
