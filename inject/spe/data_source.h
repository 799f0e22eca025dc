/* Where a load found its data, as perf's data_src word. */
#ifndef INJECT_SPE_DATA_SOURCE_H
#define INJECT_SPE_DATA_SOURCE_H

#include "decode/spe/parser.h"
#include "inject/input/aux_info.h"

enum {
	SOURCE_VALUES = 32,
	REMEMBERED_SOURCE_BITS = 8,
};

/* What we know of a CPU. All zeros: nothing. */
struct spe_core {
	const uint64_t *sources; /* SOURCE_VALUES of them, or NULL */
	bool reports_snoops;
	uint64_t midr;
};

/* For NO_CPU, what holds for all of them. `cpuid` is the header's text, which may be empty. */
struct spe_core spe_core_of(const struct spe_metadata *metadata, const char *cpuid, uint32_t cpu);

uint64_t spe_work_out_data_source(const struct spe_core *core, const struct spe_record *record);

/*
 * A core's answers so far. It has few, and working one out takes branches that the CPU cannot
 * predict. Zeros and the core make a new one, as a record of zeros has a source of 0.
 */
struct data_sources {
	struct spe_core core;
	struct remembered_source {
		uint64_t key, source;
	} remembered[1 << REMEMBERED_SOURCE_BITS];
};

static inline uint64_t spe_data_source(struct data_sources *sources,
				       const struct spe_record *record)
{
	uint32_t kind =
		record->source | (uint32_t)record->has << 16 | (uint32_t)record->operation << 24;
	/* The events from bit 32 up are each core's own, and say nothing of the source. */
	uint64_t key = record->events << 32 | kind;
	struct remembered_source *slot = &sources->remembered[key * UINT64_C(0x9e3779b97f4a7c15) >>
							      (64 - REMEMBERED_SOURCE_BITS)];

	if (slot->key != key)
		*slot = (struct remembered_source){ key, spe_work_out_data_source(&sources->core,
										  record) };
	return slot->source;
}

#endif
