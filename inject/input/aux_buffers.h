/* The AUX buffers of a recording, with the bytes that have arrived and wait to be decoded. */
#ifndef INJECT_INPUT_AUX_BUFFERS_H
#define INJECT_INPUT_AUX_BUFFERS_H

#include "base/queue.h"
#include "format/reader.h"
#include "inject/input/aux_info.h"
#include "inject/input/scratch.h"

/* What is left of one AUXTRACE record. */
struct chunk {
	uint64_t offset; /* among all bytes that have passed through the buffer */
	struct file_range bytes;
	uint64_t round; /* in which it arrived */
};

/*
 * In snapshot mode the SPE driver gives offsets in its ring buffer, which repeat on each lap. This
 * counts the laps, to turn them into offsets in a stream like those of every other driver.
 */
struct ring {
	uint64_t lap_start; /* in the stream */
	uint64_t head;	    /* in the ring */
	uint64_t highest;   /* of all heads */
};

/* Follows an AUX record with the OVERWRITE flag. Returns where its bytes end in the stream. */
uint64_t ring_advance(struct ring *ring, const struct aux_record *aux);

/* When a buffer's CPU or thread was traced. watermark.c keeps it. */
struct activity {
	/* From the prescan, if there was one. */
	uint64_t records_left;	 /* AUX records with trace */
	bool starts_unannounced; /* no ITRACE_START precedes the first of them */
	bool runs_past_records;	 /* one follows another with no ITRACE_START between */
	bool was_announced;	 /* since the last that the prescan saw */

	bool has_started, has_exited, is_listed;
	bool may_hold_trace;  /* that no AUX record has told of... */
	uint64_t from, until; /* ...of this time. `until` is 0 while nothing is known */
};

/* The AUX buffer of one CPU or thread. */
struct aux_buffer {
	enum trace_kind kind;
	bool per_thread;
	uint32_t owner; /* a thread or a CPU */
	QUEUE(struct chunk) chunks;
	uint64_t latest_end;		     /* of the last chunk */
	struct ring ring_read, ring_claimed; /* as far as the ingest and the AUX match have come */

	bool raw;	/* as its last AUX record said */
	uint64_t since; /* its next trace is no older than this */
	struct activity activity;
	struct backlog *backlog; /* see stream_order.c */
};

/* All zeros is an empty one. */
struct aux_buffers {
	struct table by_key;
	VEC(struct aux_buffer *) filled; /* those that got bytes */
	struct scratch scratch;
	bool overwritten; /* snapshots, which may overlap */
	bool has_aux_records[TRACE_KIND_COUNT];
};

void aux_buffers_free(struct aux_buffers *buffers);
struct aux_buffer *aux_buffers_get(struct aux_buffers *buffers, enum trace_kind kind,
				   bool per_thread, uint32_t owner) NEVER_NULL;

/* Takes the payload of the AUXTRACE record just read. Returns its buffer, or NULL. */
struct aux_buffer *aux_buffers_receive(struct aux_buffers *buffers, const struct aux_info *aux_info,
				       struct reader *reader, const struct record *record,
				       uint64_t round);

/* For each AUX record of an SPE snapshot, as it is read. */
void aux_buffers_follow_ring(struct aux_buffers *buffers, const struct origin *origin,
			     const struct aux_record *aux);

/* The buffer that an AUX record speaks of, or NULL while no bytes have shown how they are kept. */
struct aux_buffer *aux_buffers_match(struct aux_buffers *buffers, enum trace_kind kind,
				     const struct origin *origin);

/* Whether the bytes before `end` have come or been passed over, for an AUX record of `round`. */
bool aux_buffer_has_reached(const struct aux_buffer *buffer, uint64_t end, uint64_t round);

/* Whether a chunk is too old for an AUX record of this round: the offsets have started again. */
static inline bool chunk_is_stale(const struct chunk *chunk, uint64_t end, uint64_t round)
{
	return chunk->offset >= end && chunk->round + 2 < round;
}

#endif
