#include "inject/etm/call_tracker.h"

#include "inject/etm/activations.h"
#include "inject/etm/plain_calls.h"
#include "inject/output/branch_types.h"
#include "inject/output/place.h"

/* The clock has skipped most timestamps, so the two around `count` are looked up. */
static uint64_t search_time(struct tracker *tracker, uint64_t count)
{
	const struct timestamp *list = tracker->index->timestamps.list.items;
	size_t next = tracker->next_timestamp, end = tracker->index->timestamps.list.count;

	if (!end)
		return subinterval_time(tracker->subinterval, count);
	while (next < end && list[next].instructions < count)
		next++;
	while (next && list[next - 1].instructions >= count)
		next--;
	tracker->next_timestamp = next;
	return next && next < end ? timestamps_interpolate(&list[next], count)
				  : subinterval_time(tracker->subinterval, count);
}

/* A gap may lie between those two, and then the clock knows better. */
static inline uint64_t time_at(struct tracker *tracker, uint64_t count)
{
	const struct block_run *run = tracker->run;
	uint64_t time = run && run->instructions == count && run->time
				? run->time
				: search_time(tracker, count);

	return min64(max64(time, tracker->subinterval->from.time), tracker->subinterval->to.time);
}

static bool is_kept(const struct tracker *tracker, const struct site *site, uint64_t time)
{
	struct sample place;

	sample_place(&place, tracker->plan, site, tracker->cpu, time);
	return batch_keeps(tracker->part->batch, &place);
}

static enum kept judge(const struct tracker *tracker, const struct site *site)
{
	const struct stretch *subinterval = tracker->subinterval;

	if (!site || !filter_times_are_alike(&tracker->plan->settings->filter,
					     site_time(site, subinterval->from.time),
					     site_time(site, subinterval->to.time)))
		return KEPT_SOME;
	if (is_kept(tracker, site, subinterval->to.time))
		return KEPT_ALL;
	return plan_is_before_window(tracker->plan, subinterval->to.time) ? KEPT_NONE_YET
									  : KEPT_NONE;
}

void call_tracker_judge(struct tracker *tracker, const struct site *site)
{
	tracker->kept = tracker->calls->has_filter ? judge(tracker, site) : KEPT_ALL;
}

static inline bool keeps_at(const struct tracker *tracker, const struct site *site, uint64_t time)
{
	return tracker->kept == KEPT_ALL ||
	       (tracker->kept == KEPT_SOME && is_kept(tracker, site, time));
}

/* Those up to `count`, which the filters treat alike. */
static inline void settle_up_to(struct tracker *tracker, uint64_t count, uint64_t time)
{
	struct activations *thread = tracker->stack->activations;
	struct calls *calls = tracker->calls;
	struct node *node = &calls->tree.nodes.items[vec_last(&thread->list)->node];
	uint64_t length = count - tracker->settled, before = thread->time;
	bool keeps = keeps_at(tracker, tracker->site, time);

	tracker->settled = count;
	length = keeps ? length : 0;
	calls->instructions += length;
	thread->kept += length;
	thread->time = max64(before, tracker->plan->etm_is_dated ? time : calls->instructions);
	node->instructions += length;
	node->nanoseconds += !tracker->plan->etm_is_dated ? length
			     : keeps			  ? thread->time - before
							  : 0;
}

/* One at a time, if a window of --time starts or ends among them. */
static void settle_at_edge_of_window(struct tracker *tracker, uint64_t end)
{
	const struct filter *filter = &tracker->plan->settings->filter;
	uint64_t first = time_at(tracker, tracker->settled + 1);

	if (filter_times_are_alike(filter, first, time_at(tracker, end)))
		return;
	while (tracker->settled + 1 < end)
		settle_up_to(tracker, tracker->settled + 1, time_at(tracker, tracker->settled + 1));
}

static inline void settle(struct tracker *tracker)
{
	uint64_t count = tracker->at.instructions;

	if (count == tracker->settled)
		return;
	if (tracker->kept == KEPT_NONE_YET) {
		tracker->settled = count;
		return;
	}
	if (tracker->kept == KEPT_SOME)
		settle_at_edge_of_window(tracker, count);
	settle_up_to(tracker, count, tracker->needs_time ? time_at(tracker, count) : 0);
}

void call_tracker_settle(struct tracker *tracker)
{
	settle(tracker);
}

static inline struct arrival arrival_at(struct tracker *tracker, const struct site *site,
					uint64_t address)
{
	uint64_t time =
		tracker->kept == KEPT_SOME ? time_at(tracker, tracker->at.instructions + 1) : 0;

	return (struct arrival){ .site = site,
				 .address = address,
				 .is_kept = keeps_at(tracker, site, time) };
}

static const char *name_of_exception(uint64_t flags)
{
	switch (branch_type(&(struct branch){ .flags = flags })) {
	case TYPE_SYSCALL:
		return "[system call]";
	case TYPE_IRQ:
		return "[interrupt]";
	default:
		return "[exception]";
	}
}

static const char *name_of_gap(enum gap_reason reason)
{
	if (reason == GAP_TRACE_ON)
		return "[not traced]";
	return reason == GAP_MISSING_CODE ? "[missing code]" : "[lost trace]";
}

static bool is_jump(enum instruction_kind kind)
{
	return kind == KIND_CONDITIONAL || kind == KIND_JUMP || kind == KIND_INDIRECT_JUMP;
}

static void note_last_instruction(const struct tracker *tracker)
{
	struct activations *thread = tracker->stack->activations;

	thread->jumps = tracker->state == TRACKER_BRANCHING && is_jump(tracker->kind);
	if (tracker->state == TRACKER_TAKING_EXCEPTION && tracker->calls->timeline)
		thread->exception =
			labels_add(tracker->calls->labels, name_of_exception(tracker->flags), "");
}

void call_tracker_leave(struct tracker *tracker, enum gap_reason reason, bool is_switch)
{
	bool is_exception = tracker->state == TRACKER_TAKING_EXCEPTION && reason == GAP_TRACE_ON;

	note_last_instruction(tracker);
	activations_pause(tracker->stack, is_switch	 ? "[switched out]"
					  : is_exception ? name_of_exception(tracker->flags)
							 : name_of_gap(reason));
}

void call_tracker_arrive(struct tracker *tracker, const struct site *site, uint64_t address)
{
	struct activations *thread = activations_of(tracker->stack, tracker->calls);
	struct arrival arrival;
	bool goes_on = tracker->state != TRACKER_IN_GAP && site->tid == tracker->site->tid &&
		       mode_is_guest(site->mode) == mode_is_guest(tracker->site->mode);

	call_tracker_judge(tracker, site);
	arrival = arrival_at(tracker, site, address);
	if (goes_on)
		note_last_instruction(tracker);
	if (goes_on && site->mode == tracker->site->mode && !tracker->stack->dropped) {
		activations_arrive(tracker->stack, &arrival);
		return;
	}
	arrival.cpu = tracker->cpu;
	arrival.trace_time =
		tracker->plan->timed ? time_at(tracker, tracker->at.instructions) : FOREVER;
	arrival.time = !tracker->plan->etm_is_dated ? tracker->calls->instructions
		       : goes_on		    ? thread->time
						    : arrival.trace_time;
	activations_resume(tracker->stack, &arrival);
}

static inline void arrive_in_region(struct tracker *tracker, uint64_t address)
{
	struct arrival arrival = arrival_at(tracker, tracker->site, address);

	activations_arrive(tracker->stack, &arrival);
}

static const struct placed_function *running_function(const struct tracker *tracker)
{
	return &vec_last(&tracker->stack->activations->list)->function;
}

void call_tracker_run(struct tracker *tracker, const struct block *block)
{
	unsigned size = block_instruction_size(block);
	uint64_t address = tracker->base + block->offset;

	for (uint64_t left = block->count; left;) {
		const struct placed_function *function = running_function(tracker);
		uint64_t count;

		if (address - function->start >= function->size) {
			settle(tracker);
			arrive_in_region(tracker, address);
			function = running_function(tracker);
		}
		count = min64((function->size - (address - function->start) - 1) / size + 1, left);
		tracker->at.instructions += count;
		address += count * size;
		left -= count;
	}
}

static inline void take_branch(struct tracker *tracker, enum instruction_kind kind, uint64_t after,
			       uint64_t target)
{
	const struct placed_function *function = running_function(tracker);
	struct call_stack *stack = tracker->stack;
	size_t depth = stack->frames.count;

	call_stack_branch(stack, tracker->site, kind, after, tracker->site, target);
	if (stack->frames.count == depth && !stack->dropped &&
	    target - function->start < function->size)
		return;
	settle(tracker);
	stack->activations->jumps = is_jump(kind);
	arrive_in_region(tracker, target);
}

static void follow_each_edge(struct tracker *tracker, size_t end)
{
	const struct block_store *store = tracker->flow->store;
	const edge_id *edges = tracker->flow->edges;

	for (size_t i = tracker->at.edges; i < end; i++) {
		const struct block *block = block_at(store, edges[i]);
		const struct placed_function *function = running_function(tracker);
		uint64_t start = function->start - tracker->base;
		uint64_t target = block_at(store, edges[i + 1])->offset;

		if (block->offset - start < function->size &&
		    block_last(block) - start < function->size)
			tracker->at.instructions += block->count;
		else
			call_tracker_run(tracker, block);
		function = running_function(tracker);
		if (((block->kind >= KIND_CALL) |
		     (tracker->base + target - function->start >= function->size)) &&
		    edge_is_taken(store, edges[i]))
			take_branch(tracker, block->kind, tracker->base + block_end(block),
				    tracker->base + target);
	}
	tracker->at.edges = end;
}

/* The tracker is at its start, or within it. */
static inline void follow_run(struct tracker *tracker, const struct block_run *run)
{
	const struct placed_function *function = running_function(tracker);

	tracker->next_timestamp = run->timestamp;
	tracker->run = run;
	if (!block_run_lies_in(run, function->start - tracker->base, function->size)) {
		follow_each_edge(tracker, run->end);
		return;
	}
	tracker->at.edges = run->end;
	tracker->at.instructions = run->instructions;
	if (run->kind != KIND_PLAIN)
		take_branch(tracker, run->kind, tracker->base + run->after,
			    tracker->base + run->target);
}

void call_tracker_burst(struct tracker *tracker, size_t end)
{
	const struct block_run *runs = tracker->index->runs.items;
	size_t count = tracker->index->runs.count, next = tracker->next_run;

	while (next < count && runs[next].end <= tracker->at.edges)
		next++;
	while ((next = plain_calls_follow(tracker, next, end)) < count && runs[next].end <= end)
		follow_run(tracker, &runs[next++]);
	tracker->next_run = next;
	tracker->run = NULL;
	follow_each_edge(tracker, end);
}
