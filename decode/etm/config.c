#include "decode/etm/config.h"

#include "decode/memory.h"

#define MAGIC_ETMV3 UINT64_C(0x3030303030303030)
#define MAGIC_ETMV4 UINT64_C(0x4040404040404040)
#define MAGIC_ETE UINT64_C(0x5050505050505050)

enum {
	NEWEST_VERSION = 2,
	HEADER_WORDS = 3,
	ETMV3_WORDS = 4,
	ETMV4_WORDS = 7,
	ETE_WORDS = 8
};

static uint32_t bits(uint32_t value, unsigned low, unsigned width)
{
	return value >> low & ((1U << width) - 1);
}

static void derive_v3(struct etm_config *config)
{
	config->cycle_counts = bits(config->configr, 12, 1);
	config->thread_in_context_id = bits(config->configr, 14, 2);
	config->timestamps = bits(config->configr, 28, 1);
	config->needs_opencsd = true;
}

static void derive_v4(struct etm_config *config)
{
	uint32_t configr = config->configr, vmid_bytes = bits(config->idr2, 10, 5);
	bool traces_more_than_branches = bits(configr, 1, 2) || bits(configr, 8, 3);
	bool q_elements = bits(configr, 13, 2), speculation = config->idr8;

	if (config->protocol == PROTOCOL_ETE)
		config->version =
			(uint8_t)(bits(config->devarch, 12, 4) << 4 | bits(config->devarch, 16, 4));
	else
		config->version = (uint8_t)bits(config->idr1, 4, 8);
	config->context_id_bytes = bits(config->idr2, 5, 5) == 4 ? 4 : 0;
	config->vmid_bytes =
		vmid_bytes == 1 || vmid_bytes == 2 || vmid_bytes == 4 ? (uint8_t)vmid_bytes : 0;
	config->cycle_count_bits = (uint8_t)(12 + bits(config->idr2, 25, 4));
	config->counts_carry_commits = !(bits(config->idr0, 29, 1) && bits(config->idr0, 7, 1));
	config->waits_are_waypoints = bits(config->idr2, 31, 1) && config->version >= 0x43;
	config->cycle_counts = bits(configr, 4, 1);
	config->timestamps = bits(configr, 11, 1);
	config->return_stack = bits(configr, 12, 1);
	config->thread_in_vmid = bits(configr, 7, 1) || bits(configr, 15, 1);
	config->thread_in_context_id = bits(configr, 6, 1) && !config->thread_in_vmid;
	config->needs_opencsd = traces_more_than_branches || q_elements || speculation;
}

void etm_config_derive(struct etm_config *config)
{
	if (etm_has_v4_packets(config))
		derive_v4(config);
	else
		derive_v3(config);
}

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
		config->protocol = bits(config->idr1, 8, 4) == 3 ? PROTOCOL_PTM : PROTOCOL_ETMV3;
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

/* A block is a magic, the CPU, from version 1 a count, and that many registers. */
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
	return NULL;
}

const char *etm_metadata_parse(const uint64_t *words, size_t count, struct etm_metadata *metadata)
{
	const uint64_t *at, *end;
	const char *problem = NULL;

	*metadata = (struct etm_metadata){ 0 };
	if (count < HEADER_WORDS)
		return "it is too short";
	if (words[0] > NEWEST_VERSION)
		return "its version is above 2";
	metadata->pmu_type = (uint32_t)(words[1] >> 32);
	metadata->unit_count = (uint32_t)words[1];
	metadata->snapshot = words[2];
	if (!metadata->unit_count || metadata->unit_count > count)
		return "its number of CPUs does not fit";
	metadata->units = decode_zeros(metadata->unit_count, sizeof(*metadata->units));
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
