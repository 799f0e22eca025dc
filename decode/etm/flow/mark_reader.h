/*
 * Writes out a flow's lazy marks, in order with its other marks. Dense trace has a timestamp for
 * every few instructions, and a sample needs only those around it, so a reader can skip the rest.
 */
#ifndef DECODE_ETM_FLOW_MARK_READER_H
#define DECODE_ETM_FLOW_MARK_READER_H

#include "decode/etm/flow/flow.h"

/* What a sample needs of the marks before it. */
struct mark_needs {
	bool timestamps, cycles;
	bool counts_time; /* what passes between two instructions counts for the second */
	size_t branches;  /* the regions and cycle counts of so many taken ones; SIZE_MAX: all */
};

struct mark_reader {
	const struct flow *source;
	struct mark_needs needs;
	struct flow flow; /* the source as far as it has been read, with no lazy marks */

	size_t mark, gap, change, chunk; /* the next of each in the source */
	size_t milestone;		 /* none before it lies ahead */
	struct milestone found;		 /* the last place that was searched for */
	struct region_change region;
	size_t first_timestamp;	    /* the edge before which they are left out */
	struct timing_chunk timing; /* what is left of the one before `chunk`; not spread */
};

/* The source must outlive it, and so must the source's trace. */
void mark_reader_open(struct mark_reader *reader, const struct flow *source,
		      struct mark_needs needs);
void mark_reader_close(struct mark_reader *reader);

bool mark_reader_is_done(const struct mark_reader *reader);

/* These give an edge from the reader's on, and at most the source's end. */
size_t mark_reader_find_instruction(struct mark_reader *reader, uint64_t count);
size_t mark_reader_find_gap(struct mark_reader *reader);

/* The edge at which the flow first comes to a site that `is_other`, or else `limit`. */
size_t mark_reader_find_site(const struct mark_reader *reader, size_t limit,
			     bool (*is_other)(const void *context, const void *site),
			     const void *context);

/* An edge that ends no later than the timestamp before the first that `is_late`. */
size_t mark_reader_find_time(const struct mark_reader *reader,
			     bool (*is_late)(const void *context, uint64_t timestamp),
			     const void *context);

/* Leaves out marks that matter to no sample from `edge` on. No gap may lie before that. */
void mark_reader_skip(struct mark_reader *reader, size_t edge);

/* Reads past `edge`, and on to the timestamp, or else cycle count, that dates it. */
void mark_reader_read(struct mark_reader *reader, size_t edge);

/* Makes all of the flow's lazy marks real. It needs the trace no more. */
void flow_write_lazy_marks(struct flow *flow);

struct timestamp {
	uint64_t instructions; /* that ran before it */
	uint64_t time;
};

struct timestamps {
	VEC(struct timestamp) list;
};

/*
 * Lists all of a flow's, lazy or not, in ticks. That is far quicker than making them marks.
 * `totals` has the number of instructions before each edge, and before the end.
 */
void flow_list_timestamps(const struct flow *flow, const uint32_t *totals,
			  struct timestamps *timestamps);

#endif
