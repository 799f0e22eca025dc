/* What became of the bytes of ETM trace. */
#ifndef DECODE_ETM_FLOW_COUNTS_H
#define DECODE_ETM_FLOW_COUNTS_H

#include <stdint.h>

/* The loops of the native decoder. */
enum etm_loop {
	LOOP_GENERAL,
	LOOP_LANES,
	LOOP_RETURN_STACK,
	LOOP_COUNT
};

struct etm_counts {
	uint64_t unsynced_bytes;
	uint64_t opencsd_bytes;
	uint64_t inferred_sites; /* how often the trace showed how a site was patched */
	uint64_t loop_bytes[LOOP_COUNT];
	uint64_t lexed_bytes; /* more than the fast loops took, if they often stopped early */
};

static inline void etm_counts_add(struct etm_counts *sum, const struct etm_counts *more)
{
	sum->unsynced_bytes += more->unsynced_bytes;
	sum->opencsd_bytes += more->opencsd_bytes;
	sum->inferred_sites += more->inferred_sites;
	for (unsigned loop = 0; loop < LOOP_COUNT; loop++)
		sum->loop_bytes[loop] += more->loop_bytes[loop];
	sum->lexed_bytes += more->lexed_bytes;
}

#endif
