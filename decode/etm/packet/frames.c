/*
 * Bytes 0 to 14 of a frame alternate. An odd byte is data. An even byte is a new ID if its low bit
 * is set, else data whose low bit is kept in byte 15. For an ID, that bit of byte 15 says that the
 * byte after it still belongs to the old ID.
 */
#include "decode/etm/packet/frames.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/byte_table.h"
#include "base/bytes.h"

#define ID_BITS UINT64_C(0x0001000100010001)
/* Linux overwrites the first frame after lost data with frame sync packets. */
#define BARRIER UINT64_C(0x7fffffff7fffffff)

static void start_run(struct deformatter *deformatter, unsigned id, size_t start)
{
	deformatter->id = (uint8_t)id;
	deformatter->runs = vec_grow(deformatter->runs, &deformatter->run_capacity,
				     deformatter->run_count + 1, sizeof(*deformatter->runs));
	deformatter->runs[deformatter->run_count++] =
		(struct frame_run){ (uint32_t)start, (uint8_t)id };
}

/* The compiler turns these into SSE2 or NEON where it can. */
typedef uint8_t bytes16 __attribute__((vector_size(FRAME_SIZE)));

#define FLAG(flags, bit) ((flags) >> (bit)&1), 0
#define SPREAD(flags)                                                                           \
	{                                                                                       \
		FLAG(flags, 0), FLAG(flags, 1), FLAG(flags, 2), FLAG(flags, 3), FLAG(flags, 4), \
			FLAG(flags, 5), FLAG(flags, 6), FLAG(flags, 7)                          \
	}

static inline bytes16 load_bytes(const uint8_t *at)
{
	bytes16 bytes;

	memcpy(&bytes, at, sizeof(bytes));
	return bytes;
}

static inline void store_bytes(uint8_t *at, bytes16 bytes)
{
	memcpy(at, &bytes, sizeof(bytes));
}

/* The bytes from `first`, 0 or 1, with the low bits that the even ones gave up. */
static inline bytes16 restore(const uint8_t *frame, unsigned first)
{
	/* A row for each value of the last byte, and a spare one to read into. */
	static const uint8_t rows[256 + 1][FRAME_SIZE] = { EVERY_BYTE(SPREAD) };
	const uint8_t *low_bits =
		(const uint8_t *)rows + (size_t)frame[FRAME_SIZE - 1] * FRAME_SIZE;

	return load_bytes(frame + first) | load_bytes(low_bits + first);
}

static size_t unpack_bytewise(struct deformatter *deformatter, const uint8_t *frame, uint8_t *data,
			      size_t size)
{
	uint8_t bytes[FRAME_SIZE];

	memcpy(bytes, frame, FRAME_SIZE);
	for (unsigned i = 0; i < FRAME_SIZE; i += 2) {
		bool flag = bytes[15] >> i / 2 & 1, has_partner = i < 14;

		if (!(bytes[i] & 1))
			data[size++] = bytes[i] | flag;
		else if (bytes[i] >> 1 != deformatter->id)
			start_run(deformatter, bytes[i] >> 1, size + (flag && has_partner));
		if (has_partner)
			data[size++] = bytes[i + 1];
	}
	return size;
}

/*
 * A sink repeats the current ID every few frames. If that is the frame's only ID, returns its
 * byte position, else -1.
 */
static inline int find_repeated_id(const uint8_t *frame, unsigned id)
{
	/* Bit 0 of each even byte of the first half, and beside it that of the second. */
	uint64_t ids = (load_word(frame) & ID_BITS) | (load_word(frame + 8) & ID_BITS) << 1;
	unsigned bit = (unsigned)__builtin_ctzll(ids), position = bit / 8 + 8 * (bit & 1);

	return ids & (ids - 1) || frame[position] != 2 * id + 1 ? -1 : (int)position;
}

/* It reads the first byte of the next frame. */
static inline bytes16 restore_without(const uint8_t *frame, int position)
{
	static const bytes16 positions = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 };
	bytes16 stays = (bytes16)(positions < (uint8_t)position);

	return (restore(frame, 0) & stays) | (restore(frame, 1) & ~stays);
}

size_t frames_unpack(struct deformatter *deformatter, const uint8_t *frames, size_t count,
		     uint8_t *data)
{
	size_t size = 0;

	deformatter->run_count = 0;
	start_run(deformatter, deformatter->id, 0);
	for (const uint8_t *end = frames + count * FRAME_SIZE; frames < end; frames += FRAME_SIZE) {
		int position;

		if (__builtin_expect(!((load_word(frames) | load_word(frames + 8)) & ID_BITS), 1)) {
			store_bytes(data + size, restore(frames, 0));
			size += 15;
		} else if (frames + FRAME_SIZE < end &&
			   (position = find_repeated_id(frames, deformatter->id)) >= 0) {
			store_bytes(data + size, restore_without(frames, position));
			size += 14;
		} else if (load_word(frames) == BARRIER && load_word(frames + 8) == BARRIER) {
			start_run(deformatter, TRACE_ID_BARRIER, size);
			start_run(deformatter, TRACE_ID_UNKNOWN, size);
		} else {
			size = unpack_bytewise(deformatter, frames, data, size);
		}
	}
	return size;
}

void deformatter_free(struct deformatter *deformatter)
{
	free(deformatter->runs);
	*deformatter = (struct deformatter){ 0 };
}
