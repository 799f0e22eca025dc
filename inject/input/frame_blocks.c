#include "inject/input/frame_blocks.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
	/* Unpacking is about a tenth of the work, so this is enough for some 64 threads. */
	AHEAD_BYTES = 8 * FRAME_BLOCK_SIZE,
	AHEAD_COUNT = 128,
	/* With more changes of source than this, each source's bytes are moved together. */
	MAX_LOOSE_RUNS = 4,
};

struct frame_block {
	atomic_uint references;
	struct trace_bytes frames;

	pthread_mutex_t lock; /* held while the rest is filled in */
	bool is_unpacked;
	int result;
	uint8_t *data;
	VEC(struct slice) slices;
	unsigned last_id;
};

static struct frame_block *new_block(const struct trace_bytes *frames, size_t size)
{
	struct frame_block *block = xzalloc(sizeof(*block));

	atomic_init(&block->references, 1);
	block->frames = trace_bytes_borrow(frames, size);
	pthread_mutex_init(&block->lock, NULL);
	return block;
}

void frame_block_hold(struct frame_block *block)
{
	atomic_fetch_add(&block->references, 1);
}

void frame_block_release(struct frame_block *block)
{
	if (atomic_fetch_sub(&block->references, 1) > 1)
		return;
	trace_bytes_free(&block->frames);
	pthread_mutex_destroy(&block->lock);
	vec_free(&block->slices);
	free(block->data);
	free(block);
}

static struct slice slice_of_run(struct frame_block *block, const struct deformatter *deformatter,
				 size_t index, size_t data_size)
{
	const struct frame_run *run = &deformatter->runs[index];
	size_t end = index + 1 < deformatter->run_count ? run[1].start : data_size;

	return (struct slice){ block, block->data + run->start, end - run->start, run->id };
}

/* Lists one slice for each source between barriers, and says in `homes` which each run is in. */
static void measure_sources(struct frame_block *block, const struct deformatter *deformatter,
			    size_t size, uint32_t *homes)
{
	uint32_t after[TRACE_ID_CARRIED + 1] = { 0 }; /* by ID: one more than its slice's index */

	for (size_t i = 0; i < deformatter->run_count; i++) {
		struct slice run = slice_of_run(block, deformatter, i, size);

		if (!run.size && run.trace_id != TRACE_ID_BARRIER)
			continue;
		if (run.trace_id == TRACE_ID_BARRIER ||
		    after[run.trace_id] <= after[TRACE_ID_BARRIER]) {
			*vec_add(&block->slices) = (struct slice){ block, NULL, 0, run.trace_id };
			after[run.trace_id] = (uint32_t)block->slices.count;
		}
		homes[i] = after[run.trace_id] - 1;
		block->slices.items[homes[i]].size += run.size;
	}
}

static void group_by_source(struct frame_block *block, const struct deformatter *deformatter,
			    size_t size)
{
	uint32_t *homes = xcalloc(deformatter->run_count, sizeof(*homes));
	uint8_t *grouped = xrealloc(NULL, size + 1), *end = grouped;

	measure_sources(block, deformatter, size, homes);
	for (size_t i = 0; i < block->slices.count; i++) {
		block->slices.items[i].bytes = end;
		end += block->slices.items[i].size;
		block->slices.items[i].size = 0;
	}
	for (size_t i = 0; i < deformatter->run_count; i++) {
		struct slice run = slice_of_run(block, deformatter, i, size), *home;

		if (!run.size)
			continue;
		home = &block->slices.items[homes[i]];
		memcpy(grouped + (home->bytes - grouped) + home->size, run.bytes, run.size);
		home->size += run.size;
	}
	free(homes);
	free(block->data);
	block->data = grouped;
}

static int unpack(struct frame_block *block)
{
	struct deformatter deformatter = { .id = TRACE_ID_CARRIED };
	size_t size = block->frames.size;

	block->data = xrealloc(NULL, size);
	if (trace_bytes_peek(&block->frames, 0, block->data, size))
		return -1;
	size = frames_unpack(&deformatter, block->data, size / FRAME_SIZE, block->data);
	block->last_id = deformatter.id;
	if (deformatter.run_count > MAX_LOOSE_RUNS) {
		group_by_source(block, &deformatter, size);
	} else {
		vec_reserve(&block->slices, deformatter.run_count);
		for (size_t i = 0; i < deformatter.run_count; i++)
			*vec_add(&block->slices) = slice_of_run(block, &deformatter, i, size);
	}
	deformatter_free(&deformatter);
	return 0;
}

int frame_block_unpack(struct frame_block *block)
{
	pthread_mutex_lock(&block->lock);
	if (!block->is_unpacked) {
		block->result = unpack(block);
		block->is_unpacked = true;
	}
	pthread_mutex_unlock(&block->lock);
	return block->result;
}

size_t frame_block_slices(const struct frame_block *block, const struct slice **slices)
{
	*slices = block->slices.items;
	return block->slices.count;
}

unsigned frame_block_last_id(const struct frame_block *block)
{
	return block->last_id;
}

void frame_blocks_free(struct frame_blocks *blocks)
{
	for (size_t i = blocks->expected.first; i < blocks->expected.count; i++)
		trace_bytes_free(&blocks->expected.items[i]);
	for (size_t i = blocks->offered.first; i < blocks->offered.count; i++)
		frame_block_release(blocks->offered.items[i]);
	vec_free(&blocks->expected);
	vec_free(&blocks->offered);
}

void frame_blocks_expect(struct frame_blocks *blocks, const struct trace_bytes *frames)
{
	if (frames->size)
		*vec_add(&blocks->expected) = trace_bytes_borrow(frames, frames->size);
	blocks->size += frames->size;
}

static size_t count_offered(const struct frame_blocks *blocks)
{
	return blocks->offered.count - blocks->offered.first;
}

bool frame_blocks_run_short(const struct frame_blocks *blocks)
{
	return blocks->size < AHEAD_BYTES &&
	       count_offered(blocks) + blocks->expected.count - blocks->expected.first <
		       AHEAD_COUNT;
}

static struct frame_block *make_next(struct frame_blocks *blocks)
{
	struct trace_bytes *frames = queue_front(&blocks->expected);
	struct frame_block *block = new_block(frames, min64(frames->size, FRAME_BLOCK_SIZE));

	trace_bytes_skip(frames, block->frames.size);
	if (!frames->size) {
		trace_bytes_free(frames);
		queue_pop(&blocks->expected);
	}
	return block;
}

struct frame_block *frame_blocks_offer(struct frame_blocks *blocks)
{
	struct frame_block *block;

	if (queue_is_empty(&blocks->expected) || blocks->offered_size >= AHEAD_BYTES)
		return NULL;
	block = make_next(blocks);
	frame_block_hold(block);
	*vec_add(&blocks->offered) = block;
	blocks->offered_size += block->frames.size;
	return block;
}

struct frame_block *frame_blocks_take(struct frame_blocks *blocks, const struct trace_bytes *frames,
				      size_t size)
{
	struct frame_block *block;

	if (!blocks->size)
		return new_block(frames, size);
	blocks->size -= size;
	if (!count_offered(blocks))
		return make_next(blocks);
	block = *queue_front(&blocks->offered);
	queue_pop(&blocks->offered);
	blocks->offered_size -= size;
	return block;
}
