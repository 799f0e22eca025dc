#include "inject/input/aux_info.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "format/limits.h"

#define MAGIC_ETMV3 UINT64_C(0x3030303030303030)
#define MAGIC_ETMV4 UINT64_C(0x4040404040404040)
#define MAGIC_ETE UINT64_C(0x5050505050505050)

enum {
	ETM_HEADER_WORDS = 3,
	ETMV3_WORDS = 4,
	ETMV4_WORDS = 7,
	ETE_WORDS = 8
};

static size_t required_words(uint64_t magic)
{
	if (magic == MAGIC_ETMV3)
		return ETMV3_WORDS;
	if (magic == MAGIC_ETMV4)
		return ETMV4_WORDS;
	return magic == MAGIC_ETE ? ETE_WORDS : 0;
}

static void read_registers(uint64_t magic, const uint64_t *words, size_t count,
			   struct etm_config *config)
{
	size_t timestamp_source = required_words(magic);

	config->configr = (uint32_t)words[0];
	config->trace_id = words[1] & 0x7f;
	config->idr0 = (uint32_t)words[2];
	config->idr1 = (uint32_t)words[3];
	if (magic == MAGIC_ETMV3) {
		config->protocol = (config->idr1 >> 8 & 15) == 3 ? PROTOCOL_PTM : PROTOCOL_ETMV3;
	} else {
		config->protocol = magic == MAGIC_ETE ? PROTOCOL_ETE : PROTOCOL_ETMV4;
		config->idr2 = (uint32_t)words[4];
		config->idr8 = (uint32_t)words[5];
		config->devarch = magic == MAGIC_ETE ? (uint32_t)words[7] : 0;
		config->virtual_timestamps =
			count > timestamp_source && words[timestamp_source] == 1;
	}
	etm_config_derive(config);
}

/* A block is a magic, the CPU, from version 1 a count, and registers. New ones come last. */
static const char *read_block(const uint64_t **at, const uint64_t *end, uint64_t version,
			      struct etm_config *config)
{
	const uint64_t *block = *at;
	size_t left = (size_t)(end - block), lead = version ? 3 : 2;
	uint64_t count;

	if (left < lead)
		return "it ends before its last CPU";
	if (!required_words(block[0]))
		return "a CPU has a kind of trace unit that is not known";
	count = version ? block[2] : required_words(block[0]);
	if (count < required_words(block[0]) || count > left - lead)
		return "a CPU's register count does not fit";
	config->cpu = block[1] > UINT32_MAX ? UINT32_MAX : (uint32_t)block[1];
	read_registers(block[0], block + lead, count, config);
	*at = block + lead + count;
	while (!version && *at < end && !required_words(**at))
		++*at;
	return NULL;
}

const char *etm_metadata_parse(const uint64_t *words, size_t count, struct etm_metadata *metadata)
{
	const uint64_t *at, *end;
	const char *problem = NULL;

	*metadata = (struct etm_metadata){ 0 };
	if (count < ETM_HEADER_WORDS)
		return "it is too short";
	metadata->pmu_type = (uint32_t)(words[1] >> 32);
	metadata->unit_count = (uint32_t)words[1];
	metadata->snapshot = words[2];
	if (!metadata->unit_count || metadata->unit_count > count)
		return "its number of CPUs does not fit";
	metadata->units = xcalloc(metadata->unit_count, sizeof(*metadata->units));
	at = words + ETM_HEADER_WORDS;
	end = words + count;
	for (size_t i = 0; !problem && i < metadata->unit_count; i++)
		problem = read_block(&at, end, words[0], &metadata->units[i]);
	return problem;
}

bool etm_hardware_id_parse(uint64_t word, struct etm_hardware_id *id)
{
	id->trace_id = word & 0x7f;
	id->has_sink = word >> 56 & 15;
	id->sink = (uint32_t)(word >> 8);
	return word >> 60 == 0;
}

#define MAGIC_SPE_CPU UINT64_C(0x1010101010101010)

enum {
	VERSION_1_WORDS = 2,
	SPE_HEADER_WORDS = 4,
	CPU_LEAD_WORDS = 3,
	SIMPLEPERF_HEADER_WORDS = 3,
};

static const char *read_cpu(const uint64_t *words, size_t count, size_t *at, struct spe_cpu *cpu)
{
	const uint64_t *block = words + *at;
	size_t left = count - *at;

	if (left < CPU_LEAD_WORDS || block[2] > left - CPU_LEAD_WORDS)
		return "it ends before its last CPU";
	if (block[0] != MAGIC_SPE_CPU)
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
	if (count < SPE_HEADER_WORDS)
		return "it is too short";
	if (words[0] != 2)
		return "its version is neither 1 nor 2";
	if (words[1] < SPE_HEADER_WORDS || words[1] > count || words[3] > count)
		return "its sizes do not fit";
	metadata->pmu_type = (uint32_t)words[2];
	metadata->cpu_count = words[3];
	metadata->cpus = xcalloc(metadata->cpu_count + 1, sizeof(*metadata->cpus));
	at = words[1];
	for (size_t i = 0; !problem && i < metadata->cpu_count; i++)
		problem = read_cpu(words, count, &at, &metadata->cpus[i]);
	return problem;
}

enum {
	INFO_CS_ETM = 3,
	INFO_ARM_SPE = 4
};

void aux_info_free(struct aux_info *aux_info)
{
	free(aux_info->etm.units);
	free(aux_info->spe.cpus);
}

static int refuse(const struct record *record, uint32_t type)
{
	static const char *const names[] = {
		[1] = "Intel PT",      [2] = "Intel BTS",	[5] = "s390 CPU-measurement",
		[6] = "HiSilicon PTT", [7] = "PowerPC VPA DTL",
	};
	const char *name = type < ARRAY_SIZE(names) && names[type] ? names[type] : "unknown";

	return fail_at(record->file, record->offset,
		       "this is %s trace (AUX type %" PRIu32 "); traceinject decodes only Arm "
		       "CoreSight and SPE, so use perf inject",
		       name, type);
}

static int read_etm(struct aux_info *aux_info, const struct record *record, const uint64_t *words,
		    size_t count)
{
	const char *problem = etm_metadata_parse(words, count, &aux_info->etm);

	if (problem)
		return fail_at(record->file, record->offset, "bad CoreSight metadata: %s", problem);
	for (size_t i = 0; i < aux_info->etm.unit_count; i++) {
		if (aux_info->etm.units[i].cpu >= LIMIT_CPUS)
			return fail_at(record->file, record->offset,
				       "CPU %" PRIu32 " is beyond the limit of %d CPUs",
				       aux_info->etm.units[i].cpu, LIMIT_CPUS);
	}
	return 0;
}

static int read_spe(struct aux_info *aux_info, const struct record *record, const uint64_t *words,
		    size_t count)
{
	const char *problem = spe_metadata_parse(words, count, &aux_info->spe);

	return problem ? fail_at(record->file, record->offset, "bad SPE metadata: %s", problem) : 0;
}

int aux_info_add(struct aux_info *aux_info, const struct record *record)
{
	struct cursor body = record_body(record);
	uint32_t type = take32(&body);
	enum trace_kind kind = type == INFO_CS_ETM ? TRACE_ETM : TRACE_SPE;
	size_t count = 0;
	uint64_t *words;
	int result;

	take32(&body); /* reserved */
	if (record_check(record, &body))
		return -1;
	if (type != INFO_CS_ETM && type != INFO_ARM_SPE)
		return refuse(record, type);
	if (aux_info->has[kind])
		return 0; /* perf, too, goes by the first */
	if (aux_info->settled)
		return fail_at(
			record->file, record->offset,
			"the trace's metadata (AUXTRACE_INFO) comes after the first sample or trace");
	words = xzalloc(body.left + 8);
	while (body.left >= 8)
		words[count++] = take64(&body);
	result = (kind == TRACE_ETM ? read_etm : read_spe)(aux_info, record, words, count);
	aux_info->has[kind] = !result;
	free(words);
	return result;
}

static bool is_named(const struct event *event, const char *prefix)
{
	return event->name && strncmp(event->name, prefix, strlen(prefix)) == 0;
}

bool aux_info_names_event(const struct aux_info *aux_info, enum trace_kind kind,
			  const struct event *event)
{
	if (!aux_info->has[kind] || event->type <= EVENT_TYPE_TRACEPOINT)
		return false;
	if (kind == TRACE_ETM)
		return event->type == aux_info->etm.pmu_type || is_named(event, "cs_etm") ||
		       is_named(event, "cs-etm");
	/* With two kinds of core there are two PMUs, of which version 1 lists one. */
	for (size_t i = 0; i < aux_info->spe.cpu_count; i++) {
		if (event->type == aux_info->spe.cpus[i].pmu_type)
			return true;
	}
	return event->type == aux_info->spe.pmu_type || is_named(event, "arm_spe");
}

enum trace_kind aux_info_kind_of(const struct aux_info *aux_info, const struct event *event)
{
	return !aux_info->has[TRACE_ETM] || aux_info_names_event(aux_info, TRACE_SPE, event)
		       ? TRACE_SPE
		       : TRACE_ETM;
}
