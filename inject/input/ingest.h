/*
 * Reads the records. It tells the sideband what each one says, keeps trace bytes by AUX buffer,
 * and lines up the rest in the record queue.
 */
#ifndef INJECT_INPUT_INGEST_H
#define INJECT_INPUT_INGEST_H

#include "inject/input/aux_buffers.h"
#include "inject/input/entry.h"
#include "inject/input/trace_ids.h"
#include "inject/sideband/sideband.h"

struct ingest {
	struct reader *reader;
	struct sideband *sideband;
	struct aux_info aux_info;
	struct trace_ids trace_ids;
	struct aux_buffers buffers;
	struct spill_queue records; /* entries, which wait for the AUX match */
	struct scratch scratch;
	struct untimed_order *untimed_order;
	struct time_conv clock;

	bool skips_sideband; /* nothing will ask it */
	bool timed;	     /* the records have times */
	bool at_end;
	uint64_t sequence, rounds;
	uint64_t now; /* the latest time of any record */
};

/* Reads up to the first sample or trace, by when a recording has described itself. */
MUST_CHECK int ingest_open(struct ingest *ingest, struct reader *reader, struct sideband *sideband);
void ingest_close(struct ingest *ingest);

/* Reads one record, or sets `at_end`. */
MUST_CHECK int ingest_read(struct ingest *ingest);

/* Gives 1 and the record queue's oldest entry, which lasts until the next peek; 0; or -1. */
MUST_CHECK int ingest_peek(struct ingest *ingest, struct entry *entry);

/* Removes the entry that was peeked at. */
static inline void ingest_pop(struct ingest *ingest, const struct entry *entry)
{
	ingest->records.taken += entry_size(entry);
}

/* Sees all that has been read. */
static inline uint64_t ingest_horizon(const struct ingest *ingest)
{
	return ingest->sequence + 1;
}

#endif
