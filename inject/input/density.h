/*
 * Estimates how many instructions a byte of ETM trace stands for, from excerpts of it. Timestamps
 * alone can more than double a trace's size.
 */
#ifndef INJECT_INPUT_DENSITY_H
#define INJECT_INPUT_DENSITY_H

#include "decode/etm/packet/config.h"
#include "format/reader.h"

struct excerpt;

/* All zeros is a new one. */
struct density {
	VEC(struct excerpt) excerpts;
	uint64_t payloads, next_excerpt;
};

void density_free(struct density *density);

/* For each AUXTRACE record, just after it was read. */
MUST_CHECK int density_add(struct density *density, struct reader *reader);

/* It uses up the excerpts. */
uint64_t density_instructions(struct density *density, const struct etm_config *unit, bool is_raw,
			      uint64_t trace_bytes);

#endif
