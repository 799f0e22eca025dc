#include "inject/stacks/follower.h"

#include "inject/output/branch_types.h"
#include "inject/output/place.h"

/* Tracks for those that are no thread of their own, above the highest thread ID. */
#define TRACK_OF_CPU (UINT32_C(1) << 24)
#define TRACK_OF_GUEST (UINT32_C(1) << 25)

enum {
	RUNS_AHEAD = 8
};

void follower_init(struct follower *follower, struct stack_set *set, uint32_t cpu)
{
	const struct output *output = set->output;

	*follower = (struct follower){
		.set = set,
		.plan = output->plan,
		.has_calls = output->needs.calls,
		.has_times = output->needs.call_times,
		.is_dated = output->plan->etm_is_dated,
		.cpu = cpu,
		.next = 1,
		.kind = EVENT_GAP,
	};
}

void follower_copy(struct follower *copy, const struct follower *follower, struct stack_set *set)
{
	*copy = *follower;
	copy->set = set;
	copy->stack = NULL;
	memset(&copy->lists, 0, sizeof(copy->lists));
	for (size_t i = follower->lists.first; i < follower->lists.count; i++)
		follower_add(copy, follower->lists.items[i]);
	if (follower->stack)
		stack_hold(&copy->stack, table_get(&set->by_thread, follower->stack->key));
}

void follower_free(struct follower *follower)
{
	stack_hold(&follower->stack, NULL);
	vec_free(&follower->lists);
}

void follower_add(struct follower *follower, const struct stack_events *events)
{
	*vec_add(&follower->lists) = events;
}

/* When things happened. Counts are of the instructions of the first list. */

/* The clock has skipped most timestamps, so the two around `count` are looked up. */
static uint64_t search_time(struct follower *follower, uint64_t count)
{
	const struct timestamps *timestamps = &(*queue_front(&follower->lists))->timestamps;
	const struct timestamp *list = timestamps->list.items;
	size_t next = follower->next_timestamp, end = timestamps->list.count;

	while (next < end && list[next].instructions < count)
		next++;
	while (next && list[next - 1].instructions >= count)
		next--;
	follower->next_timestamp = next;
	if (next && next < end)
		return time_between(&list[next - 1], &list[next], count);
	if (follower->origin + count >= follower->to.instructions)
		return follower->to.time;
	return time_between(&follower->from, &follower->to, follower->origin + count);
}

/* A gap may lie between those two, and then the clock knows better. */
static inline uint64_t within_subinterval(const struct follower *follower, uint64_t time)
{
	return min64(max64(time, follower->from.time), follower->to.time);
}

static inline uint64_t time_at(struct follower *follower, uint64_t count)
{
	uint64_t time = follower->known.instructions == count && follower->known.time
				? follower->known.time
				: search_time(follower, count);

	return within_subinterval(follower, time);
}

/* What the filters keep. */

static bool is_kept(const struct follower *follower, uint64_t time)
{
	struct filter_outcome unused = { 0 };
	struct sample place;

	sample_place(&place, follower->plan, follower->site, follower->cpu, time);
	return filter_passes(follower->set->output->filter,
			     follower->batch ? &follower->batch->counts.filter_outcome : &unused,
			     place.time, place.cpu, place.pid, place.tid);
}

/* It is due whenever the subinterval or the site changes. */
static enum kept judge(const struct follower *follower)
{
	const struct filter *filter = follower->set->output->filter;

	if (!filter || !follower->has_calls)
		return KEPT_ALL;
	if (!filter_times_are_alike(filter, site_time(follower->site, follower->from.time),
				    site_time(follower->site, follower->to.time)))
		return KEPT_SOME;
	if (is_kept(follower, follower->to.time))
		return KEPT_ALL;
	return plan_is_before_window(follower->plan, follower->to.time) ? KEPT_NONE_YET : KEPT_NONE;
}

void follower_date(struct follower *follower, struct timestamp from, struct timestamp to)
{
	bool was_early = follower->kept == KEPT_NONE_YET;

	follower->from = from;
	follower->to = to;
	if (follower_is_in_gap(follower))
		return;
	follower->kept = judge(follower);
	/* The thread's time stands still before the window, and that must not count for what is in
	 * it. */
	if (was_early && follower->kept != KEPT_NONE_YET && follower->is_dated)
		follower->stack->time = max64(follower->stack->time, from.time);
}

static inline bool keeps_next(struct follower *follower)
{
	return follower->kept == KEPT_ALL ||
	       (follower->kept == KEPT_SOME &&
		is_kept(follower, time_at(follower, follower->at + 1)));
}

/* The thread has run `length` instructions, up to that time. Returns what they amount to. */
static inline struct amounts count_run(const struct follower *follower, struct stack *stack,
				       uint64_t length, uint64_t time, bool keeps)
{
	struct amounts amounts = { keeps ? length : 0, keeps ? length : 0 };
	uint64_t before = stack->time;

	follower->set->instructions += amounts.instructions;
	stack->time = max64(before, follower->is_dated ? time : follower->set->instructions);
	if (keeps && follower->is_dated)
		amounts.nanoseconds = stack->time - before;
	amounts_add(&stack->kept, amounts);
	return amounts;
}

/* The filters treat the instructions up to `end` alike. */
static inline struct amounts count_up_to(struct follower *follower, uint64_t end)
{
	uint64_t length = end - follower->settled, time;

	follower->settled = end;
	if (follower->kept == KEPT_NONE_YET)
		return (struct amounts){ 0 };
	time = follower->has_times ? time_at(follower, end) : 0;
	return count_run(follower, follower->stack, length, time,
			 follower->kept == KEPT_ALL ||
				 (follower->kept == KEPT_SOME && is_kept(follower, time)));
}

static inline void settle_up_to(struct follower *follower, uint64_t end)
{
	struct amounts amounts = count_up_to(follower, end);

	if (follower->batch)
		amounts_add(&stack_running(follower->stack)->self, amounts);
}

/* One at a time, if a window of --time starts or ends among them. */
static void settle_at_edge_of_window(struct follower *follower)
{
	uint64_t first = time_at(follower, follower->settled + 1);

	if (filter_times_are_alike(follower->set->output->filter, first,
				   time_at(follower, follower->at)))
		return;
	while (follower->settled + 1 < follower->at)
		settle_up_to(follower, follower->settled + 1);
}

/* Gives the instructions that have run since the last time to the running function. */
static inline void settle(struct follower *follower)
{
	if (!follower->has_calls || follower->settled == follower->at)
		return;
	if (follower->kept == KEPT_SOME)
		settle_at_edge_of_window(follower);
	settle_up_to(follower, follower->at);
}

/* From one instruction to the next. */

static bool is_jump(unsigned kind)
{
	return kind == KIND_CONDITIONAL || kind == KIND_JUMP || kind == KIND_INDIRECT_JUMP;
}

/* Applies the last branch or exception. `site` is that of the target, or NULL. */
static inline void branch_to(struct follower *follower, const struct site *site, uint64_t target)
{
	struct stack *stack = follower->stack;
	enum cpu_mode mode = follower->site->mode;

	if (follower->kind == EVENT_EXCEPTION) {
		stack_push(stack, FRAME_EXCEPTION, mode, follower->return_address);
		stack->exception = follower->exception;
	} else if (kind_is_call(follower->kind)) {
		stack_push(stack, FRAME_CALL, mode, follower->return_address);
	} else if (kind_is_indirect(follower->kind)) {
		stack_leave(stack, mode, follower->kind, site, target);
	}
	stack->jumps = is_jump(follower->kind);
}

static inline void enter(struct follower *follower, const struct event_place *place,
			 uint64_t address)
{
	stack_arrive(follower->stack, &(struct arrival){ place->site, place->file, follower->cache,
							 address, keeps_next(follower) });
}

static bool is_entry_point(const struct site *site, uint64_t address)
{
	const struct image *image = file_original(site->file)->image;

	return site->mode == MODE_USER && image && image->entry &&
	       address - site->bias == image->entry;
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

static void leave_stack(struct follower *follower, enum crossing crossing, const struct site *site,
			uint64_t address)
{
	/* The host's frames wait for the guest's next exit. */
	if (crossing != CROSSES_INTO_GUEST)
		branch_to(follower, site, address);
	if (crossing == CROSSES_THREADS)
		follower->stack->paused_at = address;
	if (crossing != CROSSES_LEVEL)
		follower->stack->pause = LABEL_SWITCHED_OUT;
}

/* When the thread goes on, by the clock of the calls. */
static uint64_t waking_time(const struct follower *follower, enum crossing crossing, uint64_t time)
{
	if (crossing == CROSSES_LEVEL && follower->is_dated)
		return follower->stack->time;
	return follower->is_dated ? time : follower->set->instructions;
}

static void cross_to(struct follower *follower, const struct site *site, uint64_t address)
{
	enum crossing crossing = crossing_to(follower, site);
	enum cpu_mode last_mode = follower->site ? follower->site->mode : MODE_UNKNOWN;
	uint64_t time = FOREVER;
	bool keeps = false;

	if (!follower_is_in_gap(follower))
		leave_stack(follower, crossing, site, address);
	stack_hold(&follower->stack,
		   stack_set_at(follower->set, site, follower->cpu, follower->batch));
	follower->site = site;
	if (follower->has_calls) {
		follower->kept = judge(follower);
		keeps = keeps_next(follower);
		time = follower->plan->timed ? time_at(follower, follower->at) : FOREVER;
	}
	if (crossing == CROSSES_THREADS)
		stack_resume(follower->stack, site->mode, address,
			     waking_time(follower, crossing, time), keeps);
	else
		stack_wake(follower->stack, waking_time(follower, crossing, time), keeps);
	if (crossing == CROSSES_INTO_GUEST) /* its last exit ends here */
		stack_end_exception(follower->stack, last_mode, address);
	if (follower->has_calls && !follower->stack->activations.count)
		follower->stack->is_whole = is_entry_point(site, address);
	if (follower->set->output->needs.thread_names)
		follow_name(follower, time);
}

/* Execution has reached `address`. */
static inline void arrive(struct follower *follower, const struct event_place *place,
			  uint64_t address)
{
	const struct site *site = place->site;

	if (follower->kind < KIND_CALL && site == follower->site &&
	    (!follower->has_calls || activation_has(stack_running(follower->stack), address)))
		return;
	settle(follower);
	if (follower_is_in_gap(follower) || !sites_share_stack(site, follower->site)) {
		cross_to(follower, site, address);
	} else {
		branch_to(follower, site, address);
		if (site != follower->site) {
			follower->site = site;
			follower->kept = judge(follower);
		}
	}
	if (follower->has_calls)
		enter(follower, place, address);
}

static uint32_t label_of_exception(enum exception_type type)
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
	if (type != EXCEPTION_CALL || follower->kind != KIND_PLAIN)
		arrive(follower, place, place->address);
	follower->kind = EVENT_EXCEPTION;
	follower->exception = label_of_exception(type);
	follower->return_address = place->address;
}

static uint32_t label_of_gap(const struct follower *follower, enum gap_reason reason)
{
	if (reason == GAP_TRACE_ON)
		return follower->kind == EVENT_EXCEPTION ? follower->exception : LABEL_NOT_TRACED;
	return reason == GAP_MISSING_CODE ? LABEL_MISSING_CODE : LABEL_LOST_TRACE;
}

/* Execution goes on at `address`, if that is not 0. */
static void take_gap(struct follower *follower, uint64_t address, enum gap_reason reason)
{
	bool may_unwind = follower->kind > KIND_INDIRECT_CALL && follower->kind < KIND_COUNT;

	if (reason == GAP_OVERFLOW || reason == GAP_TRUNCATED || reason == GAP_BAD_TRACE)
		follower->set->epoch++;
	if (follower_is_in_gap(follower))
		return;
	settle(follower);
	branch_to(follower,
		  may_unwind ? sideband_site_beyond(follower->sideband, follower->fragment,
						    follower->site, address)
			     : NULL,
		  address);
	follower->stack->paused_at = address;
	follower->stack->pause = label_of_gap(follower, reason);
	follower->kind = EVENT_GAP;
}

/* Through the lists. */

static void take_mark(struct follower *follower, const struct stack_events *events)
{
	const struct stack_event *event = &events->list.items[follower->next++];
	const struct event_place *place = &events->places.items[event->place];

	if (event->kind == EVENT_GAP)
		take_gap(follower, place->address, event->detail);
	else
		take_exception(follower, place, event->detail);
}

/* For a run that leaves its function: by a tail call, for a cold part, or by running on. */
static void run_by_blocks(struct follower *follower, const struct stack_events *events,
			  const struct stack_event *run, uint64_t end)
{
	const struct event_place *place = &events->places.items[run->place];
	const struct flow *flow = events->flow;
	const uint32_t first_edge = events->extents.items[follower->next - 1].end_edge;
	struct flow_point *at = &follower->block;

	if (at->edges < first_edge)
		*at = (struct flow_point){ .edges = first_edge, .instructions = run[-1].end };
	while (follower->at < end) {
		const struct block *block = block_at(flow->store, flow->edges[at->edges]);
		const struct activation *top = stack_running(follower->stack);
		uint64_t done = follower->at - at->instructions,
			 last = at->instructions + block->count;
		unsigned shift = block_instruction_size(block) / 2;
		uint64_t address = place->address + block->offset + (done << shift);

		if (done < block->count && !activation_has(top, address)) {
			settle(follower);
			follower->stack->jumps =
				!done && at->edges > first_edge &&
				edge_is_taken(flow->store, flow->edges[at->edges - 1]);
			enter(follower, place, address);
		}
		if (done < block->count)
			follower->at +=
				min64(((top->size - (address - top->start) - 1) >> shift) + 1,
				      min64(last, end) - follower->at);
		if (follower->at >= last)
			*at = (struct flow_point){ .edges = at->edges + 1, .instructions = last };
	}
}

static inline bool lies_in(const struct activation *call, uint64_t base,
			   const struct event_extent *extent)
{
	return activation_has(call, base + extent->lowest) &&
	       activation_has(call, base + extent->highest - 1);
}

static inline bool reports_calls(const struct follower *follower)
{
	return follower->has_calls && follower->batch && follower->kept == KEPT_ALL;
}

/* Whether the calls of the list that return before the subinterval's end are of no concern. */
static inline bool can_step_over(const struct follower *follower, const struct stack_events *events)
{
	const struct filter *filter;

	if (reports_calls(follower) ||
	    stack_depth(follower->stack) + events->height > follower->stack->room)
		return false;
	filter = follower->set->output->filter;
	if (!follower->has_calls || !filter || !filter->times.list.count)
		return true;
	/* The windows must treat all that lies within alike, at whichever site. */
	return follower->kept != KEPT_SOME && follower->from.time >= events->earliest &&
	       follower->to.time <= events->latest;
}

/* Puts it at the end of the run before `next`. */
static inline void move_to(struct follower *follower, const struct stack_events *events,
			   size_t next)
{
	follower->next = next;
	follower->at = events->list.items[next - 1].end;
	if (!follower->has_times)
		return;
	follower->known = (struct timestamp){ follower->at, events->extents.items[next - 1].time };
	follower->next_timestamp =
		max64(follower->next_timestamp, events->extents.items[next - 1].timestamp);
}

/* The call has been reached. This goes on to where it returns, or to where its repeats do. */
static inline void step_over(struct follower *follower, const struct stack_events *events,
			     size_t next)
{
	settle(follower);
	move_to(follower, events, next);
	follower->kind = KIND_PLAIN;
	if (follower->has_calls)
		count_up_to(follower, follower->at);
	stack_add_landing(follower->stack, follower->return_address);
}

/* The run has been arrived at. This goes up to `end`, and over its call if that can be done. */
static inline void follow_run(struct follower *follower, const struct stack_events *events,
			      uint64_t end)
{
	const struct stack_event *run = &events->list.items[follower->next];
	const struct event_place *place = &events->places.items[run->place];
	const struct stack_event *list = events->list.items;
	bool stays = !follower->has_calls || lies_in(stack_running(follower->stack), place->address,
						     &events->extents.items[follower->next]);

	if (!stays)
		run_by_blocks(follower, events, run, min64(run->end, end));
	if (run->end > end) {
		follower->at = end;
		follower->kind = KIND_PLAIN;
		return;
	}
	move_to(follower, events, follower->next + 1);
	follower->kind = run->kind;
	follower->return_address = place->address + run->after;
	if (!can_step_over(follower, events) || !run->resumes)
		return;
	if (run->repeats && stays && list[run->repeats - 1].end < end)
		step_over(follower, events, run->repeats);
	else if (list[run->resumes - 1].end < end)
		step_over(follower, events, run->resumes);
}

static inline bool is_plain_return(const struct stack *stack, const struct activation *top,
				   const struct site *site, uint64_t target)
{
	return vec_last(&stack->frames)->kind == FRAME_CALL &&
	       vec_last(&stack->frames)->address == target && target && top[-1].is_open &&
	       activation_has(top - 1, target) && top[-1].file == site->file;
}

/*
 * What follow_run() and arrive() do for most runs, with the state in registers: the run stays in
 * its function and region, and ends in a call or in the return that the stack expects.
 */
static void report_plain_runs(struct follower *follower, const struct stack_events *events,
			      uint64_t end)
{
	const struct stack_event *run = &events->list.items[follower->next], *const first = run;
	const struct stack_event *const last = vec_last(&events->list);
	const struct event_extent *extent = &events->extents.items[follower->next];
	const struct event_place place = events->places.items[run->place];
	struct stack *stack = follower->stack;
	const struct activation *full =
		stack->activations.items +
		min64(min64(stack->frames.capacity, stack->activations.capacity) - 1, stack->room);
	struct activation *top = stack_running(stack);
	const bool needs_times = follower->has_times && follower->is_dated;
	uint64_t settled = follower->settled;

	for (; run->end < end && run[1].place == run->place; run++, extent++) {
		uint64_t target = place.address + run[1].first;
		uint64_t time =
			follower->has_times ? within_subinterval(follower, extent->time) : 0;
		bool is_call = kind_is_call(run->kind);

		if (!lies_in(top, place.address, extent) || (needs_times && !extent->time) ||
		    (is_call ? top == full
			     : run->kind != KIND_RETURN ||
				       !is_plain_return(stack, top, place.site, target)))
			break;
		if (last - run >= RUNS_AHEAD) {
			__builtin_prefetch(function_slot(follower->cache, place.site,
							 place.address + run[RUNS_AHEAD].first));
			__builtin_prefetch(events->flow->edges + extent[RUNS_AHEAD].end_edge);
		}
		amounts_add(&top->self, count_run(follower, stack, run->end - settled, time, true));
		settled = run->end;
		top = is_call ? stack_call(stack, top, place.site, place.address + run->after,
					   function_at(follower->cache, place.file, place.site,
						       target))
			      : stack_return(stack, top);
	}
	follower->settled = settled;
	if (run != first)
		move_to(follower, events, (size_t)(run - events->list.items));
}

static void follow_list(struct follower *follower, const struct stack_events *events, uint64_t end)
{
	while (follower->at < end) {
		const struct stack_event *event = &events->list.items[follower->next];
		const struct event_place *place = &events->places.items[event->place];

		follower->steps++;
		if (event->kind >= EVENT_EXCEPTION) {
			take_mark(follower, events);
			continue;
		}
		if (follower->at == event[-1].end)
			arrive(follower, place, place->address + event->first);
		if (reports_calls(follower))
			report_plain_runs(follower, events, end);
		follow_run(follower, events, end);
	}
	settle(follower);
}

static void drop_spent_lists(struct follower *follower)
{
	while (!queue_is_empty(&follower->lists) &&
	       follower->next == (*queue_front(&follower->lists))->list.count) {
		queue_pop(&follower->lists);
		follower->origin += follower->at;
		follower->at = follower->settled = follower->next_timestamp = 0;
		follower->block = (struct flow_point){ 0 };
		follower->known.time = 0;
		follower->next = 1;
	}
}

void follower_take_mark(struct follower *follower)
{
	drop_spent_lists(follower);
	take_mark(follower, *queue_front(&follower->lists));
	drop_spent_lists(follower);
}

void follower_run(struct follower *follower, uint64_t position)
{
	while (follower_position(follower) < position) {
		const struct stack_events *events;

		drop_spent_lists(follower);
		events = *queue_front(&follower->lists);
		if (follower->at < vec_last(&events->list)->end)
			follow_list(
				follower, events,
				min64(position - follower->origin, vec_last(&events->list)->end));
		else
			take_mark(follower, events);
	}
	drop_spent_lists(follower);
}

void follower_take_turn(struct follower *follower, struct batch *batch)
{
	struct stack *stack = follower->stack;

	follower->batch = batch;
	if (follower->has_calls && batch && !batch->worker->functions)
		batch->worker->functions = xzalloc(sizeof(*batch->worker->functions));
	if (follower->has_calls)
		follower->cache =
			batch ? batch->worker->functions : &follower->set->output->names->cache;
	if (!stack || follower_is_in_gap(follower))
		return;
	stack->batch = batch;
	stack->was_used = true;
	/* Trace that another CPU lost while the thread ran here was not of this thread. */
	stack->epoch = follower->set->epoch;
	/* Coarse times may have let another CPU use the stack meanwhile. */
	if (follower->has_calls)
		stack_open(stack);
}
