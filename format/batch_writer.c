#include "format/batch_writer.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <zstd.h>

#include "base/io.h"
#include "base/stopwatch.h"
#include "base/thread.h"
#include "format/record.h"

enum {
	MAX_THREADS = 16,
	SPARE_BATCHES = 3,
	/* Writes that start and end at multiples of this let the page cache use large folios. */
	WRITE_ALIGNMENT = 128 << 10,
};

struct batch {
	uint8_t *bytes;
	size_t size;
	bool plain;
};

struct compressor {
	ZSTD_CCtx *zstd;
	struct buffer frame, records;
};

/* Batch number n lies in ring[n % ring_size]; written <= claimed <= submitted. */
struct batch_writer_state {
	struct batch_writer_options options;
	struct batch ring[MAX_THREADS + SPARE_BATCHES];
	size_t ring_size;
	uint64_t submitted, claimed, written;
	uint64_t bytes_in, bytes_out; /* only the filling thread uses the first */
	atomic_bool failed;
	bool closing;
	struct compressor own_compressor;
	pthread_t threads[MAX_THREADS];
	unsigned thread_count;
	pthread_mutex_t lock;
	pthread_cond_t changed;
};

static void compressor_free(struct compressor *compressor)
{
	ZSTD_freeCCtx(compressor->zstd);
	buffer_free(&compressor->frame);
	buffer_free(&compressor->records);
}

/* A batch is one zstd frame. perf cannot read a record in which one frame follows another. */
static int compress(struct compressor *compressor, const struct batch_writer_options *options,
		    struct batch *batch)
{
	enum {
		PIECE_MAX = (RECORD_MAX_SIZE & ~7) - RECORD_HEADER_SIZE
	};
	size_t room = ZSTD_compressBound(batch->size), size;
	uint8_t *frame = buffer_room(&compressor->frame, room);
	struct buffer *records = &compressor->records;

	if (!compressor->zstd)
		compressor->zstd = ZSTD_createCCtx();
	if (!compressor->zstd)
		return fail("out of memory");
	size = ZSTD_compressCCtx(compressor->zstd, frame, room, batch->bytes, batch->size,
				 options->zstd_level);
	if (ZSTD_isError(size))
		return fail("%s: zstd: %s", options->name, ZSTD_getErrorName(size));
	*records = (struct buffer){ records->bytes, 0, records->capacity, options->big_endian };
	for (size_t done = 0; done < size; done += PIECE_MAX) {
		size_t piece = min64(size - done, PIECE_MAX);

		put32(records, RECORD_COMPRESSED);
		put16(records, 0);
		put16(records, (uint16_t)(RECORD_HEADER_SIZE + piece));
		put_bytes(records, frame + done, piece);
	}
	batch->bytes = records->bytes;
	batch->size = records->size;
	return 0;
}

static void write_out(struct batch_writer_state *state, const uint8_t *bytes, size_t size)
{
	if (!state->failed && write_all(state->options.fd, bytes, size)) {
		error_record(FAILURE_OUTPUT, NO_OFFSET, "%s: %s", state->options.name,
			     strerror(errno));
		state->failed = true;
	}
}

/* Compresses the next batch and writes it in its turn. The lock is held on entry and return. */
static void deliver_next(struct batch_writer_state *state, struct compressor *compressor)
{
	uint64_t number = state->claimed++;
	struct batch batch = state->ring[number % state->ring_size];

	pthread_mutex_unlock(&state->lock);
	if (state->options.zstd_level && !batch.plain &&
	    compress(compressor, &state->options, &batch))
		state->failed = true;

	pthread_mutex_lock(&state->lock);
	while (state->written != number)
		pthread_cond_wait(&state->changed, &state->lock);
	pthread_mutex_unlock(&state->lock);
	write_out(state, batch.bytes, batch.size);

	pthread_mutex_lock(&state->lock);
	state->bytes_out += batch.size;
	state->written++;
	pthread_cond_broadcast(&state->changed);
}

static void *run_thread(void *argument)
{
	struct batch_writer_state *state = argument;
	struct compressor compressor = { 0 };

	pthread_mutex_lock(&state->lock);
	while (!state->closing || state->claimed < state->submitted) {
		if (state->claimed < state->submitted)
			deliver_next(state, &compressor);
		else
			pthread_cond_wait(&state->changed, &state->lock);
	}
	pthread_mutex_unlock(&state->lock);
	compressor_free(&compressor);
	return NULL;
}

static struct batch *current_batch(struct batch_writer_state *state)
{
	return &state->ring[state->submitted % state->ring_size];
}

static void start_batch(struct batch_writer *batches)
{
	struct batch *batch = current_batch(batches->state);

	if (!batch->bytes)
		batch->bytes = xrealloc(NULL, WRITE_BATCH_SIZE);
	batch->plain = false;
	batches->at = batch->bytes;
	batches->end = batch->bytes + WRITE_BATCH_SIZE;
}

void batch_writer_open(struct batch_writer *batches, const struct batch_writer_options *options)
{
	struct batch_writer_state *state = xzalloc(sizeof(*state));
	size_t wanted = min64(options->threads, MAX_THREADS);

	state->options = *options;
	state->ring_size = wanted ? wanted + SPARE_BATCHES : 1;
	pthread_mutex_init(&state->lock, NULL);
	pthread_cond_init(&state->changed, NULL);
	while (state->thread_count < wanted &&
	       thread_start(&state->threads[state->thread_count], run_thread, state))
		state->thread_count++;
	batches->state = state;
	start_batch(batches);
}

void batch_writer_submit(struct batch_writer *batches)
{
	struct batch_writer_state *state = batches->state;
	struct batch *batch = current_batch(state);
	double start = stopwatch_now();

	batch->size = (size_t)(batches->at - batch->bytes);
	if (!batch->size)
		return;
	state->bytes_in += batch->size;
	pthread_mutex_lock(&state->lock);
	state->submitted++;
	if (!state->thread_count)
		deliver_next(state, &state->own_compressor);
	pthread_cond_broadcast(&state->changed);
	while (state->submitted - state->written == state->ring_size)
		pthread_cond_wait(&state->changed, &state->lock);
	pthread_mutex_unlock(&state->lock);
	*state->options.write_seconds += stopwatch_now() - start;
	start_batch(batches);
}

static void write_directly(struct batch_writer *batches, const void *bytes, size_t size)
{
	struct batch_writer_state *state = batches->state;
	double start;

	batch_writer_submit(batches);
	start = stopwatch_now();
	write_out(state, bytes, size);
	state->bytes_in += size;
	state->bytes_out += size;
	*state->options.write_seconds += stopwatch_now() - start;
}

/* These two take some of the bytes, and return how many. */

static size_t put_between_frames(struct batch_writer *batches, const uint8_t *bytes, size_t size)
{
	size = min64(size, WRITE_BATCH_SIZE);
	batch_writer_submit(batches);
	batch_writer_put(batches, bytes, size);
	current_batch(batches->state)->plain = true;
	batch_writer_submit(batches);
	return size;
}

static size_t put_aligned(struct batch_writer *batches, const uint8_t *bytes, size_t size)
{
	struct batch_writer_state *state = batches->state;
	/* Waking a thread is worth it only for a whole batch. */
	size_t unit = state->thread_count ? WRITE_BATCH_SIZE : WRITE_ALIGNMENT;
	uint64_t offset = state->options.start + state->bytes_in +
			  (size_t)(batches->at - current_batch(state)->bytes);
	size_t missing = unit - offset % unit;

	if (!state->thread_count && missing == unit && size >= unit) {
		size -= size % unit;
		write_directly(batches, bytes, size);
		return size;
	}
	batch_writer_put(batches, bytes, min64(size, missing));
	if (size >= missing)
		batch_writer_submit(batches);
	return min64(size, missing);
}

void batch_writer_put_plain(struct batch_writer *batches, const void *bytes, size_t size)
{
	const uint8_t *all = bytes;

	for (size_t done = 0; done < size;)
		done += batches->state->options.zstd_level
				? put_between_frames(batches, all + done, size - done)
				: put_aligned(batches, all + done, size - done);
}

bool batch_writer_has_failed(const struct batch_writer *batches)
{
	return batches->state->failed;
}

void batch_writer_abandon(struct batch_writer *batches)
{
	batches->state->failed = true;
}

int batch_writer_flush(struct batch_writer *batches)
{
	struct batch_writer_state *state = batches->state;

	batch_writer_submit(batches);
	pthread_mutex_lock(&state->lock);
	while (state->written < state->submitted)
		pthread_cond_wait(&state->changed, &state->lock);
	pthread_mutex_unlock(&state->lock);
	return state->failed ? -1 : 0;
}

uint64_t batch_writer_size(const struct batch_writer *batches)
{
	return batches->state->bytes_out;
}

uint32_t batch_writer_ratio(const struct batch_writer *batches)
{
	return (uint32_t)(batches->state->bytes_in / max64(batches->state->bytes_out, 1));
}

void batch_writer_close(struct batch_writer *batches)
{
	struct batch_writer_state *state = batches->state;

	if (!state)
		return;
	pthread_mutex_lock(&state->lock);
	state->closing = true;
	pthread_cond_broadcast(&state->changed);
	pthread_mutex_unlock(&state->lock);
	for (unsigned i = 0; i < state->thread_count; i++)
		pthread_join(state->threads[i], NULL);
	for (size_t i = 0; i < state->ring_size; i++)
		free(state->ring[i].bytes);
	compressor_free(&state->own_compressor);
	pthread_mutex_destroy(&state->lock);
	pthread_cond_destroy(&state->changed);
	free(state);
	batches->state = NULL;
}
