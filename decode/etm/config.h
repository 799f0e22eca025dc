/* How each CPU's trace unit was set up, from the words of a cs_etm AUXTRACE_INFO record. */
#ifndef DECODE_ETM_CONFIG_H
#define DECODE_ETM_CONFIG_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum etm_protocol {
	PROTOCOL_ETMV3,
	PROTOCOL_PTM,
	PROTOCOL_ETMV4,
	PROTOCOL_ETE
};

struct etm_config {
	enum etm_protocol protocol;
	uint32_t cpu;
	uint8_t trace_id;

	/* The registers. ETMv3 and PTM have ETMCR, ETMCCER and ETMIDR in the first three. */
	uint32_t configr, idr0, idr1, idr2, idr8, devarch;

	/* What they mean. */
	uint8_t version; /* major and minor, a hex digit each */
	uint8_t context_id_bytes, vmid_bytes;
	uint8_t cycle_count_bits;
	bool timestamps, virtual_timestamps;
	bool cycle_counts;
	bool counts_carry_commits;
	bool return_stack;
	bool waits_are_waypoints;
	bool thread_in_context_id;
	bool thread_in_vmid; /* which means that the kernel runs at EL2 (VHE) */
	bool needs_opencsd;
};

struct etm_metadata {
	uint32_t pmu_type;
	bool snapshot;
	size_t unit_count;
	struct etm_config *units; /* the caller frees it, also after a failure */
};

/* Returns NULL, or what is wrong with the words. */
const char *etm_metadata_parse(const uint64_t *words, size_t count, struct etm_metadata *metadata);

/* Fills in the meaning from the protocol and the registers. */
void etm_config_derive(struct etm_config *config);

static inline bool etm_has_v4_packets(const struct etm_config *config)
{
	return config->protocol >= PROTOCOL_ETMV4;
}

/* The payload of an AUX_OUTPUT_HW_ID record. */
struct etm_hardware_id {
	uint8_t trace_id;
	bool has_sink; /* without one, the ID is unique on the whole machine */
	uint32_t sink;
};

/* False for a version that we do not know. */
bool etm_hardware_id_parse(uint64_t word, struct etm_hardware_id *id);

#endif
