/* Which kinds of AUX trace a recording has, and their metadata. */
#ifndef INJECT_INPUT_AUX_INFO_H
#define INJECT_INPUT_AUX_INFO_H

#include "format/record.h"
#include "inject/input/etm_metadata.h"
#include "inject/input/spe_metadata.h"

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
