#include "decode/etm/batch.h"

#include "decode/etm/rounds.h"

enum {
	MIN_BATCH = 16
};

struct batch {
	struct walker *walker;
	struct rounds rounds;
	edge_id *edges;
	uint32_t instructions[MAX_ROUNDS];
	size_t sound; /* the rounds before this one fit the code */
};

/* Decodes and links blocks on the way. False if the general path has to see this round. */
static bool walk_carefully(struct batch *batch, size_t index, unsigned length)
{
	const struct round *round = &batch->rounds.items[index];
	struct block_cache *cache = batch->walker->locator.flow->cache;
	block_id block = block_decode(cache, batch->walker->located->span, round->offset);

	batch->instructions[index] = 0;
	for (unsigned atom = 0; atom < length; atom++) {
		edge_id edge = edge_from(block, round->atoms >> atom & 1);

		if (block < FIRST_BLOCK)
			return false;
		batch->edges[round->first_edge + atom] = edge;
		batch->instructions[index] += block_at(cache, edge)->count;
		block = walk_link(batch->walker, edge);
	}
	return block == BLOCK_AWAITS_ADDRESS;
}

/*
 * Walks rounds of one length from `index` back, and returns the first that does not end at an
 * indirect branch, or NO_ROUND. Links that are no blocks lead to BLOCK_UNLINKED and stay there.
 */
static inline __attribute__((always_inline)) size_t walk_alike(struct batch *batch, size_t index,
							       unsigned length)
{
	const struct block_cache cache = *batch->walker->locator.flow->cache;
	const struct span span = *batch->walker->located->span;
	const char *blocks = (const char *)cache.blocks;
	edge_id *edges = batch->edges;

	while (index != NO_ROUND) {
		const struct round round = batch->rounds.items[index];
		size_t block = block_find(&cache, &span, round.offset);
		edge_id *out = edges + round.first_edge;
		uint64_t atoms = round.atoms * sizeof(block_id);
		uint32_t instructions = 0;

#pragma GCC unroll 8
		for (unsigned atom = 0; atom < length; atom++, atoms >>= 1) {
			size_t edge = block + (atoms & sizeof(block_id));

			instructions += ((const struct block *)(blocks + block))->count;
			out[atom] = (edge_id)edge;
			block = *(const block_id *)(blocks + edge);
		}
		if (block != BLOCK_AWAITS_ADDRESS)
			break;
		batch->instructions[index] = instructions;
		index = round.previous;
	}
	return index;
}

/* The common lengths get loops of their own, without an inner one. */
static size_t walk_length(struct batch *batch, size_t index, unsigned length)
{
	switch (length) {
	case 1:
		return walk_alike(batch, index, 1);
	case 2:
		return walk_alike(batch, index, 2);
	case 3:
		return walk_alike(batch, index, 3);
	case 4:
		return walk_alike(batch, index, 4);
	case 5:
		return walk_alike(batch, index, 5);
	default:
		return walk_alike(batch, index, length);
	}
}

static void walk_all(struct batch *batch)
{
	batch->sound = batch->rounds.count;
	for (unsigned length = 1; length <= ROUND_MAX_ATOMS; length++) {
		size_t index = batch->rounds.last_by_length[length];

		while (index != NO_ROUND && (index = walk_length(batch, index, length)) != NO_ROUND) {
			if (index < batch->sound && !walk_carefully(batch, index, length))
				batch->sound = index;
			index = batch->rounds.items[index].previous;
		}
	}
}

static void commit(const struct batch *batch, struct packet_history *history)
{
	const struct round *end = &batch->rounds.items[batch->sound];
	struct walker *walker = batch->walker;
	struct flow *flow = walker->locator.flow;
	uint64_t instructions = 0;

	for (size_t i = 0; i < batch->sound; i++)
		instructions += batch->instructions[i];
	flow->instructions += instructions;
	flow->edge_count += end->first_edge;
	for (unsigned i = 0; i < 3; i++)
		history->addresses[i] = batch->rounds.addresses[batch->sound + 2 - i];
	walker->state->source = PC_TRACED;
	walker->state->pc = history->addresses[0];
	walker->block = block_decode(flow->cache, walker->located->span, end->offset);
}

size_t batch_decode(struct walker *walker, struct packet_history *history, const uint8_t **at,
		    const uint8_t *limit)
{
	struct flow *flow = walker->locator.flow;
	const struct rounds_request request = {
		.at = *at,
		.limit = limit,
		.count = walker->batch_limit ? walker->batch_limit : MAX_ROUNDS,
		.history = history,
		.region = &walker->located->region,
		.offset = block_at(flow->cache, walker->block)->offset,
	};
	struct batch batch;

	if (request.offset % 4)
		return 0;
	batch.walker = walker;
	rounds_parse(&batch.rounds, &request);
	if (!batch.rounds.count)
		return 0;
	flow_reserve(flow, batch.rounds.items[batch.rounds.count].first_edge);
	batch.edges = flow->edges + flow->edge_count;
	walk_all(&batch);
	/* The rounds after one that does not fit were parsed in vain, so be less hopeful. */
	walker->batch_limit =
		batch.sound < batch.rounds.count ? batch.sound + MIN_BATCH : 2 * request.count;
	if (walker->batch_limit > MAX_ROUNDS)
		walker->batch_limit = 0;
	if (batch.sound)
		commit(&batch, history);
	*at = batch.rounds.starts[batch.sound];
	return batch.sound;
}
