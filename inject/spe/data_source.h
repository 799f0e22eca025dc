/* Where a load found its data, as perf's data_src word. */
#ifndef INJECT_SPE_DATA_SOURCE_H
#define INJECT_SPE_DATA_SOURCE_H

#include "decode/spe/record.h"
#include "inject/input/spe_metadata.h"

enum {
	SOURCE_VALUES = 32
};

/* What we know of a CPU. All zeros: nothing. */
struct spe_core {
	const uint64_t *sources; /* SOURCE_VALUES of them, or NULL */
	bool reports_snoops;
	uint64_t midr;
};

/* For NO_CPU, what holds for all of them. `cpuid` is the header's text, which may be empty. */
struct spe_core spe_core_of(const struct spe_metadata *metadata, const char *cpuid, uint32_t cpu);

uint64_t spe_data_source(const struct spe_core *core, const struct spe_record *record);

#endif
