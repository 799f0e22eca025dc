/* The AUX buffers of a recording, with the bytes that have arrived and wait to be decoded. */
#ifndef INJECT_FEED_STREAMS_H
#define INJECT_FEED_STREAMS_H

#include "format/reader.h"
#include "inject/feed/queue.h"
#include "inject/feed/ring.h"
#include "inject/feed/spill.h"
#include "inject/feed/traces.h"

/* What is left of one AUXTRACE record. */
struct chunk {
	uint64_t offset; /* in the stream */
	struct stored bytes;
	uint64_t round; /* in which it arrived */
};

struct stream {
	enum trace_kind kind;
	bool per_thread;
	uint32_t owner; /* a thread or a CPU */
	QUEUE(struct chunk) chunks;
	uint64_t latest_end;		     /* of the last chunk */
	struct ring ring_read, ring_claimed; /* as far as the intake and the assembler have come */

	bool raw;	       /* as its last AUX record said */
	uint64_t since;	       /* its next trace is no older than this */
	uint64_t records_left; /* AUX records with trace, where the input was surveyed */
	bool started;
	struct backlog *backlog; /* see scheduler.c */
};

/* All zeros is an empty one. */
struct streams {
	struct table by_key;
	VEC(struct stream *) fed; /* those that got bytes */
	struct spill spill;
	bool overwritten; /* snapshots, which may overlap */
	bool has_aux_records[TRACE_KIND_COUNT];
};

void streams_free(struct streams *streams);
struct stream *streams_get(struct streams *streams, enum trace_kind kind, bool per_thread,
			   uint32_t owner) NEVER_NULL;

/* Takes the payload of the AUXTRACE record just read. Returns its stream, or NULL. */
struct stream *streams_receive(struct streams *streams, const struct traces *traces,
			       struct reader *reader, const struct record *record, uint64_t round);

/* For each AUX record of an SPE snapshot, as it is read. */
void streams_follow_ring(struct streams *streams, const struct origin *origin,
			 const struct aux_record *aux);

/* The stream that an AUX record speaks of, or NULL while no bytes have shown how they are kept. */
struct stream *streams_match(struct streams *streams, enum trace_kind kind,
			     const struct origin *origin);

/* Whether the bytes before `end` have come, or been passed over, for an AUX record of this round.
 */
bool stream_has_reached(const struct stream *stream, uint64_t end, uint64_t round);

/* Whether a chunk is too old for an AUX record of this round: the offsets have started again. */
static inline bool chunk_is_stale(const struct chunk *chunk, uint64_t end, uint64_t round)
{
	return chunk->offset >= end && chunk->round + 2 < round;
}

#endif
