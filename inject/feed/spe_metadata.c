#include "inject/feed/spe_metadata.h"

#include "base/alloc.h"

#define CPU_MAGIC UINT64_C(0x1010101010101010)

enum {
	VERSION_1_WORDS = 2,
	HEADER_WORDS = 4,
	CPU_LEAD_WORDS = 3
};

static const char *read_cpu(const uint64_t *words, size_t count, size_t *at, struct spe_cpu *cpu)
{
	const uint64_t *block = words + *at;
	size_t left = count - *at;

	if (left < CPU_LEAD_WORDS || block[2] > left - CPU_LEAD_WORDS)
		return "it ends before its last CPU";
	if (block[0] != CPU_MAGIC)
		return "a CPU's block has the wrong magic";
	cpu->cpu = block[1];
	cpu->midr = block[2] > 0 ? block[3] : 0;
	cpu->pmu_type = block[2] > 1 ? block[4] : UINT64_MAX;
	cpu->filterable_events = block[2] > 3 ? block[6] : 0;
	*at += CPU_LEAD_WORDS + block[2];
	return NULL;
}

const char *spe_metadata_parse(const uint64_t *words, size_t count, struct spe_metadata *metadata)
{
	const char *problem = NULL;
	size_t at;

	*metadata = (struct spe_metadata){ 0 };
	/* Version 1 has no version word; only its size tells. */
	if (count == VERSION_1_WORDS) {
		metadata->pmu_type = (uint32_t)words[0];
		return NULL;
	}
	if (count < HEADER_WORDS)
		return "it is too short";
	if (words[0] != 2)
		return "its version is neither 1 nor 2";
	if (words[1] < HEADER_WORDS || words[1] > count || words[3] > count)
		return "its sizes do not fit";
	metadata->pmu_type = (uint32_t)words[2];
	metadata->cpu_count = words[3];
	metadata->cpus = xcalloc(metadata->cpu_count + 1, sizeof(*metadata->cpus));
	at = words[1];
	for (size_t i = 0; !problem && i < metadata->cpu_count; i++)
		problem = read_cpu(words, count, &at, &metadata->cpus[i]);
	return problem;
}
