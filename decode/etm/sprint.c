#include "decode/etm/sprint.h"

#include <endian.h>
#include <string.h>

enum {
	/* An atom packet has at most 24 atoms; this many more still fit a 64-bit pattern. */
	GATHER_LIMIT = 39,
	ROUND_MAX_ATOMS = GATHER_LIMIT + 24,
	/* What a round may read: an atom byte each, then an address. */
	ROUND_MAX_BYTES = GATHER_LIMIT + 1 + 16,
	MILESTONE_EDGES = 512,
};

struct runner {
	const uint8_t *at;
	const char *blocks;
	edge_id *out;
	uint64_t instructions;
	block_id block;
	uint64_t pattern;
};

static inline uint64_t load_word(const uint8_t *at)
{
	uint64_t word;

	memcpy(&word, at, sizeof(word));
	return le64toh(word);
}

static inline void gather_atoms(struct runner *runner)
{
	uint64_t atoms = 0;
	unsigned count = 0;

	while (*runner->at >= FIRST_ATOM_HEADER && count <= GATHER_LIMIT) {
		uint64_t pattern = atom_patterns[*runner->at++ - FIRST_ATOM_HEADER];
		unsigned more = atom_count(pattern);

		atoms |= (pattern ^ UINT64_C(1) << more) << count;
		count += more;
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

/* Returns the size of a plain A64 address packet, or 0 for any other packet. */
static inline unsigned parse_address(const uint8_t *at, const uint64_t recent[3], uint64_t *address)
{
	uint64_t bytes = load_word(at + 1);
	uint64_t low = (bytes & 0x7f) << 2;

	if (at[0] == 0x95) {
		unsigned second = bytes >> 7 & 1;
		uint64_t mask = second ? 0x1ffff : 0x1ff;

		*address = (recent[0] & ~mask) | ((low | (bytes & 0xff00) << 1) & mask);
		return 2 + second;
	}
	if (at[0] >= 0x90 && at[0] <= 0x92) {
		*address = recent[at[0] & 3];
		return 1;
	}
	*address = (bytes & ~UINT64_C(0xffff)) | (bytes & 0x7f00) << 1 | low;
	if (at[0] == 0x9a)
		*address = (recent[0] & ~UINT64_C(0xffffffff)) | (uint32_t)*address;
	return at[0] == 0x9a ? 5 : at[0] == 0x9d ? 9 : 0;
}

/* Runs until the flow is due a milestone. Returns whether it could have gone on. */
static bool run_lap(struct walker *walker, struct packet_history *history, const uint8_t **at,
		    const uint8_t *limit)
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
	const edge_id *out_limit = runner.out + MILESTONE_EDGES, *out_at_address = runner.out;
	uint64_t recent[3] = { history->addresses[0], history->addresses[1],
			       history->addresses[2] };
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
		size = parse_address(runner.at, recent, &address);
		if (!size || address - start >= span.size)
			break;
		target = block_find((const struct block *)runner.blocks, &span,
				    (uint32_t)(address - start));
		if (!target)
			break;
		recent[2] = recent[1];
		recent[1] = recent[0];
		recent[0] = address;
		runner.at += size;
		runner.block = target;
		out_at_address = runner.out;
		had_address = true;
	}

	memcpy(history->addresses, recent, sizeof(recent));
	flow->edge_count = (size_t)(runner.out - flow->edges);
	flow->instructions = runner.instructions;
	walker->locator.ahead = *at = runner.at;
	if (runner.out != out_at_address) {
		walk_resume(walker, runner.block, runner.pattern);
	} else if (had_address) {
		walker->state->source = PC_TRACED;
		walker->state->pc = recent[0];
		walker->block = runner.block;
	}
	return can_go_on;
}

static size_t edges_since_mark(const struct flow *flow)
{
	return flow->edge_count - (flow->mark_count ? flow->marks[flow->mark_count - 1].edge : 0);
}

const uint8_t *sprint(struct walker *walker, struct packet_history *history, const uint8_t *at,
		      const uint8_t *end)
{
	struct flow *flow = walker->locator.flow;
	bool can_go_on = true;

	while (can_go_on && end - at > ROUND_MAX_BYTES && *at >= FIRST_ATOM_HEADER) {
		walker->locator.ahead = at;
		if (!walk_find_block(walker))
			break;
		if (edges_since_mark(flow) >= MILESTONE_EDGES)
			flow_add_mark(flow, (struct mark){ .type = MARK_MILESTONE });
		flow_reserve(flow, MILESTONE_EDGES + ROUND_MAX_ATOMS);
		can_go_on = run_lap(walker, history, &at, end - ROUND_MAX_BYTES);
	}
	return at;
}
