#include "decode/etm/native/sprint.h"

#include "decode/etm/native/skim.h"

enum {
	MILESTONE_EDGES = 256,
	/* Skimming a shorter lap costs more than it saves. */
	MIN_SKIM_BYTES = 96,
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

/* Field by field: copying a fresh struct would wait for its stores, once for every lap. */
static void start_lap(struct lap *lap, const struct walker *walker,
		      const struct packet_history *history, const uint8_t *at)
{
	const struct flow *flow = walker->regions.flow;

	lap->at = at;
	lap->span = walker->cached->span;
	lap->base = walker->cached->region.start;
	for (unsigned i = 0; i < 3; i++)
		lap->addresses[i] = history->addresses[2 - i];
	lap->edge = flow->edge_count;
	lap->instructions = flow->instructions;
	lap->block = walker->block;
	lap->pattern = 1;
	lap->ends_with_address = false;
}

static void end_lap(struct walker *walker, struct packet_history *history, const struct lap *lap)
{
	struct flow *flow = walker->regions.flow;

	for (unsigned i = 0; i < 3; i++)
		history->addresses[i] = lap->addresses[2 - i];
	record(flow, lap);
	walker->regions.ahead = lap->at;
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

/* What is parsed beyond a jump to another span is wasted, so courses start at the usual length. */
static void skim_courses(struct walker *walker, struct lap *lap, const uint8_t *limit)
{
	size_t size = 2 * walker->usual_lap_bytes;

	do {
		size = size < COURSE_BYTES ? size : COURSE_BYTES;
		set_limit(lap, size, limit);
		size *= 2;
	} while (skim(lap, walker->regions.flow, walker->paths) && lap->at < limit);
	record(walker->regions.flow, lap);
}

const uint8_t *sprint(struct walker *walker, struct packet_history *history, const uint8_t *at,
		      const uint8_t *end)
{
	struct flow *flow = walker->regions.flow;
	ptrdiff_t margin = LAP_OVERRUN - (walker->regions.end - end);

	if (margin < LAP_OVERSHOOT)
		margin = LAP_OVERSHOOT;
	while (end - at > margin && *at >= FIRST_ATOM_HEADER) {
		struct lap lap;

		walker->regions.ahead = at;
		if (!walk_find_block(walker))
			break;
		start_lap(&lap, walker, history, at);
		if (walker->paths && walker->usual_lap_bytes >= MIN_SKIM_BYTES)
			skim_courses(walker, &lap, end - margin);
		make_room(flow);
		set_limit(&lap, LAP_BYTES, end - margin);
		lap_run(&lap, flow->cache, flow->edges);
		end_lap(walker, history, &lap);
		walker->usual_lap_bytes = (3 * walker->usual_lap_bytes + (size_t)(lap.at - at)) / 4;
		at = lap.at;
	}
	return at;
}
