/* Which CPU's trace unit is behind a trace ID. */
#ifndef INJECT_INPUT_TRACE_IDS_H
#define INJECT_INPUT_TRACE_IDS_H

#include "format/record.h"
#include "inject/input/aux_info.h"

/* Zeros and `metadata` make an empty one. */
struct trace_ids {
	const struct etm_metadata *metadata;
	struct table by_cpu;	/* filled when first needed */
	struct table announced; /* struct etm_hardware_id, by CPU */
	struct table unclaimed; /* struct etm_config, by trace ID */
};

void trace_ids_free(struct trace_ids *trace_ids);

/* From an AUX_OUTPUT_HW_ID record. */
MUST_CHECK int trace_ids_announce(struct trace_ids *trace_ids, const struct record *record,
				  uint32_t cpu);

/* With NO_CPU, the first unit. NULL if the CPU has none. */
const struct etm_config *trace_ids_unit_of_cpu(struct trace_ids *trace_ids, uint32_t cpu);

/*
 * The unit that has this ID in the sink that `cpu` (or NO_CPU) writes to. If none has, but all are
 * set up alike, one like them whose CPU is NO_CPU. Else NULL.
 */
const struct etm_config *trace_ids_unit(struct trace_ids *trace_ids, uint32_t cpu,
					unsigned trace_id);

/* Tells units apart, also those of unknown CPUs. */
static inline uint32_t unit_number(const struct etm_config *unit)
{
	const uint32_t above_any_cpu = 0xff00;

	return unit->cpu == NO_CPU ? above_any_cpu + unit->trace_id : unit->cpu;
}

#endif
