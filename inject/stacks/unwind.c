#include "inject/stacks/unwind.h"

#include "inject/output/branch_types.h"
#include "inject/stacks/root.h"
#include "inject/stacks/switching.h"

enum {
	MAX_SEARCH = 1024,
	MAX_LANDING_SEARCH = 8192,
	/* The kernel steps back to restart a system call, and on after emulating an instruction. */
	RESUME_SLACK = 4,
	MAX_UNSEEN_BYTES = 256,
	VECTOR_SIZE = 0x80,
	VECTOR_TABLE_SIZE = 0x800,
};

#define NO_DEPTH SIZE_MAX

static bool top_is(const struct stack *stack, enum frame_kind kind)
{
	return stack_top(stack)->kind == kind;
}

static bool is_near(uint64_t a, uint64_t b)
{
	return max64(a, b) - min64(a, b) <= RESUME_SLACK;
}

/* The frames that are hidden below the start of a stack are parked ones. */
static size_t oldest_depth(const struct stack *stack)
{
	return stack->frames.items[stack->floor].is_whole ? stack->floor : 0;
}

size_t stack_search_limit(const struct stack *stack)
{
	return max64(oldest_depth(stack),
		     stack_depth(stack) - min64(stack_depth(stack), MAX_SEARCH));
}

/* Each of these gives the depth of the frame in which the thread goes on at the target. */

static size_t find_caller(const struct stack *stack, uint64_t target, bool interruptions_too)
{
	for (size_t depth = stack_depth(stack), limit = stack_search_limit(stack); depth > limit;
	     depth--) {
		const struct frame *frame = &stack->frames.items[depth];

		if ((frame->kind == FRAME_CALL && frame->address == target) ||
		    (interruptions_too && frame_is_interruption(frame) &&
		     is_near(frame->address, target)))
			return depth - 1;
	}
	return NO_DEPTH;
}

static size_t find_landing(const struct stack *stack, uint64_t target)
{
	size_t count = stack->landings.count, oldest = oldest_depth(stack);

	for (size_t i = count; i && count - i < MAX_LANDING_SEARCH; i--) {
		const struct landing *landing = &stack->landings.items[i - 1];

		if (landing->address == target && landing->depth >= oldest)
			return landing->depth;
	}
	return NO_DEPTH;
}

/* That of the newest call which has its landing pad there. */
static size_t find_catcher(const struct stack *stack, const struct target *target)
{
	size_t count = 0;
	const struct landing_pad *pads = target_landing_pads(target, &count);

	for (size_t depth = stack_depth(stack); pads && depth > oldest_depth(stack); depth--) {
		const struct frame *frame = &stack->frames.items[depth];
		uint64_t call = frame->address - 1 - target->site->bias;

		for (size_t i = 0; frame->kind == FRAME_CALL && i < count; i++) {
			if (call >= pads[i].start && call < pads[i].end)
				return depth - 1;
		}
	}
	return NO_DEPTH;
}

/* An address in the instruction at which the frame at that depth stands. */
static uint64_t standing_at(const struct stack *stack, size_t depth, uint64_t after_branch)
{
	const struct frame *above = &stack->frames.items[depth + 1];

	if (depth == stack_depth(stack))
		return after_branch - 1;
	return above->kind == FRAME_BARRIER ? 0 : above->address - (above->kind == FRAME_CALL);
}

/*
 * The newest of the target's function. In a recursion not every one need have a handler: OCaml
 * takes the handler's address, then runs the body of the `try`, and has the handler after that.
 */
static size_t find_function(const struct stack *stack, const struct departure *branch,
			    const struct target *target)
{
	size_t newest = NO_DEPTH, limit = stack_search_limit(stack);
	uint64_t installer = 0;

	if (!(branch->loads_sp ? target_bounds(target).size : target_has_name(target)) ||
	    target_is_start(target))
		return NO_DEPTH;
	for (size_t depth = stack->frames.count; depth-- > limit;) {
		uint64_t address = standing_at(stack, depth, branch->after);

		if (!target_shares_function(target, address))
			continue;
		if (newest == NO_DEPTH) {
			newest = depth;
			installer = branch->loads_sp ? target_installer(target) : 0;
		}
		if (!installer || (address > installer && address < target->address))
			return depth;
	}
	return newest;
}

/* By all the rules, for a branch that is not the return that the stack expects. */
static size_t find_older(const struct stack *stack, const struct departure *branch,
			 const struct target *target)
{
	bool is_jump = branch->kind != KIND_RETURN || branch->loads_sp;
	size_t depth = NO_DEPTH;

	if (branch->kind != KIND_INDIRECT_JUMP)
		depth = find_caller(stack, target->address, false);
	/* A barrier that returns to its own function is a recursion whose start was not seen. */
	if (depth == NO_DEPTH && (branch->kind != KIND_INDIRECT_JUMP || branch->loads_sp) &&
	    (is_jump || !top_is(stack, FRAME_BARRIER)))
		depth = find_landing(stack, target->address);
	return depth == NO_DEPTH && is_jump ? find_function(stack, branch, target) : depth;
}

static void return_to(struct stack *stack, size_t depth)
{
	const struct frame *frame = &stack->frames.items[depth + 1];
	uint64_t landing =
		depth < stack_depth(stack) && frame->kind == FRAME_CALL ? frame->address : 0;

	stack_return_to(stack, depth);
	if (landing)
		stack_add_landing(stack, landing);
}

/* Only a return to a frame's own address proves that the frames below were the callers. */
static void unwind_to(struct stack *stack, size_t depth, uint64_t target)
{
	if (depth < stack_depth(stack) && stack->frames.items[depth + 1].address == target)
		return_to(stack, depth);
	else
		stack_pop_to(stack, depth);
}

static void prove_caller(struct stack *stack, size_t depth, const struct target *target)
{
	stack_prove_caller(stack, depth,
			   stack->has_calls ? target_function(target).label : NO_LABEL);
}

static void renew_task(struct stack *stack, bool is_task)
{
	stack_renew_barrier(stack);
	stack->is_task = is_task;
}

/* A task's first function has no caller, but may be given an address to go on at. */
static void leave_barrier(struct stack *stack, const struct target *target)
{
	bool ends_task = stack->is_task && stack_top(stack)->is_whole;

	if (target_follows_call(target) && !stack_top(stack)->is_whole) {
		prove_caller(stack, stack->floor, target);
		switching_narrow(stack, target, FIT_RETURN);
	} else if (!ends_task || !switching_resume_parked(stack, target)) {
		renew_task(stack, ends_task);
		stack_top(stack)->is_whole = ends_task;
	}
}

/* It is a return that leads to none of the frames. */
static void leave_astray(struct stack *stack, const struct target *target)
{
	struct frame *top = stack_top(stack);

	if (top->kind == FRAME_BARRIER) {
		leave_barrier(stack, target);
	} else if (top->kind != FRAME_CALL) { /* from a signal handler, or a vector's trampoline */
		top->has_returned = true;
		activations_give_way(stack);
	} else if (target_sees_dead_end(target, top->address)) {
		/* The call was made only to keep the CPU's prediction of returns in step. */
		stack_pop_to(stack, stack_depth(stack) - 1);
		activations_give_way(stack);
	} else {
		switching_doubt(stack);
		stack_push_barrier(stack, top->mode, true);
	}
}

/* Go stops a goroutine by a signal, and later jumps back, perhaps to an earlier instruction. */
static bool ends_signal(const struct stack *stack, const struct target *target)
{
	return top_is(stack, FRAME_SIGNAL) && stack_top(stack)->is_injected &&
	       (target->address == stack_top(stack)->address ||
		target_shares_function(target, stack_top(stack)->address));
}

static bool fits_undecided(struct stack *stack, const struct target *target, enum fit fit)
{
	return stack->is_undecided && top_is(stack, FRAME_BARRIER) &&
	       switching_has_fit(stack, target, fit);
}

/* Newer releases of Go make that jump with a RET. */
static bool returns_to_signal(struct stack *stack, const struct target *target)
{
	return ends_signal(stack, target) || fits_undecided(stack, target, FIT_SIGNAL);
}

static bool leaves_undecided(struct stack *stack, const struct departure *branch,
			     const struct target *target)
{
	enum fit fit =
		branch->is_tail_call || branch->kind == KIND_RETURN ? FIT_SIGNAL : FIT_FUNCTION;

	if (!fits_undecided(stack, target, fit))
		return false;
	prove_caller(stack, stack->floor, target);
	switching_narrow(stack, target, fit);
	return true;
}

/* Whether a jump may lead to a frame that the trace has not shown. A task may do so at any address.
 */
static bool may_leave_for_unseen(const struct stack *stack, const struct target *target)
{
	return top_is(stack, FRAME_BARRIER) && !stack_top(stack)->is_whole &&
	       target_has_name(target) &&
	       (!target_is_start(target) || (stack->is_task && !stack->is_undecided));
}

static void leave_by_jump(struct stack *stack, const struct departure *branch,
			  const struct target *target)
{
	size_t depth = NO_DEPTH;

	if (ends_signal(stack, target))
		depth = stack_depth(stack) - 1;
	else if (!branch->is_tail_call)
		depth = find_older(stack, branch, target);
	if (depth != NO_DEPTH)
		unwind_to(stack, depth, target->address);
	if (depth != NO_DEPTH || leaves_undecided(stack, branch, target))
		stack->way = BY_RUNNING_ON;
	else if (may_leave_for_unseen(stack, target))
		renew_task(stack, stack->is_task);
}

static void leave_with_sp(struct stack *stack, const struct departure *branch,
			  const struct target *target)
{
	size_t depth = target->address ? find_older(stack, branch, target) : NO_DEPTH;

	stack->way = BY_RUNNING_ON;
	if (!switching_jump(stack, branch->after, target,
			    depth == NO_DEPTH ? NO_OWN_FRAME : stack_depth(stack) - depth))
		unwind_to(stack, depth, target->address);
}

static void unwind(struct stack *stack, const struct departure *branch, const struct target *target)
{
	size_t depth = branch->is_tail_call ? NO_DEPTH : find_catcher(stack, target);

	if (depth != NO_DEPTH) {
		stack_pop_to(stack, depth);
		stack->way = BY_RUNNING_ON;
	} else if (branch->loads_sp) {
		leave_with_sp(stack, branch, target);
	} else if (branch->kind != KIND_RETURN || returns_to_signal(stack, target)) {
		leave_by_jump(stack, branch, target);
	} else if ((depth = find_older(stack, branch, target)) != NO_DEPTH) {
		unwind_to(stack, depth, target->address);
	} else {
		leave_astray(stack, target);
	}
}

void stack_leave(struct stack *stack, const struct departure *branch, const struct target *target)
{
	if (branch->kind == KIND_EXCEPTION_RETURN)
		stack_end_exception(stack, branch->mode, target);
	else if (branch->kind != KIND_INDIRECT_JUMP && !branch->loads_sp && target->address &&
		 top_is(stack, FRAME_CALL) && stack_top(stack)->address == target->address)
		return_to(stack, stack_depth(stack) - 1);
	else if (target->address || branch->loads_sp)
		unwind(stack, branch, target);
}

void stack_leave_unseen(struct stack *stack, const struct target *target)
{
	size_t depth = stack_depth(stack), limit = stack_search_limit(stack);

	if (top_is(stack, FRAME_CALL)) {
		return_to(stack, depth - 1);
		return;
	}
	if (!top_is(stack, FRAME_BARRIER)) {
		activations_give_way(stack);
		return;
	}
	while (depth > limit &&
	       (stack->frames.items[depth].kind != FRAME_CALL ||
		target->address - stack->frames.items[depth].address >= MAX_UNSEEN_BYTES))
		depth--;
	if (!target->address)
		stack_renew_barrier(stack);
	else if (depth > limit)
		return_to(stack, depth - 1);
	else
		prove_caller(stack, stack->floor, target);
}

/* Exceptions. */

/*
 * The kernel does not lead user code back to `interrupted`. So it leaves a signal handler, or
 * enters one; or it goes on after a return probe.
 */
static void go_on_elsewhere(struct stack *stack, struct frame interrupted, uint64_t target)
{
	bool ends_handler = top_is(stack, FRAME_SIGNAL) && stack_top(stack)->has_returned;
	size_t depth = top_is(stack, FRAME_SIGNAL) && is_near(stack_top(stack)->address, target)
			       ? stack_depth(stack) - 1
			       : find_caller(stack, target, false);

	if (depth != NO_DEPTH) {
		stack_pop_to(stack, depth);
		return;
	}
	if (stack->is_in_sigreturn && top_is(stack, FRAME_BARRIER)) { /* the signal was not seen */
		renew_task(stack, true);
		return;
	}
	/* Another handler follows, or this one has made it look as if a function had been called.
	 */
	if (ends_handler) {
		interrupted = *stack_top(stack);
		stack_pop_to(stack, stack_depth(stack) - 1);
	}
	stack_push(stack, FRAME_SIGNAL, interrupted.mode, interrupted.address);
	stack_top(stack)->is_injected = ends_handler;
}

/* The exception was taken before the trace began. `depth` is that of the handler's oldest frame. */
static void end_unseen_exception(struct stack *stack, size_t depth, const struct target *target)
{
	bool is_proof = top_is(stack, FRAME_BARRIER) && target->site && !target_is_start(target);

	if (stack->frames.items[depth].kind != FRAME_BARRIER)
		return;
	if (is_proof) {
		prove_caller(stack, depth, target);
	} else {
		stack_pop_to(stack, depth);
		stack_renew_barrier(stack);
	}
	if (target->site)
		stack_top(stack)->mode = (uint8_t)target->site->mode;
}

void stack_end_exception(struct stack *stack, enum cpu_mode mode, const struct target *target)
{
	const struct frame *frames = stack->frames.items;
	size_t depth = stack_depth(stack);
	struct frame taken;

	while (depth && frames[depth].kind != FRAME_EXCEPTION && frames[depth].mode == mode)
		depth--;
	taken = frames[depth];
	if (taken.kind != FRAME_EXCEPTION) {
		end_unseen_exception(stack, depth && depth < stack_depth(stack) ? depth + 1 : depth,
				     target);
	} else if (is_near(taken.address, target->address)) {
		stack_return_to(stack, depth - 1);
	} else if (depth < stack->floor && mode_is_user(taken.mode) && target->site &&
		   !mode_is_user(target->site->mode)) {
		end_unseen_exception(stack, stack->floor, target);
	} else {
		stack_pop_to(stack, depth - 1);
		if (mode_is_user(taken.mode) && target->address)
			go_on_elsewhere(stack, taken, target->address);
	}
}

/* Gaps. */

void stack_wake(struct stack *stack, const struct waking *waking)
{
	struct pause pause = { .label = stack->pause,
			       .since = stack->now.time,
			       .until = max64(stack->now.time, waking->time) };

	stack->pause = NO_LABEL;
	if (!stack->has_calls)
		return;
	/* Coarse times may let a thread go on before it is seen to stop on another CPU. */
	if (!pause.label && pause.since < pause.until && stack->activations.count)
		pause.label = LABEL_NOT_TRACED;
	pause.out = waking->out == waking->in ? pause.until : waking->out;
	pause.in = waking->out == waking->in ? pause.until : waking->in;
	stack->now.time = pause.until;
	if (pause.label && waking->is_kept)
		root_add_pause(stack, pause);
}

/*
 * KPTI and Spectre's vectors are trampolines, which may run at an address that has no code. Each
 * leads to the same entry of the kernel's own table, or to the instruction after that.
 */
static bool comes_from_vector(const struct stack *stack, const struct target *target)
{
	return top_is(stack, FRAME_EXCEPTION) && !mode_is_user(target->site->mode) &&
	       stack->paused_at && stack->paused_at % VECTOR_SIZE == 0 &&
	       (target->address - stack->paused_at) % VECTOR_TABLE_SIZE <= 4;
}

/* Whether the last instruction that was seen is a handler's. */
static bool is_in_kernel(const struct stack *stack)
{
	const struct frame *top = stack_top(stack);

	return top->kind == FRAME_EXCEPTION || top->mode == MODE_KERNEL;
}

/*
 * Tracing of one task stops and starts inside the scheduler, and code that is missing cannot leave
 * frames of code that is not. In any other gap the frames may have ended, and begun again.
 */
static bool may_last_through(const struct stack *stack, const struct target *target)
{
	return stack->pause == LABEL_MISSING_CODE ||
	       (!mode_is_user(target->site->mode) && is_in_kernel(stack));
}

static void resume_elsewhere(struct stack *stack, const struct target *target,
			     const struct waking *waking)
{
	const enum cpu_mode mode = target->site->mode;
	bool lacks_code = stack->pause == LABEL_MISSING_CODE;
	size_t depth = find_caller(stack, target->address, true);
	bool ends_exception =
		mode_is_user(mode) && ((top_is(stack, FRAME_EXCEPTION) &&
					stack_top(stack)->mode == mode && depth == NO_DEPTH) ||
				       (lacks_code && stack_top(stack)->mode == MODE_KERNEL));

	if (ends_exception || depth != NO_DEPTH || (lacks_code && comes_from_vector(stack, target)))
		stack_wake(stack, waking); /* the frames have lasted until now */
	else if (top_is(stack, FRAME_BARRIER))
		stack_renew_barrier(stack);
	else
		stack_push_barrier(stack, mode, may_last_through(stack, target));
	if (ends_exception)
		stack_end_exception(stack, MODE_KERNEL, target);
	else if (depth != NO_DEPTH && depth >= stack->floor)
		return_to(stack, depth);
	else if (depth != NO_DEPTH)
		stack_pop_to(stack, depth);
	else if (top_is(stack, FRAME_BARRIER))
		stack_top(stack)->mode = (uint8_t)mode;
}

void stack_resume(struct stack *stack, const struct target *target, const struct waking *waking)
{
	if (stack->paused_at != target->address) {
		resume_elsewhere(stack, target, waking);
		stack->way = BY_RUNNING_ON;
	}
	stack->paused_at = 0;
	stack_wake(stack, waking);
}
