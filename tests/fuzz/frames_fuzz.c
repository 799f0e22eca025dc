/*
 * The input is four bytes that choose the cuts, and then formatter frames. However they are cut,
 * and whether or not they are unpacked in place, every byte must go to the same source as in a
 * plain model of the format.
 */
#include "decode/etm/packet/frames.h"
#include "tests/fuzz/fuzz.h"
#include "tests/rig/random.h"

/* Both sides list an ID and a value for each byte of data, and the same for a barrier. */
static void put_owned(struct buffer *list, uint8_t id, uint8_t value)
{
	put_bytes(list, (uint8_t[]){ id, value }, 2);
}

static bool is_barrier(const uint8_t *frame)
{
	for (unsigned i = 0; i < FRAME_SIZE; i++) {
		if (frame[i] != (i % 4 == 3 ? 0x7f : 0xff))
			return false;
	}
	return true;
}

static void model_frame(const uint8_t *frame, uint8_t *id, struct buffer *list)
{
	uint8_t next_id = *id;

	for (unsigned i = 0; i < FRAME_SIZE - 1; i++) {
		uint8_t flag = frame[FRAME_SIZE - 1] >> i / 2 & 1;

		if (i % 2) {
			put_owned(list, *id, frame[i]);
			*id = next_id;
		} else if (frame[i] & 1) {
			next_id = frame[i] >> 1;
			*id = flag ? *id : next_id;
		} else {
			put_owned(list, *id, frame[i] | flag);
		}
	}
	*id = next_id;
}

static struct buffer model(const uint8_t *frames, size_t count)
{
	struct buffer list = { 0 };
	uint8_t id = TRACE_ID_UNKNOWN;

	for (; count; count--, frames += FRAME_SIZE) {
		if (is_barrier(frames)) {
			put_owned(&list, TRACE_ID_BARRIER, 0);
			id = TRACE_ID_UNKNOWN;
		} else {
			model_frame(frames, &id, &list);
		}
	}
	return list;
}

static void list_runs(const struct deformatter *deformatter, const uint8_t *data, size_t size,
		      struct buffer *list)
{
	for (size_t i = 0; i < deformatter->run_count; i++) {
		const struct frame_run *run = &deformatter->runs[i];
		size_t end = i + 1 < deformatter->run_count ? run[1].start : size;

		REQUIRE(run->start <= end && end <= size);
		if (run->id == TRACE_ID_BARRIER)
			put_owned(list, TRACE_ID_BARRIER, 0);
		for (size_t at = run->start; at < end; at++)
			put_owned(list, run->id, data[at]);
	}
}

static void unpack_chunk(struct deformatter *deformatter, const uint8_t *frames, size_t count,
			 bool in_place, struct buffer *list)
{
	uint8_t *from = fuzz_copy(frames, count * FRAME_SIZE);
	uint8_t *to = in_place ? from : xzalloc(count * FRAME_SIZE);

	list_runs(deformatter, to, frames_unpack(deformatter, from, count, to), list);
	if (!in_place)
		free(to);
	free(from);
}

/* A series of 0 makes no cut. */
static void check_unpacking(const uint8_t *frames, size_t count, uint64_t series,
			    const struct buffer *expected)
{
	struct deformatter deformatter = { .id = TRACE_ID_UNKNOWN };
	struct buffer list = { 0 };

	while (count) {
		size_t chunk = series ? min64(1 + random_below(&series, 8), count) : count;

		unpack_chunk(&deformatter, frames, chunk, !series || random_below(&series, 2),
			     &list);
		frames += chunk * FRAME_SIZE;
		count -= chunk;
	}
	REQUIRE(fuzz_same_bytes(buffer_cursor(&list), buffer_cursor(expected)));
	buffer_free(&list);
	deformatter_free(&deformatter);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor input = cursor_over(data, size, false);
	uint32_t series = take32(&input);
	size_t count = input.left / FRAME_SIZE;
	struct buffer expected = model(input.at, count);

	check_unpacking(input.at, count, 0, &expected);
	check_unpacking(input.at, count, series, &expected);
	buffer_free(&expected);
	return 0;
}
