#include "inject/stacks/crossing.h"

#include "inject/output/branch_types.h"
#include "inject/stacks/counting.h"
#include "inject/stacks/losses.h"
#include "inject/stacks/switching.h"
#include "inject/stacks/unwind.h"

/* Tracks for those that are no thread of their own, above the highest thread ID. */
#define TRACK_OF_CPU (UINT32_C(1) << 24)
#define TRACK_OF_GUEST (UINT32_C(1) << 25)

static struct target target_at(const struct follower *follower, const struct event_place *place,
			       uint64_t address)
{
	return (struct target){ address, place->site, place->file, follower->cache,
				&follower->fragment };
}

static enum way way_of(unsigned kind)
{
	if (kind == KIND_INDIRECT_JUMP)
		return BY_INDIRECT_JUMP;
	return kind == KIND_CONDITIONAL || kind == KIND_JUMP ? BY_JUMP : BY_RUNNING_ON;
}

/* Applies the last branch or exception. */
static void branch_to(struct follower *follower, const struct target *target)
{
	struct stack *stack = follower->stack;
	const struct departure branch = { follower->site->mode, follower->kind,
					  follower->return_address,
					  follower->detail == RUN_LOADS_SP,
					  follower->detail == RUN_CALLS_TAIL };

	stack->way = way_of(follower->kind);
	if (follower->kind == EVENT_EXCEPTION) {
		stack_push(stack, FRAME_EXCEPTION, branch.mode, branch.after);
		stack->exception = follower->exception;
	} else if (follower->kind == EVENT_UNSEEN_RETURN) {
		stack_leave_unseen(stack, target);
	} else if (kind_is_call(follower->kind)) {
		if (branch.loads_sp)
			switching_leave_for_good(stack);
		stack_push(stack, FRAME_CALL, branch.mode, branch.after);
	} else if (kind_is_indirect(follower->kind)) {
		stack_leave(stack, &branch, target);
	}
}

void follower_enter(struct follower *follower, const struct event_place *place, uint64_t address)
{
	const struct target target = target_at(follower, place, address);

	stack_arrive(follower->stack, &target, keeps_next(follower));
}

static struct track track_of(const struct site *site, uint32_t cpu)
{
	bool is_thread = site->tid && site->tid != NO_TASK;

	return (struct track){ site->pid == NO_TASK ? 0 : site->pid,
			       (is_thread ? site->tid : TRACK_OF_CPU | (cpu & 0xffff)) |
				       (mode_is_guest(site->mode) ? TRACK_OF_GUEST : 0) };
}

static void follow_name(struct follower *follower, uint64_t time)
{
	const struct site *site = follower->site;
	uint32_t name = stack_set_thread_label(follower->set, site->tid, time);

	if (name != follower->stack->name || !follower->stack->activations.count)
		stack_rename(follower->stack, name,
			     stack_set_thread_label(follower->set, site->pid, time),
			     track_of(site, follower->cpu));
}

/* How execution has got from the last site to one with another stack, program or level. */
enum crossing {
	CROSSES_LEVEL, /* or starts another program */
	CROSSES_INTO_GUEST,
	CROSSES_OUT_OF_GUEST,
	CROSSES_THREADS, /* or a gap */
};

static enum crossing crossing_to(const struct follower *follower, const struct site *site)
{
	if (follower_is_in_gap(follower) || site->tid != follower->site->tid)
		return CROSSES_THREADS;
	if (mode_is_guest(site->mode) == mode_is_guest(follower->site->mode))
		return CROSSES_LEVEL;
	return mode_is_guest(site->mode) ? CROSSES_INTO_GUEST : CROSSES_OUT_OF_GUEST;
}

static void leave_stack(struct follower *follower, enum crossing crossing,
			const struct target *target)
{
	/* The host's frames wait for the guest's next exit. */
	if (crossing != CROSSES_INTO_GUEST)
		branch_to(follower, target);
	if (crossing == CROSSES_THREADS)
		follower->stack->paused_at = target->address;
	if (crossing != CROSSES_LEVEL)
		follower->stack->pause = LABEL_SWITCHED_OUT;
}

/* When the thread goes on, by the clock of the calls. */
static struct waking waking_at(const struct follower *follower, enum crossing crossing,
			       uint64_t time)
{
	struct stack_set *set = follower->set;
	const uint64_t last = follower->stack->now.time;
	struct time_off off = { 0 };

	if (!follower->has_calls)
		return (struct waking){ 0 };
	if (crossing == CROSSES_THREADS && follower->is_dated && follower->has_times) {
		if (!stack_set_is_copy(set))
			off = scheduling_take_time_off(&set->scheduling, follower->site->tid, last,
						       time);
		stack_set_answer(set, &off, sizeof(off));
	}
	if (!follower->is_dated)
		time = set->instructions;
	else if (crossing == CROSSES_LEVEL)
		time = last;
	return (struct waking){ time, counting_keeps_thread(follower), off.out, off.in };
}

/*
 * A program begins at its entry point, and a thread or process where its parent's clone returns.
 * Libraries and the vDSO may have entry points too, so only a thread's first instruction counts.
 */
static void find_start(struct stack *stack, const struct target *target)
{
	const struct site *site = target->site;

	if (site->mode != MODE_USER || stack->has_run_user_code)
		return;
	stack->has_run_user_code = true;
	if (!stack_depth(stack) && !stack->activations.count && site->file->kind != FILE_VDSO &&
	    target_is_entry_point(target)) {
		stack_top(stack)->is_whole = true;
		switching_start_program(stack);
	} else if (site->thread_born) {
		switching_start_child(stack, target);
	}
}

static void cross_to(struct follower *follower, const struct target *target)
{
	const struct site *site = target->site;
	enum crossing crossing = crossing_to(follower, site);
	enum cpu_mode last_mode = follower->site ? follower->site->mode : MODE_UNKNOWN;
	uint64_t time = FOREVER;
	struct waking waking;
	struct stack *stack;

	if (!follower_is_in_gap(follower))
		leave_stack(follower, crossing, target);
	if (crossing == CROSSES_THREADS)
		losses_check_thread(follower->set, site->tid);
	stack = stack_set_at(follower->set, site, follower->cpu, follower->batch);
	stack_hold(&follower->stack, stack);
	follower->site = site;
	if (follower->has_calls) {
		follower->kept = counting_judge(follower);
		time = follower->plan->timed ? time_at(follower, follower->at) : FOREVER;
	}
	waking = waking_at(follower, crossing, time);
	if (crossing == CROSSES_THREADS)
		stack_resume(stack, target, &waking);
	else
		stack_wake(stack, &waking);
	if (crossing == CROSSES_INTO_GUEST) /* its last exit ends here */
		stack_end_exception(stack, last_mode, target);
	if (follower->set->output->needs.thread_names)
		follow_name(follower, time);
	stack->pid = site->pid;
	stack->tid = site->tid;
	stack->cpu = follower->cpu;
	find_start(stack, target);
}

void follower_arrive(struct follower *follower, const struct event_place *place, uint64_t address)
{
	const struct target target = target_at(follower, place, address);

	settle(follower);
	if (follower_is_in_gap(follower) || !sites_share_stack(place->site, follower->site)) {
		cross_to(follower, &target);
	} else {
		branch_to(follower, &target);
		if (place->site != follower->site) {
			follower->site = place->site;
			follower->kept = counting_judge(follower);
		}
	}
	if (follower->has_calls)
		stack_arrive(follower->stack, &target, keeps_next(follower));
}

static uint8_t label_of_exception(enum exception_type type)
{
	switch (branch_type(&(struct branch){ .flags = flags_of_exception(type) })) {
	case TYPE_SYSCALL:
		return LABEL_SYSTEM_CALL;
	case TYPE_IRQ:
		return LABEL_INTERRUPT;
	default:
		return LABEL_EXCEPTION;
	}
}

static void take_exception(struct follower *follower, const struct event_place *place,
			   enum exception_type type)
{
	const struct target target = target_at(follower, place, place->address);
	enum system_call call = type == EXCEPTION_CALL && place->site->mode == MODE_USER
					? target_system_call(&target)
					: NO_SYSTEM_CALL;

	if (type != EXCEPTION_CALL || follower->kind != KIND_PLAIN)
		follower_arrive(follower, place, place->address);
	if (call == SYSTEM_CALL_CLONE || call == SYSTEM_CALL_UNKNOWN)
		switching_may_fork(follower->stack, &target);
	if (place->site->mode == MODE_USER)
		follower->stack->is_in_sigreturn = call == SYSTEM_CALL_SIGRETURN;
	follower->kind = EVENT_EXCEPTION;
	follower->exception = label_of_exception(type);
	follower->return_address = place->address;
}

static uint32_t label_of_gap(const struct follower *follower, enum gap_reason reason)
{
	if (reason == GAP_TRACE_ON)
		return follower->kind == EVENT_EXCEPTION ? follower->exception : LABEL_NOT_TRACED;
	return reason == GAP_MISSING_CODE || reason == GAP_UNDECIDED ? LABEL_MISSING_CODE
								     : LABEL_LOST_TRACE;
}

/* Applies the last branch, whose target the trace does not reach. That is `address`, unless it is
 * 0. */
static void branch_beyond(struct follower *follower, uint64_t address)
{
	struct event_place place = { 0 };
	struct target target;

	if (follower->kind > KIND_INDIRECT_CALL && follower->kind != EVENT_EXCEPTION)
		place.site = sideband_site_beyond(follower->sideband, follower->fragment,
						  follower->site, address);
	if (place.site)
		place.file = names_find_file(follower->set->names, place.site->file);
	target = target_at(follower, &place, address);
	settle(follower);
	branch_to(follower, &target);
}

/* The last branch takes effect at the next instruction that is seen, which is near its target. */
static void pass_undecided(struct follower *follower, bool has_return)
{
	if (follower->kind == KIND_RETURN)
		follower->kind = EVENT_UNSEEN_RETURN;
	if (!has_return)
		return;
	branch_beyond(follower, 0);
	follower->kind = EVENT_UNSEEN_RETURN;
}

/* Execution goes on at `address`, if that is not 0. */
static void take_gap(struct follower *follower, uint64_t address, enum gap_reason reason,
		     enum gap_passage passage)
{
	if (reason == GAP_OVERFLOW || reason == GAP_TRUNCATED || reason == GAP_BAD_TRACE)
		follower->set->epoch++;
	if (follower_is_in_gap(follower))
		return;
	if (reason == GAP_UNDECIDED && passage != PASSES_UNKNOWN) {
		pass_undecided(follower, passage == PASSES_RETURN);
		return;
	}
	branch_beyond(follower, address);
	follower->stack->paused_at = address;
	follower->stack->pause = label_of_gap(follower, reason);
	follower->kind = EVENT_GAP;
}

void follower_cross_mark(struct follower *follower, const struct stack_events *events)
{
	const struct stack_event *event = &events->list.items[follower->next++];
	const struct event_place *place = &events->places.items[event->place];

	if (event->kind == EVENT_GAP)
		take_gap(follower, place->address, event->detail, event->passage);
	else
		take_exception(follower, place, event->detail);
}
