/*
 * Which of a source's samples a sampler makes. It passes over the others, and ends in the
 * same state as if it had made them.
 *
 * A sample's position is the number of instructions that have run in the source, its own included.
 * Positions never go down, so parts that adjoin give the samples of their sum, in order.
 */
#ifndef INJECT_ETM_PART_H
#define INJECT_ETM_PART_H

#include "inject/output/output.h"

struct part {
	struct batch *batch; /* NULL if it is empty */
	uint64_t first, end;
	uint64_t origin; /* the position at the start of the flow that is being read */
};

#define EMPTY_PART ((struct part){ .first = UINT64_MAX, .end = UINT64_MAX })

static inline struct part whole_part(struct batch *batch)
{
	return (struct part){ .batch = batch, .end = UINT64_MAX };
}

/* These take a number of the flow's instructions. */

static inline bool part_is_ahead(const struct part *part, uint64_t count)
{
	return part->origin + count < part->first;
}

static inline bool part_is_past(const struct part *part, uint64_t count)
{
	return part->origin + count >= part->end;
}

static inline bool part_has(const struct part *part, uint64_t count)
{
	return !part_is_ahead(part, count) && !part_is_past(part, count);
}

/* How many more instructions can run before it starts. */
static inline uint64_t part_distance(const struct part *part, uint64_t count)
{
	return part_is_ahead(part, count) ? part->first - 1 - (part->origin + count) : 0;
}

#endif
