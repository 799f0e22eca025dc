/* What a run counts. docs/summary.md explains each number. */
#ifndef INJECT_STATS_H
#define INJECT_STATS_H

#include <stdbool.h>
#include <stdint.h>

#include "base/bytes.h"
#include "decode/etm/flow/counts.h"
#include "decode/gap.h"
#include "inject/time_span.h"

struct stats {
	/* Counted while reading. */
	bool input_was_cut;
	uint64_t trace_bytes, fragments;
	uint64_t late_fragments; /* that came after a merge had passed their time */
	uint64_t unwanted_bytes; /* outside the window of --time, and so not decoded */
	uint64_t lost_bytes, unknown_source_bytes;
	uint64_t unclaimed_bytes;		  /* decoded, though no CPU has their trace ID */
	uint64_t spe_aux_records, spe_collisions; /* how many of those report one */

	/* Each is counted either while stitching or while committing. */
	struct etm_counts etm;
	uint64_t source_bytes;			/* that reached a decoder, which frames do not */
	uint64_t passed_over[LOSS_CAUSE_COUNT]; /* of those */
	uint64_t chains, cut_chains; /* in the output, and how many of those lack known frames */
	uint64_t added_fields;	     /* that L and G gave to some sample */
	uint64_t instructions, spe_records;
	bool counted_without_time; /* a period in time took instructions for a nanosecond each */
	uint64_t gaps[GAP_REASON_COUNT];
	uint64_t ambiguous_mappings;
	uint64_t ambiguous_threads; /* a CPU's trace in one AUX record counts once */
	uint64_t foreign_contexts, unknown_contexts; /* SPE fragments that have such */
	uint64_t dropped_records;
	bool used_trace_time;
	bool has_early_trace;  /* before the window of --time, which was only counted */
	struct time_span span; /* for a pipe, which has no prescan */
	struct {
		uint64_t samples, entries;
		uint64_t types_mended, reserved_cleared, entries_removed, runs_refuted;
	} brbe;

	/* The work that only one thread can do at a time, and all work. These two vary. */
	double serial_seconds, busy_seconds;
};

/* The gaps other than pauses. */
static inline uint64_t stats_losses(const struct stats *stats)
{
	uint64_t sum = 0;

	for (unsigned reason = GAP_TRACE_ON + 1; reason < GAP_REASON_COUNT; reason++)
		sum += stats->gaps[reason];
	return sum;
}

/* The share of the trace's bytes that was lost. */
struct losses {
	uint64_t by_cause[LOSS_CAUSE_COUNT];
	uint64_t bytes;
	uint64_t whole; /* all of the trace, lost or not, without the frames around it */
};

/* AUX records can announce any size. */
static inline uint64_t add_capped(uint64_t a, uint64_t b)
{
	return a + min64(b, UINT64_MAX - a);
}

struct losses losses_of(const struct stats *stats);

#endif
