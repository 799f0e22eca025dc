/* The words of a cs_etm AUXTRACE_INFO record, and of an AUX_OUTPUT_HW_ID record. */
#ifndef INJECT_INPUT_ETM_METADATA_H
#define INJECT_INPUT_ETM_METADATA_H

#include "decode/etm/packet/config.h"

struct etm_metadata {
	uint32_t pmu_type;
	bool snapshot;
	size_t unit_count;
	struct etm_config *units; /* the caller frees it, also after a failure */
};

/* Returns NULL, or what is wrong with the words. */
const char *etm_metadata_parse(const uint64_t *words, size_t count, struct etm_metadata *metadata);

/* The payload of an AUX_OUTPUT_HW_ID record. */
struct etm_hardware_id {
	uint8_t trace_id;
	bool has_sink; /* without one, the ID is unique on the whole machine */
	uint32_t sink;
};

/* False for a version that we do not know. */
bool etm_hardware_id_parse(uint64_t word, struct etm_hardware_id *id);

#endif
