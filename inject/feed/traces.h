/* Which kinds of AUX trace a recording has, and their metadata. */
#ifndef INJECT_FEED_TRACES_H
#define INJECT_FEED_TRACES_H

#include "format/record.h"
#include "inject/feed/etm_metadata.h"
#include "inject/feed/spe_metadata.h"

enum trace_kind {
	TRACE_ETM,
	TRACE_SPE,
	TRACE_KIND_COUNT
};

/* All zeros: none. */
struct traces {
	bool has[TRACE_KIND_COUNT];
	struct etm_metadata etm;
	struct spe_metadata spe;
	bool settled; /* a new kind would come too late */
};

void traces_free(struct traces *traces);

/* From an AUXTRACE_INFO record. Fails for trace that is not Arm's. */
MUST_CHECK int traces_add(struct traces *traces, const struct record *record);

static inline bool traces_exist(const struct traces *traces)
{
	return traces->has[TRACE_ETM] || traces->has[TRACE_SPE];
}

bool traces_come_from(const struct traces *traces, enum trace_kind kind, const struct event *event);

/* The kind of trace that this event's AUX records speak of. */
enum trace_kind traces_kind_of(const struct traces *traces, const struct event *event);

#endif
