/* Which CPU's trace unit is behind a trace ID. */
#ifndef INJECT_FEED_UNITS_H
#define INJECT_FEED_UNITS_H

#include "format/record.h"
#include "inject/feed/etm_metadata.h"

/* Zeros and `metadata` make an empty one. */
struct units {
	const struct etm_metadata *metadata;
	struct table by_cpu;	/* filled when first needed */
	struct table announced; /* struct etm_hardware_id, by CPU */
};

void units_free(struct units *units);

/* From an AUX_OUTPUT_HW_ID record. */
MUST_CHECK int units_announce(struct units *units, const struct record *record, uint32_t cpu);

/* With NO_CPU, the first unit. NULL if the CPU has none. */
const struct etm_config *units_of_cpu(struct units *units, uint32_t cpu);

/* The unit that has this ID in the sink that `cpu` (or NO_CPU) writes to, or NULL. */
const struct etm_config *units_of_id(struct units *units, uint32_t cpu, unsigned trace_id);

#endif
