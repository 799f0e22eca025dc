#include "decode/etm/sprint.h"

#include "decode/etm/batch.h"
#include "decode/etm/rounds.h"

enum {
	/* An atom packet has at most 24 atoms; this many more still fit a 64-bit pattern. */
	GATHER_LIMIT = 39,
	MILESTONE_EDGES = 512,
	WORTHWHILE_BATCH = 12,
	MAX_BACKOFF = 63,
};

struct runner {
	const uint8_t *at;
	const char *blocks;
	edge_id *out;
	uint64_t instructions;
	block_id block;
	uint64_t pattern;
};

static inline void gather_atoms(struct runner *runner)
{
	uint64_t atoms = 0;
	unsigned count = 0;

	while (*runner->at >= FIRST_ATOM_HEADER && count <= GATHER_LIMIT) {
		struct atom_packet packet = atom_packets[*runner->at++];

		atoms |= (uint64_t)packet.bits << count;
		count += packet.count;
	}
	runner->pattern = atoms | UINT64_C(1) << count;
}

static inline void follow_links(struct runner *runner)
{
	while (runner->pattern > 1 && runner->block >= FIRST_BLOCK) {
		edge_id edge = edge_from(runner->block, runner->pattern & 1);

		runner->instructions +=
			((const struct block *)(runner->blocks + runner->block))->count;
		*runner->out++ = edge;
		runner->block = *(const block_id *)(runner->blocks + edge);
		runner->pattern >>= 1;
	}
}

/* Goes round by round, until it has added `edges`. Returns whether it could have gone on. */
static bool run_lap(struct walker *walker, struct packet_history *history, const uint8_t **at,
		    const uint8_t *limit, size_t edges)
{
	struct flow *flow = walker->locator.flow;
	const struct span span = *walker->located->span;
	const uint64_t start = walker->located->region.start;
	struct runner runner = { *at,
				 (const char *)flow->cache->blocks,
				 flow->edges + flow->edge_count,
				 flow->instructions,
				 walker->block,
				 1 };
	const edge_id *out_limit = runner.out + edges, *out_at_address = runner.out;
	uint64_t recent[3] = { history->addresses[2], history->addresses[1],
 history->addresses[0] };
	bool had_address = false, can_go_on = false;

	while (!(can_go_on = runner.out >= out_limit) && runner.at < limit) {
		uint64_t address;
		block_id target;
		unsigned size;

		gather_atoms(&runner);
		follow_links(&runner);
		if (runner.block >= FIRST_BLOCK && *runner.at >= FIRST_ATOM_HEADER)
			continue;
		if (runner.block != BLOCK_AWAITS_ADDRESS || runner.pattern > 1)
			break;
		size = plain_address_size(runner.at);
		address = plain_address(runner.at, size, &recent[2]);
		if (!size || address - start >= span.size || (address - start) % 4)
			break;
		target = block_find(flow->cache, &span, (uint32_t)(address - start));
		if (!target)
			break;
		recent[0] = recent[1];
		recent[1] = recent[2];
		recent[2] = address;
		runner.at += size;
		runner.block = target;
		out_at_address = runner.out;
		had_address = true;
	}

	for (unsigned i = 0; i < 3; i++)
		history->addresses[i] = recent[2 - i];
	flow->edge_count = (size_t)(runner.out - flow->edges);
	flow->instructions = runner.instructions;
	walker->locator.ahead = *at = runner.at;
	if (runner.out != out_at_address) {
		walk_resume(walker, runner.block, runner.pattern);
	} else if (had_address) {
		walker->state->source = PC_TRACED;
		walker->state->pc = recent[2];
		walker->block = runner.block;
	}
	return can_go_on;
}

static void mark_milestone(struct flow *flow)
{
	size_t marked = flow->mark_count ? flow->marks[flow->mark_count - 1].edge : 0;

	if (flow->edge_count - marked >= MILESTONE_EDGES)
		flow_add_mark(flow, (struct mark){ .type = MARK_MILESTONE });
}

/* Returns whether it paid. In trace that is full of other packets it never does. */
static bool try_batch(struct walker *walker, struct packet_history *history, const uint8_t **at,
		      const uint8_t *limit)
{
	if (walker->batch_pause) {
		walker->batch_pause--;
		return false;
	}
	if (batch_decode(walker, history, at, limit) >= WORTHWHILE_BATCH) {
		walker->backoff = 0;
		return true;
	}
	walker->batch_pause = walker->backoff;
	walker->backoff = (2 * walker->backoff + 1) & MAX_BACKOFF;
	return false;
}

const uint8_t *sprint(struct walker *walker, struct packet_history *history, const uint8_t *at,
		      const uint8_t *end)
{
	struct flow *flow = walker->locator.flow;
	bool can_go_on = true;

	while (can_go_on && end - at > ROUND_MAX_BYTES && *at >= FIRST_ATOM_HEADER) {
		size_t edges;

		walker->locator.ahead = at;
		if (!walk_find_block(walker))
			break;
		mark_milestone(flow);
		/* After a good batch, only get past whatever ended it. */
		edges = try_batch(walker, history, &at, end - ROUND_MAX_BYTES) ? 1 : MILESTONE_EDGES;
		flow_reserve(flow, edges + GATHER_LIMIT + 24);
		can_go_on = run_lap(walker, history, &at, end - ROUND_MAX_BYTES, edges);
	}
	return at;
}
