/* How a CPU's trace unit was set up. */
#ifndef DECODE_ETM_PACKET_CONFIG_H
#define DECODE_ETM_PACKET_CONFIG_H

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
	bool timestamps, virtual_timestamps, timestamp_markers;
	bool cycle_counts;
	bool counts_carry_commits;
	bool return_stack;
	bool waits_are_waypoints;
	bool thread_in_context_id;
	bool thread_in_vmid; /* which means that the kernel runs at EL2 (VHE) */
	bool needs_opencsd;
};

/* Fills in the meaning from the protocol and the registers. */
void etm_config_derive(struct etm_config *config);

static inline bool etm_has_v4_packets(const struct etm_config *config)
{
	return config->protocol >= PROTOCOL_ETMV4;
}

#endif
