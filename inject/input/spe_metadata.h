/* The words of an arm_spe AUXTRACE_INFO record. */
#ifndef INJECT_INPUT_SPE_METADATA_H
#define INJECT_INPUT_SPE_METADATA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct spe_cpu {
	uint64_t cpu;
	uint64_t midr;
	uint64_t pmu_type;	    /* all ones if SPE does not cover this CPU */
	uint64_t filterable_events; /* 0 if unknown */
};

struct spe_metadata {
	uint32_t pmu_type;
	size_t cpu_count;     /* 0 in version 1 */
	struct spe_cpu *cpus; /* the caller frees it, also after a failure */
	bool shows_vhe; /* not from the words: the first pass over a file has found such a record */
};

/* Returns NULL, or what is wrong with the words. */
const char *spe_metadata_parse(const uint64_t *words, size_t count, struct spe_metadata *metadata);

#endif
