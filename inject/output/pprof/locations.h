/* The part of a profile that says where code is: its mappings, locations and functions. */
#ifndef INJECT_OUTPUT_PPROF_LOCATIONS_H
#define INJECT_OUTPUT_PPROF_LOCATIONS_H

#include "inject/output/pprof/samples.h"
#include "inject/output/pprof/stream.h"

/* The builds have their weights. Returns the ID of each of the samples' addresses, to be freed. */
uint32_t *pprof_put_locations(struct pprof_stream *stream, const struct samples *samples,
			      struct builds *builds) NEVER_NULL;

#endif
