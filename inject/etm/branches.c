#include "inject/etm/branches.h"

#include "inject/output/branch_types.h"
#include "inject/output/place.h"

void tracker_init(struct tracker *tracker, const struct output *output, uint32_t cpu)
{
	const struct plan *plan = output->plan;

	*tracker = (struct tracker){
		.plan = plan,
		.cpu = cpu,
		.makes_branches = plan->periods[ETM_BRANCHES],
		.makes_ranges = output->needs.ranges,
		.counts_ranges = output->needs.range_counts,
		.makes_samples =
			plan->periods[ETM_BRANCHES] || output->needs.ranges ||
			(output->needs.range_counts && plan->settings->filter.times.list.count),
	};
	if ((plan->branch_stacks &&
	     (plan->periods[ETM_INSTRUCTIONS] || plan->periods[ETM_CYCLES])) ||
	    plan->adds_branch_stacks)
		tracker->history.depth = plan->settings->itrace.stack_depth;
}

void tracker_free(struct tracker *tracker)
{
	history_free(&tracker->history);
}

/* `count` is the number of the flow's instructions that have run. */
static void put_branch(const struct tracker *tracker, uint64_t count, const struct site *site,
		       uint64_t time, const struct branch *branch)
{
	const struct plan *plan = tracker->plan;
	struct sample sample;

	if (!part_has(tracker->part, count) ||
	    (branch->from && branch->to && !type_is_wanted(plan, branch_type(branch))))
		return;
	sample_place(&sample, plan, site, tracker->cpu, time);
	sample.ip = branch->from;
	sample.address = branch->to;
	sample.period = 1;
	sample.branches = branch;
	sample.branch_count = 1;
	batch_put_sample(tracker->part->batch, ETM_BRANCHES, &sample);
}

static uint32_t flags_of_range(bool follows_return, bool branches)
{
	return RANGE_RAN | (follows_return ? RANGE_AFTER_RETURN : 0) |
	       (branches ? RANGE_BRANCHES : 0);
}

static void count_range(const struct tracker *tracker, const struct site *next, uint64_t target)
{
	bool branches =
		tracker->state == TRACKER_BRANCHING && tracker->kind != KIND_EXCEPTION_RETURN;
	const struct range range = { .first = tracker->range_first,
				     .last = tracker->ip,
				     .target = target,
				     .flags = flags_of_range(tracker->range_follows_return,
							     branches),
				     .instructions = (uint32_t)tracker->range_length };

	if (branches && !next)
		next = sideband_site_beyond(tracker->sideband, tracker->fragment, tracker->site,
					    target);
	range_counts_add_between(&tracker->part->batch->range_counts, range, tracker->site, next);
}

/* At the last instruction. Execution goes on at `target`, in `next`, if those are known. */
static void end_range(struct tracker *tracker, uint64_t count, const struct site *next,
		      uint64_t target)
{
	struct sample sample;

	if (tracker->range_length && part_has(tracker->part, count)) {
		sample_place(&sample, tracker->plan, tracker->site, tracker->cpu, tracker->time);
		sample.ip = tracker->ip;
		sample.period = tracker->range_length;
		if (tracker->makes_ranges)
			batch_put_range(tracker->part->batch, tracker->range_first, &sample);
		else if (batch_keeps(tracker->part->batch, &sample))
			count_range(tracker, next, target);
	}
	tracker->range_length = 0;
	tracker->range_follows_return =
		tracker->state == TRACKER_BRANCHING && tracker->kind == KIND_RETURN;
}

static void complete_branch(struct tracker *tracker, const struct site *site, uint64_t target,
			    uint64_t count)
{
	const struct branch branch = {
		tracker->ip,
		target,
		tracker->flags | flags_of_target(site->mode) | BRANCH_CYCLES(tracker->cycles),
	};

	tracker->cycles = 0;
	if (tracker->makes_branches)
		put_branch(tracker, count, tracker->site, tracker->time, &branch);
	if (tracker->history.depth)
		history_add(&tracker->history, branch);
}

/* Execution has reached `address`, which is the flow's instruction number `count`. */
static void arrive(struct tracker *tracker, const struct site *site, uint64_t address,
		   uint64_t count)
{
	end_range(tracker, count, site, address);
	if (tracker->state > TRACKER_RUNNING)
		complete_branch(tracker, site, address, count);
	if (tracker->state == TRACKER_IN_GAP && tracker->makes_branches)
		put_branch(tracker, count, site, subinterval_time(tracker->subinterval, count),
			   &(struct branch){ 0, address, flags_of_target(site->mode) });
	if (tracker->state == TRACKER_IN_GAP || site->tid != tracker->site->tid) {
		history_clear(&tracker->history);
		tracker->cycles = 0;
	}
	tracker->site = site;
	tracker->state = TRACKER_RUNNING;
}

static void arrive_at_block(struct tracker *tracker, const struct block *block)
{
	if (tracker->state != TRACKER_RUNNING || tracker->site != tracker->region_site)
		arrive(tracker, tracker->region_site, tracker->base + block->offset,
		       tracker->at.instructions + 1);
}

static const struct block *block_of(const struct flow *flow, size_t edge)
{
	return block_at(flow->store, flow->edges[edge]);
}

static bool is_taken(const struct flow *flow, size_t edge)
{
	return edge_is_taken(flow->store, flow->edges[edge]);
}

static uint64_t flags_of_block(const struct block *block)
{
	return BRANCH_TYPE(type_of_kind(block->kind, block->flags & BLOCK_CONDITIONAL));
}

static void follow_edge(struct tracker *tracker)
{
	const struct block *block = block_of(tracker->flow, tracker->at.edges);

	arrive_at_block(tracker, block);
	tracker->ip = tracker->base + block_last(block);
	tracker->at.instructions += block->count;
	if (!tracker->range_length)
		tracker->range_first = tracker->base + block->offset;
	tracker->range_length += tracker->makes_ranges || tracker->counts_ranges ? block->count : 0;
	if (tracker->makes_samples)
		tracker->time = subinterval_time(tracker->subinterval, tracker->at.instructions);
	if (!is_taken(tracker->flow, tracker->at.edges++))
		return;
	tracker->state = TRACKER_BRANCHING;
	tracker->kind = block->kind;
	tracker->flags = flags_of_block(block);
}

/* Bursts follow edges up to `end`, which is one too. What an edge does is hard to predict. */
static void record_burst(struct tracker *tracker, size_t end)
{
	const struct flow flow = *tracker->flow;
	const struct block *block = block_of(&flow, tracker->at.edges);
	uint64_t base = tracker->base, privilege = flags_of_target(tracker->site->mode);
	struct branch *newest;

	history_make_room(&tracker->history);
	newest = tracker->history.newest;
	for (size_t edge = tracker->at.edges; edge < end; edge++) {
		const struct block *next = block_of(&flow, edge + 1);
		bool taken = is_taken(&flow, edge);

		newest[-1] = (struct branch){ base + block_last(block), base + next->offset,
					      flags_of_block(block) | privilege };
		newest -= taken;
		block = next;
	}
	tracker->history.newest = newest;
}

/* Lists the ranges that end in the burst, and returns their number. */
static size_t list_ranges(struct tracker *tracker, size_t end, struct range *ranges)
{
	const struct flow flow = *tracker->flow;
	const struct site *site = tracker->site;
	uint64_t base = tracker->base - site->bias;
	uint64_t first = tracker->range_length ? tracker->range_first - site->bias
					       : base + block_of(&flow, tracker->at.edges)->offset;
	uint32_t total = (uint32_t)tracker->range_length, counted = 0;
	uint32_t edges[HISTORY_BURST], totals[HISTORY_BURST];
	bool follows_return = tracker->range_follows_return;
	size_t executed = 0, count = 0;

	for (size_t edge = tracker->at.edges; edge < end; edge++) {
		edges[executed] = (uint32_t)edge;
		totals[executed] = total += edge_instructions(flow.store, flow.edges[edge]);
		executed += edge_executed(flow.edges[edge]);
	}
	for (size_t i = 0; i < executed; i++) {
		const struct block *block = block_of(&flow, edges[i]);
		uint64_t target = base + block_of(&flow, edges[i] + 1)->offset;
		bool branches = block->kind != KIND_EXCEPTION_RETURN;

		if (!kind_is_branch(block->kind))
			continue;
		ranges[count++] = (struct range){ site->file,
						  first,
						  base + block_last(block),
						  branches ? target : 0,
						  flags_of_range(follows_return, branches),
						  totals[i] - counted };
		first = target;
		counted = totals[i];
		follows_return = block->kind == KIND_RETURN;
	}
	tracker->range_first = first + site->bias;
	tracker->range_length = total - counted;
	tracker->range_follows_return = follows_return;
	return count;
}

static void count_burst(struct tracker *tracker, size_t end)
{
	struct batch *batch = tracker->part->batch;
	struct range ranges[HISTORY_BURST];
	size_t count = list_ranges(tracker, end, ranges);
	struct sample place;

	sample_place(&place, tracker->plan, tracker->site, tracker->cpu, 0);
	if (batch && batch_keeps(batch, &place))
		range_counts_add(&batch->range_counts, ranges, count);
}

static void follow_burst(struct tracker *tracker, size_t end)
{
	if (tracker->counts_ranges)
		count_burst(tracker, end);
	if (tracker->history.depth)
		record_burst(tracker, end);
	tracker->at.edges = end;
}

/* There is no mark before `end`. */
static void follow_edges(struct tracker *tracker, size_t end)
{
	while (!tracker->makes_samples && tracker->at.edges + 1 < end) {
		arrive_at_block(tracker, block_of(tracker->flow, tracker->at.edges));
		if (tracker->cycles)
			follow_edge(tracker);
		else
			follow_burst(tracker, min64(end - 1, tracker->at.edges + HISTORY_BURST));
	}
	while (tracker->at.edges < end)
		follow_edge(tracker);
}

static void on_exception(struct tracker *tracker, const struct mark *mark)
{
	bool after_its_call = mark->detail == EXCEPTION_CALL && tracker->state == TRACKER_RUNNING;

	if (after_its_call) {
		end_range(tracker, mark->instructions, NULL, 0);
	} else {
		arrive(tracker, mark->site, mark->value, mark->instructions);
		tracker->ip = mark->value;
	}
	if (tracker->makes_samples)
		tracker->time = subinterval_time(tracker->subinterval, mark->instructions);
	tracker->state = TRACKER_TAKING_EXCEPTION;
	tracker->flags = flags_of_exception(mark->detail);
}

static void put_last_branches(const struct tracker *tracker, const struct mark *gap)
{
	struct branch branch = { tracker->ip, 0,
				 tracker->state > TRACKER_RUNNING ? tracker->flags : 0 };

	/* Tracing may pause between a branch, whose target it has given, and the next block. */
	if (tracker->state == TRACKER_BRANCHING && gap->value && gap->detail == GAP_TRACE_ON) {
		put_branch(tracker, gap->instructions, tracker->site, tracker->time,
			   &(struct branch){ branch.from, gap->value,
					     branch.flags | flags_of_target(tracker->site->mode) });
		branch.flags = 0;
	}
	put_branch(tracker, gap->instructions, tracker->site, tracker->time, &branch);
}

static void on_gap(struct tracker *tracker, const struct mark *mark)
{
	end_range(tracker, mark->instructions, NULL, mark->value);
	if (tracker->state != TRACKER_IN_GAP && tracker->makes_branches)
		put_last_branches(tracker, mark);
	tracker->state = TRACKER_IN_GAP;
}

static void on_mark(struct tracker *tracker, const struct mark *mark)
{
	tracker->cycles += mark->cycles;
	if (mark->type == MARK_REGION) {
		tracker->base = mark->value;
		tracker->region_site = mark->site;
	} else if (mark->type == MARK_EXCEPTION) {
		on_exception(tracker, mark);
	} else if (mark->type == MARK_GAP) {
		on_gap(tracker, mark);
	}
}

/* Leaves out what would drop out of the history before `to` anyway. */
static void skip_ahead(struct tracker *tracker, struct flow_point to)
{
	const struct flow *flow = tracker->flow;
	size_t wanted = tracker_reach(tracker), edge = to.edges, first = tracker->at.edges;

	if (edge - first <= wanted)
		return;
	while (wanted && edge > first)
		wanted -= is_taken(flow, --edge);
	if (wanted)
		return;
	for (; tracker->at.marks < to.marks && flow->marks[tracker->at.marks].edge <= edge;
	     tracker->at.marks++) {
		if (flow->marks[tracker->at.marks].type == MARK_REGION)
			on_mark(tracker, &flow->marks[tracker->at.marks]);
	}
	tracker->at.edges = edge;
	if (tracker->makes_samples)
		tracker->at.instructions =
			to.instructions -
			edges_instructions(flow->store, flow->edges + edge, to.edges - edge);
	tracker->state = TRACKER_IN_GAP;
	tracker->range_length = 0;
}

void tracker_advance(struct tracker *tracker, struct flow_point to)
{
	if (!tracker_is_needed(tracker))
		return;
	if (!tracker_never_skips(tracker) &&
	    (!tracker->makes_samples || part_is_ahead(tracker->part, to.instructions)))
		skip_ahead(tracker, to);
	while (tracker->at.marks < to.marks) {
		const struct mark *mark = &tracker->flow->marks[tracker->at.marks++];

		follow_edges(tracker, mark->edge);
		on_mark(tracker, mark);
	}
	follow_edges(tracker, to.edges);
}

void tracker_enter(struct tracker *tracker, struct flow_point to)
{
	if (!tracker_is_needed(tracker))
		return;
	tracker_advance(tracker, to);
	arrive_at_block(tracker, block_of(tracker->flow, to.edges));
}
