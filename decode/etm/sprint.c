#include "decode/etm/sprint.h"

#include "decode/etm/skim.h"

enum {
	MILESTONE_EDGES = 256,
	MIN_COURSE_BYTES = 56,
};

static void record(struct flow *flow, const struct lap *lap)
{
	flow->edge_count = lap->edge;
	flow->instructions = lap->instructions;
}

static void set_limit(struct lap *lap, size_t size, const uint8_t *limit)
{
	lap->limit = limit - lap->at > (ptrdiff_t)size ? lap->at + size : limit;
}

/* Gets ready to write the edges of a lap. */
static void make_room(struct flow *flow)
{
	size_t marked = flow->mark_count ? flow->marks[flow->mark_count - 1].edge : 0;

	/* A fold tells its instruction count too. */
	if (flow->fold_count && flow->folds[flow->fold_count - 1].end > marked)
		marked = flow->folds[flow->fold_count - 1].end;
	if (flow->edge_count - marked >= MILESTONE_EDGES)
		flow_add_mark(flow, (struct mark){ .type = MARK_MILESTONE });
	flow_reserve(flow, LAP_MAX_EDGES);
}

static struct lap start_lap(const struct walker *walker, const struct packet_history *history,
			    const uint8_t *at)
{
	const struct flow *flow = walker->locator.flow;

	return (struct lap){
		.at = at,
		.span = walker->located->span,
		.base = walker->located->region.start,
		.addresses = { history->addresses[2], history->addresses[1],
			       history->addresses[0] },
		.edge = flow->edge_count,
		.instructions = flow->instructions,
		.block = walker->block,
		.pattern = 1,
	};
}

static void end_lap(struct walker *walker, struct packet_history *history, const struct lap *lap)
{
	struct flow *flow = walker->locator.flow;

	for (unsigned i = 0; i < 3; i++)
		history->addresses[i] = lap->addresses[2 - i];
	record(flow, lap);
	walker->locator.ahead = lap->at;
	if (lap->ends_with_address) {
		walker->state->source = PC_TRACED;
		walker->state->pc = history->addresses[0];
		walker->block = lap->block;
	} else if (lap->block >= FIRST_BLOCK) {
		walker->state->source = PC_FOLLOWED;
		walker->state->pc = lap->base + block_at(flow->cache, lap->block)->offset;
		walker->block = lap->block;
	} else {
		walk_resume(walker, lap->block, lap->pattern);
	}
}

/* What is parsed beyond a jump to another span is wasted, so courses follow the recent lengths. */
static void skim_courses(struct walker *walker, struct lap *lap, const uint8_t *limit)
{
	bool goes_on = true;

	while (goes_on && lap->at < limit) {
		const uint8_t *start = lap->at;
		size_t size = walker->recent_bytes + MIN_COURSE_BYTES;

		set_limit(lap, size < COURSE_BYTES ? size : COURSE_BYTES, limit);
		goes_on = skim(lap, walker->locator.flow, walker->paths);
		walker->recent_bytes = walker->recent_bytes / 2 + (size_t)(lap->at - start);
	}
	record(walker->locator.flow, lap);
}

const uint8_t *sprint(struct walker *walker, struct packet_history *history, const uint8_t *at,
		      const uint8_t *end)
{
	struct flow *flow = walker->locator.flow;
	ptrdiff_t margin = LAP_OVERRUN - (walker->locator.end - end);

	if (margin < LAP_OVERSHOOT)
		margin = LAP_OVERSHOOT;
	while (end - at > margin && *at >= FIRST_ATOM_HEADER) {
		struct lap lap;

		walker->locator.ahead = at;
		if (!walk_find_block(walker))
			break;
		lap = start_lap(walker, history, at);
		if (walker->paths)
			skim_courses(walker, &lap, end - margin);
		make_room(flow);
		set_limit(&lap, LAP_BYTES, end - margin);
		lap_run(&lap, flow->cache, flow->edges);
		end_lap(walker, history, &lap);
		at = lap.at;
	}
	return at;
}
