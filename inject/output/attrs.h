/*
 * The events of the output. perf must find each record's ID at one position, so the events that we
 * add fit in with the recording's, and where they cannot, every event gains an identifier.
 * Some readers take the first event for the profile, so that is one with samples.
 */
#ifndef INJECT_OUTPUT_ATTRS_H
#define INJECT_OUTPUT_ATTRS_H

#include "inject/input/aux_info.h"
#include "inject/plan.h"

struct attrs {
	const struct plan *plan;
	const struct aux_info *aux_info;
	uint64_t added_fields;			/* to each of the recording's events */
	uint64_t next_id;			/* for an event that has none */
	VEC(const struct event *) counterparts; /* by the index of the recording's event */
	const struct event *events[SAMPLE_KIND_COUNT];
	const struct event
		*leader; /* the product that comes before the recording's events, or NULL */
};

/* Adds the events to `output`, which owns them. */
void attrs_make(struct attrs *attrs, const struct plan *plan, const struct aux_info *aux_info,
		const struct header *input, struct header *output);
void attrs_free(struct attrs *attrs);

/* The output's version of the recording's next event, for the caller to add. */
struct event *attrs_adopt(struct attrs *attrs, const struct event *event) NEVER_NULL;

const char *sample_kind_name(enum sample_kind kind);

#endif
