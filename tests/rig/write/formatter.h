/*
 * The CoreSight formatter, which interleaves the bytes of several trace sources in 16-byte
 * frames. A zeroed formatter is ready for use.
 */
#ifndef TESTS_RIG_WRITE_FORMATTER_H
#define TESTS_RIG_WRITE_FORMATTER_H

#include "tests/rig/util.h"

struct formatter {
	struct blob frames; /* the complete ones; the caller frees it */
	uint8_t frame[16];
	unsigned used;
	uint8_t id;
	unsigned frames_since_id;
};

/* Calls for different IDs may alternate at any byte. */
void formatter_put(struct formatter *formatter, uint8_t id, const void *data, size_t size);
/* Completes the last frame with the null ID, as a sink does when it stops. */
void formatter_pad(struct formatter *formatter);
/* Pads, then adds the frame of sync words with which the kernel marks lost trace. */
void formatter_barrier(struct formatter *formatter);

#endif
