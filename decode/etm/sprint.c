#include "decode/etm/sprint.h"

#include "decode/etm/skim.h"

enum {
	MILESTONE_EDGES = 256
};

static void record(struct flow *flow, const struct lap *lap)
{
	flow->edge_count = lap->edge;
	flow->instructions = lap->instructions;
}

/* Gets ready for up to LAP_BYTES more. */
static void renew(struct lap *lap, struct flow *flow, const uint8_t *limit)
{
	size_t marked = flow->mark_count ? flow->marks[flow->mark_count - 1].edge : 0;

	record(flow, lap);
	if (flow->edge_count - marked >= MILESTONE_EDGES)
		flow_add_mark(flow, (struct mark){ .type = MARK_MILESTONE });
	flow_reserve(flow, LAP_MAX_EDGES);
	lap->limit = limit - lap->at > LAP_BYTES ? lap->at + LAP_BYTES : limit;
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

/* Returns whether it got to the lap's limit. */
static bool fold(struct flow *flow, struct lap *lap)
{
	struct lap start = *lap;

	skim(lap, flow->cache);
	start.limit = lap->at;
	if (lap->edge > start.edge)
		flow_add_fold(flow, &start, lap->edge);
	return lap->at >= lap->limit && lap->edge > start.edge;
}

const uint8_t *sprint(struct walker *walker, struct packet_history *history, const uint8_t *at,
		      const uint8_t *end)
{
	struct flow *flow = walker->locator.flow;

	while (end - at > LAP_OVERRUN && *at >= FIRST_ATOM_HEADER) {
		struct lap lap;

		walker->locator.ahead = at;
		if (!walk_find_block(walker))
			break;
		lap = start_lap(walker, history, at);
		renew(&lap, flow, end - LAP_OVERRUN);
		while (walker->folds && fold(flow, &lap))
			renew(&lap, flow, end - LAP_OVERRUN);
		lap_run(&lap, flow->cache, flow->edges);
		end_lap(walker, history, &lap);
		at = lap.at;
	}
	return at;
}
