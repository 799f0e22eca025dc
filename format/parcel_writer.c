#include "format/parcel_writer.h"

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
	SPARE_PARCELS = 3,
	/* Writes that start and end at multiples of this let the page cache use large folios. */
	WRITE_ALIGNMENT = 128 << 10,
};

struct parcel {
	uint8_t *bytes;
	size_t size;
	bool plain;
};

struct compressor {
	ZSTD_CCtx *zstd;
	struct buffer frame, records;
};

/* Parcel number n lies in ring[n % ring_size]; written <= claimed <= submitted. */
struct parcel_writer_state {
	struct parcel_writer_options options;
	struct parcel ring[MAX_THREADS + SPARE_PARCELS];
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

/* A parcel is one zstd frame. perf cannot read a record in which one frame follows another. */
static int compress(struct compressor *compressor, const struct parcel_writer_options *options,
		    struct parcel *parcel)
{
	enum {
		PIECE_MAX = (RECORD_MAX_SIZE & ~7) - RECORD_HEADER_SIZE
	};
	size_t room = ZSTD_compressBound(parcel->size), size;
	uint8_t *frame = buffer_room(&compressor->frame, room);
	struct buffer *records = &compressor->records;

	if (!compressor->zstd)
		compressor->zstd = ZSTD_createCCtx();
	if (!compressor->zstd)
		return fail("out of memory");
	size = ZSTD_compressCCtx(compressor->zstd, frame, room, parcel->bytes, parcel->size,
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
	parcel->bytes = records->bytes;
	parcel->size = records->size;
	return 0;
}

static void write_out(struct parcel_writer_state *state, const uint8_t *bytes, size_t size)
{
	if (!state->failed && write_all(state->options.fd, bytes, size)) {
		error_record(FAILURE_OUTPUT, NO_OFFSET, "%s: %s", state->options.name,
			     strerror(errno));
		state->failed = true;
	}
}

/* Compresses the next parcel and writes it in its turn. The lock is held on entry and return. */
static void deliver_next(struct parcel_writer_state *state, struct compressor *compressor)
{
	uint64_t number = state->claimed++;
	struct parcel parcel = state->ring[number % state->ring_size];

	pthread_mutex_unlock(&state->lock);
	if (state->options.zstd_level && !parcel.plain &&
	    compress(compressor, &state->options, &parcel))
		state->failed = true;

	pthread_mutex_lock(&state->lock);
	while (state->written != number)
		pthread_cond_wait(&state->changed, &state->lock);
	pthread_mutex_unlock(&state->lock);
	write_out(state, parcel.bytes, parcel.size);

	pthread_mutex_lock(&state->lock);
	state->bytes_out += parcel.size;
	state->written++;
	pthread_cond_broadcast(&state->changed);
}

static void *run_thread(void *argument)
{
	struct parcel_writer_state *state = argument;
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

static struct parcel *current_parcel(struct parcel_writer_state *state)
{
	return &state->ring[state->submitted % state->ring_size];
}

static void start_parcel(struct parcel_writer *parcels)
{
	struct parcel *parcel = current_parcel(parcels->state);

	if (!parcel->bytes)
		parcel->bytes = xrealloc(NULL, WRITE_PARCEL_SIZE);
	parcel->plain = false;
	parcels->at = parcel->bytes;
	parcels->end = parcel->bytes + WRITE_PARCEL_SIZE;
}

void parcel_writer_open(struct parcel_writer *parcels, const struct parcel_writer_options *options)
{
	struct parcel_writer_state *state = xzalloc(sizeof(*state));
	size_t wanted = min64(options->threads, MAX_THREADS);

	state->options = *options;
	state->ring_size = wanted ? wanted + SPARE_PARCELS : 1;
	pthread_mutex_init(&state->lock, NULL);
	pthread_cond_init(&state->changed, NULL);
	while (state->thread_count < wanted &&
	       thread_start(&state->threads[state->thread_count], run_thread, state))
		state->thread_count++;
	parcels->state = state;
	start_parcel(parcels);
}

void parcel_writer_submit(struct parcel_writer *parcels)
{
	struct parcel_writer_state *state = parcels->state;
	struct parcel *parcel = current_parcel(state);
	double start = stopwatch_now();

	parcel->size = (size_t)(parcels->at - parcel->bytes);
	if (!parcel->size)
		return;
	state->bytes_in += parcel->size;
	pthread_mutex_lock(&state->lock);
	state->submitted++;
	if (!state->thread_count)
		deliver_next(state, &state->own_compressor);
	pthread_cond_broadcast(&state->changed);
	while (state->submitted - state->written == state->ring_size)
		pthread_cond_wait(&state->changed, &state->lock);
	pthread_mutex_unlock(&state->lock);
	*state->options.write_seconds += stopwatch_now() - start;
	start_parcel(parcels);
}

static void write_directly(struct parcel_writer *parcels, const void *bytes, size_t size)
{
	struct parcel_writer_state *state = parcels->state;
	double start;

	parcel_writer_submit(parcels);
	start = stopwatch_now();
	write_out(state, bytes, size);
	state->bytes_in += size;
	state->bytes_out += size;
	*state->options.write_seconds += stopwatch_now() - start;
}

/* These two take some of the bytes, and return how many. */

static size_t put_between_frames(struct parcel_writer *parcels, const uint8_t *bytes, size_t size)
{
	size = min64(size, WRITE_PARCEL_SIZE);
	parcel_writer_submit(parcels);
	parcel_writer_put(parcels, bytes, size);
	current_parcel(parcels->state)->plain = true;
	parcel_writer_submit(parcels);
	return size;
}

static size_t put_aligned(struct parcel_writer *parcels, const uint8_t *bytes, size_t size)
{
	struct parcel_writer_state *state = parcels->state;
	/* Waking a thread is worth it only for a whole parcel. */
	size_t unit = state->thread_count ? WRITE_PARCEL_SIZE : WRITE_ALIGNMENT;
	uint64_t offset = state->options.start + state->bytes_in +
			  (size_t)(parcels->at - current_parcel(state)->bytes);
	size_t missing = unit - offset % unit;

	if (!state->thread_count && missing == unit && size >= unit) {
		size -= size % unit;
		write_directly(parcels, bytes, size);
		return size;
	}
	parcel_writer_put(parcels, bytes, min64(size, missing));
	if (size >= missing)
		parcel_writer_submit(parcels);
	return min64(size, missing);
}

void parcel_writer_put_plain(struct parcel_writer *parcels, const void *bytes, size_t size)
{
	const uint8_t *all = bytes;

	for (size_t done = 0; done < size;)
		done += parcels->state->options.zstd_level
				? put_between_frames(parcels, all + done, size - done)
				: put_aligned(parcels, all + done, size - done);
}

bool parcel_writer_has_failed(const struct parcel_writer *parcels)
{
	return parcels->state->failed;
}

void parcel_writer_abandon(struct parcel_writer *parcels)
{
	parcels->state->failed = true;
}

int parcel_writer_flush(struct parcel_writer *parcels)
{
	struct parcel_writer_state *state = parcels->state;

	parcel_writer_submit(parcels);
	pthread_mutex_lock(&state->lock);
	while (state->written < state->submitted)
		pthread_cond_wait(&state->changed, &state->lock);
	pthread_mutex_unlock(&state->lock);
	return state->failed ? -1 : 0;
}

uint64_t parcel_writer_size(const struct parcel_writer *parcels)
{
	return parcels->state->bytes_out;
}

uint32_t parcel_writer_ratio(const struct parcel_writer *parcels)
{
	return (uint32_t)(parcels->state->bytes_in / max64(parcels->state->bytes_out, 1));
}

void parcel_writer_close(struct parcel_writer *parcels)
{
	struct parcel_writer_state *state = parcels->state;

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
	parcels->state = NULL;
}
