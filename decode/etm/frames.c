/*
 * Bytes 0 to 14 of a frame alternate. An odd byte is data. An even byte is a new ID if its low bit
 * is set, else data whose low bit is kept in byte 15. For an ID, that bit of byte 15 says that the
 * byte after it still belongs to the old ID.
 */
#include "decode/etm/frames.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "decode/memory.h"

#define ID_BITS UINT64_C(0x0001000100010001)
/* Linux overwrites the first frame after lost data with frame sync packets. */
#define BARRIER UINT64_C(0x7fffffff7fffffff)

struct frame {
	uint64_t low, high;
};

static void start_run(struct deformatter *deformatter, unsigned id, size_t start)
{
	deformatter->id = (uint8_t)id;
	deformatter->runs = decode_grow(deformatter->runs, &deformatter->run_capacity,
					deformatter->run_count + 1, sizeof(*deformatter->runs));
	deformatter->runs[deformatter->run_count++] =
		(struct frame_run){ (uint32_t)start, (uint8_t)id };
}

/* Moves four bits to the low bits of the even bytes. */
static inline uint64_t spread(uint64_t nibble)
{
	return nibble * UINT64_C(0x0000200040008001) & ID_BITS;
}

static inline void store_pair(uint8_t *to, uint64_t low, uint64_t high)
{
	low = htole64(low);
	high = htole64(high);
	memcpy(to, &low, 8);
	memcpy(to + 8, &high, 8);
}

static size_t unpack_bytewise(struct deformatter *deformatter, struct frame frame, uint8_t *data,
			      size_t size)
{
	uint8_t bytes[FRAME_SIZE];

	store_pair(bytes, frame.low, frame.high);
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
static inline int find_repeated_id(struct frame frame, unsigned id)
{
	uint64_t low = frame.low & ID_BITS, high = frame.high & ID_BITS, only = low | high;
	unsigned shift = (unsigned)__builtin_ctzll(only);

	if ((low && high) || only & (only - 1) ||
	    (uint8_t)((low ? frame.low : frame.high) >> shift) != 2 * id + 1)
		return -1;
	return (int)(shift / 8 + (low ? 0 : 8));
}

static inline uint64_t without_byte(uint64_t word, unsigned position)
{
	uint64_t below = (UINT64_C(1) << 8 * position) - 1;

	return (word & below) | (word >> 8 & ~below);
}

size_t frames_unpack(struct deformatter *deformatter, const uint8_t *frames, size_t count,
		     uint8_t *data)
{
	size_t size = 0;

	deformatter->run_count = 0;
	start_run(deformatter, deformatter->id, 0);
	for (; count; count--, frames += FRAME_SIZE) {
		struct frame frame;
		uint64_t low, high;
		int position;

		memcpy(&frame, frames, FRAME_SIZE);
		frame = (struct frame){ le64toh(frame.low), le64toh(frame.high) };
		low = frame.low | spread(frame.high >> 56 & 15);
		high = frame.high | spread(frame.high >> 60);
		if (!((frame.low | frame.high) & ID_BITS)) {
			store_pair(data + size, low, high);
			size += 15;
		} else if ((position = find_repeated_id(frame, deformatter->id)) >= 8) {
			store_pair(data + size, low, without_byte(high, (unsigned)position - 8));
			size += 14;
		} else if (position >= 0) {
			store_pair(data + size, without_byte(low, (unsigned)position) | high << 56,
				   high >> 8);
			size += 14;
		} else if (frame.low == BARRIER && frame.high == BARRIER) {
			start_run(deformatter, TRACE_ID_BARRIER, size);
			start_run(deformatter, TRACE_ID_UNKNOWN, size);
		} else {
			size = unpack_bytewise(deformatter, frame, data, size);
		}
	}
	return size;
}

void deformatter_free(struct deformatter *deformatter)
{
	free(deformatter->runs);
	*deformatter = (struct deformatter){ 0 };
}
