#include "inject/input/etm_metadata.h"

#include "base/alloc.h"

#define MAGIC_ETMV3 UINT64_C(0x3030303030303030)
#define MAGIC_ETMV4 UINT64_C(0x4040404040404040)
#define MAGIC_ETE UINT64_C(0x5050505050505050)

enum {
	HEADER_WORDS = 3,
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
	if (count < HEADER_WORDS)
		return "it is too short";
	metadata->pmu_type = (uint32_t)(words[1] >> 32);
	metadata->unit_count = (uint32_t)words[1];
	metadata->snapshot = words[2];
	if (!metadata->unit_count || metadata->unit_count > count)
		return "its number of CPUs does not fit";
	metadata->units = xcalloc(metadata->unit_count, sizeof(*metadata->units));
	at = words + HEADER_WORDS;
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
