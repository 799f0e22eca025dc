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
	if (tracker->state != TRACKER_RUNNING || tracker->site != tracker->cursor.site)
		arrive(tracker, tracker->cursor.site, tracker->cursor.base + block->offset,
		       tracker->cursor.at.instructions + 1);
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
	const struct block *block = cursor_block(&tracker->cursor);

	arrive_at_block(tracker, block);
	tracker->ip = tracker->cursor.base + block_last(block);
	tracker->cursor.at.instructions += block->count;
	if (tracker->makes_branches)
		tracker->time =
			subinterval_time(tracker->subinterval, tracker->cursor.at.instructions);
	if (!is_taken(tracker->cursor.flow, tracker->cursor.at.edges++))
		return;
	tracker->state = TRACKER_BRANCHING;
	tracker->flags = flags_of_block(block);
}

/* Bursts follow edges up to `end`, which is one too. What an edge does is hard to predict. */
static void record_burst(struct tracker *tracker, size_t end)
{
	const struct flow flow = *tracker->cursor.flow;
	const struct block *block = block_of(&flow, tracker->cursor.at.edges);
	uint64_t base = tracker->cursor.base, privilege = flags_of_target(tracker->site->mode);
	struct branch *newest;

	history_make_room(&tracker->history);
	newest = tracker->history.newest;
	for (size_t edge = tracker->cursor.at.edges; edge < end; edge++) {
		const struct block *next = block_of(&flow, edge + 1);
		bool taken = is_taken(&flow, edge);

		newest[-1] = (struct branch){ base + block_last(block), base + next->offset,
					      flags_of_block(block) | privilege };
		newest -= taken;
		block = next;
	}
	tracker->history.newest = newest;
	tracker->cursor.at.edges = end;
}

/* There is no mark before `end`. */
static void follow_edges(struct tracker *tracker, size_t end)
{
	while (!tracker->makes_branches && tracker->cursor.at.edges + 1 < end) {
		arrive_at_block(tracker, cursor_block(&tracker->cursor));
		if (tracker->cycles)
			follow_edge(tracker);
		else
			record_burst(tracker,
				     min64(end - 1, tracker->cursor.at.edges + HISTORY_BURST));
	}
	while (tracker->cursor.at.edges < end)
		follow_edge(tracker);
}

static void on_exception(struct tracker *tracker, const struct mark *mark)
{
	bool after_its_call = mark->detail == EXCEPTION_CALL && tracker->state == TRACKER_RUNNING;

	if (!after_its_call) {
		arrive(tracker, mark->site, mark->value, mark->instructions);
		tracker->ip = mark->value;
	}
	if (tracker->makes_branches)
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
	if (tracker->state != TRACKER_IN_GAP && tracker->makes_branches)
		put_last_branches(tracker, mark);
	tracker->state = TRACKER_IN_GAP;
}

static void on_mark(struct tracker *tracker, const struct mark *mark)
{
	tracker->cycles += mark->cycles;
	cursor_note_region(&tracker->cursor, mark);
	if (mark->type == MARK_EXCEPTION)
		on_exception(tracker, mark);
	else if (mark->type == MARK_GAP)
		on_gap(tracker, mark);
}

void tracker_advance(struct tracker *tracker, struct flow_point to)
{
	if (!tracker_is_needed(tracker))
		return;
	/* What would drop out of the history before `to` is left out. */
	if ((!tracker->makes_branches || part_is_ahead(tracker->part, to.instructions)) &&
	    cursor_skip(&tracker->cursor, to, tracker_reach(tracker), tracker->makes_branches))
		tracker->state = TRACKER_IN_GAP;
	while (tracker->cursor.at.marks < to.marks) {
		const struct mark *mark = &tracker->cursor.flow->marks[tracker->cursor.at.marks++];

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
	arrive_at_block(tracker, block_of(tracker->cursor.flow, to.edges));
}
