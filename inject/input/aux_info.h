/* Which kinds of AUX trace a recording has, and their metadata. */
#ifndef INJECT_INPUT_AUX_INFO_H
#define INJECT_INPUT_AUX_INFO_H

#include "decode/etm/packet/config.h"
#include "format/record.h"

/* From the words of a cs_etm AUXTRACE_INFO record. */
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

struct spe_cpu {
	uint64_t cpu;
	uint64_t midr;
	uint64_t pmu_type;	    /* all ones if SPE does not cover this CPU */
	uint64_t filterable_events; /* 0 if unknown */
};

/* From the words of an arm_spe AUXTRACE_INFO record. */
struct spe_metadata {
	uint32_t pmu_type;
	size_t cpu_count;     /* 0 in version 1 */
	struct spe_cpu *cpus; /* the caller frees it, also after a failure */
	bool shows_vhe; /* not from the words: the first pass over a file has found such a record */
};

/* Returns NULL, or what is wrong with the words. */
const char *spe_metadata_parse(const uint64_t *words, size_t count, struct spe_metadata *metadata);

enum trace_kind {
	TRACE_ETM,
	TRACE_SPE,
	TRACE_KIND_COUNT
};

/* All zeros: none. */
struct aux_info {
	bool has[TRACE_KIND_COUNT];
	struct etm_metadata etm;
	struct spe_metadata spe;
	bool settled; /* a new kind would come too late */
};

void aux_info_free(struct aux_info *aux_info);

/* From an AUXTRACE_INFO record. Fails for trace that is not Arm's. */
MUST_CHECK int aux_info_add(struct aux_info *aux_info, const struct record *record);

static inline bool aux_info_has_trace(const struct aux_info *aux_info)
{
	return aux_info->has[TRACE_ETM] || aux_info->has[TRACE_SPE];
}

bool aux_info_names_event(const struct aux_info *aux_info, enum trace_kind kind,
			  const struct event *event);

/* The kind of trace that this event's AUX records speak of. */
enum trace_kind aux_info_kind_of(const struct aux_info *aux_info, const struct event *event);

#endif
