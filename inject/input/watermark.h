/*
 * How old anything can be that has not yet left the record queue. Records are nearly in order, but
 * trace is older than the AUX record that brings it, by any amount.
 */
#ifndef INJECT_INPUT_WATERMARK_H
#define INJECT_INPUT_WATERMARK_H

#include "inject/input/entry.h"
#include "inject/input/prescan.h"

struct watermark;

/* `follows_buffers`: samples have the trace's time, not that of their AUX record. */
struct watermark *watermark_new(struct ingest *ingest, const struct prescan *prescan,
				bool follows_buffers) NEVER_NULL;
void watermark_free(struct watermark *watermark);

/* For each entry as it leaves the record queue. A FINISHED_ROUND gets the records' watermark. */
void watermark_pass(struct watermark *watermark, struct entry *entry);

/* For each AUX record with trace, once that has been taken. */
void watermark_take_trace(struct watermark *watermark, struct aux_buffer *buffer, uint64_t time);

/* The highest time of any record that has passed. */
uint64_t watermark_latest(const struct watermark *watermark);

/* No trace that is still to come is older. It looks at every buffer, so ask once in a round. */
uint64_t watermark_of_trace(struct watermark *watermark);

#endif
