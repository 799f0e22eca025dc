/* How old anything can be that has not yet left the record queue. */
#ifndef INJECT_INPUT_WATERMARK_H
#define INJECT_INPUT_WATERMARK_H

#include "inject/input/aux_buffers.h"
#include "inject/input/prescan.h"

struct watermark {
	const struct prescan *prescan;
	const struct aux_buffers *buffers;
	bool has_trace;
	bool follows_buffers; /* samples have the trace's time, not their AUX record's */
	size_t cpu_count;

	uint64_t latest, latest_by_round[2]; /* now; at the last round and the one before */
	bool starts_are_announced;
	/* As for prescan.buffer_counts. */
	VEC(struct aux_buffer *) running[2];
	size_t started[2];
};

void watermark_free(struct watermark *watermark);

static inline void watermark_pass(struct watermark *watermark, uint64_t time)
{
	watermark->latest = max64(watermark->latest, time);
}

/* The buffer may have trace from now on. */
void watermark_start(struct watermark *watermark, struct aux_buffer *buffer);

/* At a FINISHED_ROUND: returns a time that nothing later comes before. */
uint64_t watermark_end_round(struct watermark *watermark);

#endif
