/*
 * Formatted trace, read and unpacked in blocks. Which sources it holds shows only then, so that
 * cannot be left to the task that decodes it. Instead earlier tasks unpack the blocks to come as
 * they are loaded, outside the input's lock.
 */
#ifndef INJECT_INPUT_FRAME_BLOCKS_H
#define INJECT_INPUT_FRAME_BLOCKS_H

#include "decode/etm/packet/frames.h"
#include "inject/input/fragment_data.h"

enum {
	FRAME_BLOCK_SIZE = 128 << 10,
	/* In place of a trace ID: whichever the block before ended with. */
	TRACE_ID_CARRIED = TRACE_ID_BARRIER + 1,
};

/* Counted references keep it. Once it is unpacked it does not change. */
struct frame_block;

/* Some of a block's data. */
struct slice {
	struct frame_block *block;
	const uint8_t *bytes;
	size_t size;
	unsigned trace_id;
};

/* These three are for any thread. Unpacking is done once, by the first that asks. */
MUST_CHECK int frame_block_unpack(struct frame_block *block);
void frame_block_hold(struct frame_block *block);
void frame_block_release(struct frame_block *block);

/* Of an unpacked block. Between barriers, the sources come in the order of their first bytes. */
size_t frame_block_slices(const struct frame_block *block, const struct slice **slices);
unsigned frame_block_last_id(const struct frame_block *block);

/* The blocks to come. All zeros is an empty one. */
struct frame_blocks {
	QUEUE(struct trace_bytes) expected; /* borrowed, and not yet in blocks */
	QUEUE(struct frame_block *) offered;
	uint64_t size, offered_size; /* of both; of the second */
};

void frame_blocks_free(struct frame_blocks *blocks);

/* Promises that these frames will be taken, in blocks of FRAME_BLOCK_SIZE, after those before. */
void frame_blocks_expect(struct frame_blocks *blocks, const struct trace_bytes *frames);

/* Whether too few are expected to keep the threads ahead. */
bool frame_blocks_run_short(const struct frame_blocks *blocks);

/* A block to unpack ahead of time and release, or NULL. */
struct frame_block *frame_blocks_offer(struct frame_blocks *blocks);

/* The block of the first `size` bytes, to be released. */
struct frame_block *frame_blocks_take(struct frame_blocks *blocks, const struct trace_bytes *frames,
				      size_t size) NEVER_NULL;

#endif
