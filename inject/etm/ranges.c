#include "inject/etm/ranges.h"

#include "inject/output/place.h"

enum {
	/* One branch starts the range under way, and the newest may lack its target. */
	REACH = 2
};

void ranges_init(struct range_tracker *ranges, const struct output *output, uint32_t cpu)
{
	const struct needs *needs = &output->needs;

	*ranges = (struct range_tracker){
		.plan = output->plan,
		.cpu = cpu,
		.is_needed = needs->ranges || needs->range_counts,
		.only_counts = !needs->ranges,
		.needs_times = needs->ranges || (needs->range_counts &&
						 output->plan->settings->filter.times.list.count),
	};
}

static bool sees_every_edge(const struct range_tracker *ranges)
{
	return !ranges->needs_times && ranges->part->batch;
}

size_t ranges_reach(const struct range_tracker *ranges)
{
	if (!ranges->is_needed)
		return 0;
	return sees_every_edge(ranges) ? SIZE_MAX : REACH;
}

static void count_range(const struct range_tracker *ranges, const struct site *next,
			uint64_t target)
{
	bool branches = ranges->taken != KIND_PLAIN && ranges->taken != KIND_EXCEPTION_RETURN;
	const struct range range = {
		.first = ranges->first,
		.last = ranges->last,
		.target = target,
		.flags = RANGE_RAN | (ranges->follows_return ? RANGE_AFTER_RETURN : 0) |
			 (branches ? RANGE_BRANCHES : 0),
		.instructions = (uint32_t)ranges->length,
	};

	if (branches && !next)
		next = sideband_site_beyond(ranges->sideband, ranges->fragment, ranges->site,
					    target);
	range_counts_add_between(&ranges->part->batch->range_counts, range, ranges->site, next);
}

static bool passes_filters(const struct range_tracker *ranges)
{
	struct batch *batch = ranges->part->batch;
	struct sample place;

	if (!batch->output->filter)
		return true;
	sample_place(&place, ranges->plan, ranges->site, ranges->cpu, ranges->time);
	return batch_keeps(batch, &place);
}

static void put_range(const struct range_tracker *ranges)
{
	struct sample sample;

	sample_place(&sample, ranges->plan, ranges->site, ranges->cpu, ranges->time);
	sample.ip = ranges->last;
	sample.period = ranges->length;
	tracker_advance(ranges->branches, ranges->cursor.at);
	batch_put_range(ranges->part->batch, ranges->first, &sample);
}

/* After `count` of the flow's instructions. Execution goes on at `target`, in `next`, if known. */
static void end_range(struct range_tracker *ranges, uint64_t count, const struct site *next,
		      uint64_t target)
{
	if (ranges->length && part_has(ranges->part, count)) {
		if (!ranges->only_counts)
			put_range(ranges);
		else if (passes_filters(ranges))
			count_range(ranges, next, target);
	}
	ranges->length = 0;
	ranges->follows_return = ranges->taken == KIND_RETURN;
	ranges->taken = KIND_PLAIN;
}

static void arrive_at_block(struct range_tracker *ranges)
{
	const struct flow_cursor *cursor = &ranges->cursor;

	if (ranges->taken != KIND_PLAIN || ranges->site != cursor->site)
		end_range(ranges, cursor->at.instructions + 1, cursor->site,
			  cursor->base + cursor_block(cursor)->offset);
	ranges->site = cursor->site;
}

static void follow_edge(struct range_tracker *ranges)
{
	struct flow_cursor *cursor = &ranges->cursor;
	const struct block *block = cursor_block(cursor);

	if (!ranges->length)
		ranges->first = cursor->base + block->offset;
	ranges->last = cursor->base + block_last(block);
	ranges->length += block->count;
	cursor->at.instructions += block->count;
	if (ranges->needs_times)
		ranges->time = subinterval_time(ranges->subinterval, cursor->at.instructions);
	if (edge_is_taken(cursor->flow->store, cursor->flow->edges[cursor->at.edges++]))
		ranges->taken = block->kind;
}

/* At the start of a range. It stops at the start of one that does not end before edge `end`. */
static void count_whole_ranges(struct range_tracker *ranges, size_t end)
{
	struct flow_cursor *cursor = &ranges->cursor;
	struct batch *batch = ranges->part->batch;
	struct edge_run run = { .store = cursor->flow->store,
				.file = cursor->site->file,
				.base = cursor->base - cursor->site->bias,
				.edges = cursor->flow->edges + cursor->at.edges,
				.count = end - cursor->at.edges,
				.follows_return = ranges->follows_return };

	if (!passes_filters(ranges)) {
		cursor->at.edges = end - 1;
		return;
	}
	block_counts_add(&batch->worker->block_counts, &run, &batch->range_counts);
	cursor->at.edges = end - run.count;
	ranges->follows_return = run.follows_return;
}

/* There is no mark before `end`. */
static void follow_edges(struct range_tracker *ranges, size_t end)
{
	while (ranges->cursor.at.edges < end) {
		arrive_at_block(ranges);
		if (!ranges->length && sees_every_edge(ranges))
			count_whole_ranges(ranges, end);
		follow_edge(ranges);
	}
}

static void on_mark(struct range_tracker *ranges, const struct mark *mark)
{
	cursor_note_region(&ranges->cursor, mark);
	if (mark->type != MARK_EXCEPTION && mark->type != MARK_GAP)
		return;
	end_range(ranges, mark->instructions, mark->type == MARK_GAP ? NULL : mark->site,
		  mark->value);
	ranges->follows_return = false;
}

void ranges_advance(struct range_tracker *ranges, struct flow_point to)
{
	struct flow_cursor *cursor = &ranges->cursor;

	if (!ranges->is_needed)
		return;
	if (part_is_ahead(ranges->part, to.instructions) &&
	    cursor_skip(cursor, to, REACH, ranges->needs_times)) {
		ranges->length = 0;
		ranges->taken = KIND_PLAIN;
	}
	for (; cursor->at.marks < to.marks; cursor->at.marks++) {
		const struct mark *mark = &cursor->flow->marks[cursor->at.marks];

		follow_edges(ranges, mark->edge);
		on_mark(ranges, mark);
	}
	follow_edges(ranges, to.edges);
}
