#include "decode/etm/packet/config.h"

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
	config->timestamp_markers = config->version >= 0x46;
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
