/* The CoreSight formatter's 16-byte frames, in which a sink interleaves its trace sources. */
#ifndef DECODE_ETM_PACKET_FRAMES_H
#define DECODE_ETM_PACKET_FRAMES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	FRAME_SIZE = 16,
	TRACE_ID_COUNT = 128,
	/* Not IDs of the format: no ID has been seen yet; the sink lost data here. */
	TRACE_ID_UNKNOWN = TRACE_ID_COUNT,
	TRACE_ID_BARRIER,
};

static inline bool trace_id_is_source(unsigned id)
{
	return id > 0 && id < 0x70;
}

/* The data from `start` up to the next run's start came from `id`. */
struct frame_run {
	uint32_t start;
	uint8_t id;
};

struct deformatter {
	uint8_t id; /* set it to TRACE_ID_UNKNOWN at the start of a buffer */
	struct frame_run *runs;
	size_t run_count, run_capacity;
};

/*
 * Unpacks `count` frames into `data`, which has room for as many bytes, and may be `frames` itself.
 * Returns the data's size, and lists in `runs` whose it is.
 */
size_t frames_unpack(struct deformatter *deformatter, const uint8_t *frames, size_t count,
		     uint8_t *data);

void deformatter_free(struct deformatter *deformatter);

#endif
