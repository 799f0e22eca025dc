#include "inject/input/spe_metadata.h"

#include "base/alloc.h"

#define CPU_MAGIC UINT64_C(0x1010101010101010)

enum {
	VERSION_1_WORDS = 2,
	HEADER_WORDS = 4,
	CPU_LEAD_WORDS = 3,
	SIMPLEPERF_HEADER_WORDS = 3,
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

/* An implementer, and the value that says that the architecture is told elsewhere. */
static bool is_midr(uint64_t word)
{
	return word <= UINT32_MAX && word >> 24 && (word >> 16 & 0xf) == 0xf;
}

/*
 * simpleperf uses CoreSight's header, and then blocks of one size that start with a magic and the
 * CPU. Of the words after those only the MIDR matters, and none of the others looks like one.
 */
static const char *read_simpleperf(const uint64_t *words, size_t count,
				   struct spe_metadata *metadata)
{
	size_t cpu_count = (uint32_t)words[1], left = count - SIMPLEPERF_HEADER_WORDS;
	size_t size = cpu_count ? left / cpu_count : 0;

	if (cpu_count * size != left || (cpu_count && size < CPU_LEAD_WORDS))
		return "its sizes do not fit";
	metadata->pmu_type = (uint32_t)(words[1] >> 32);
	metadata->cpu_count = cpu_count;
	metadata->cpus = xcalloc(cpu_count + 1, sizeof(*metadata->cpus));
	for (size_t i = 0; i < cpu_count; i++) {
		const uint64_t *block = words + SIMPLEPERF_HEADER_WORDS + i * size;

		metadata->cpus[i] = (struct spe_cpu){ .cpu = block[1], .pmu_type = UINT64_MAX };
		for (size_t word = 2; word < size; word++) {
			if (is_midr(block[word]))
				metadata->cpus[i].midr = block[word];
		}
	}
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
	if (count >= SIMPLEPERF_HEADER_WORDS && words[0] == 1)
		return read_simpleperf(words, count, metadata);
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
