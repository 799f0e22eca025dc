#include "tests/rig/write/formatter.h"

#include <string.h>

/*
 * An even byte of a frame is an ID if its bit 0 is set, else data; an odd byte is always data.
 * The last byte has a flag for each even byte: bit 0 of the data, or, for an ID, that the next
 * byte still belongs to the previous ID.
 */
enum {
	FLAGS = 15,
	NULL_ID = 0,
	FRAMES_BETWEEN_IDS = 8
};

static void advance(struct formatter *formatter)
{
	if (++formatter->used < FLAGS)
		return;
	blob_put(&formatter->frames, formatter->frame, sizeof(formatter->frame));
	memset(formatter->frame, 0, sizeof(formatter->frame));
	formatter->used = 0;
	formatter->frames_since_id++;
}

static void put_id(struct formatter *formatter, uint8_t id)
{
	unsigned slot = formatter->used & ~1U;
	uint8_t *frame = formatter->frame;

	if (formatter->used & 1) {
		/* The ID takes the place of the last data byte, which moves behind it. */
		frame[slot + 1] = frame[slot] | (frame[FLAGS] >> slot / 2 & 1);
		frame[FLAGS] |= 1 << slot / 2;
	}
	frame[slot] = id << 1 | 1;
	formatter->id = id;
	formatter->frames_since_id = 0;
	advance(formatter);
}

static void put_data(struct formatter *formatter, uint8_t byte)
{
	unsigned slot = formatter->used;

	if (slot & 1) {
		formatter->frame[slot] = byte;
	} else {
		formatter->frame[slot] = byte & ~1;
		formatter->frame[FLAGS] |= (byte & 1) << slot / 2;
	}
	advance(formatter);
}

void formatter_put(struct formatter *formatter, uint8_t id, const void *data, size_t size)
{
	const uint8_t *bytes = data;

	for (size_t i = 0; i < size; i++) {
		/* Hardware repeats the ID, so that a reader can start anywhere. */
		if (id != formatter->id || formatter->frames_since_id >= FRAMES_BETWEEN_IDS)
			put_id(formatter, id);
		put_data(formatter, bytes[i]);
	}
}

void formatter_pad(struct formatter *formatter)
{
	if (formatter->used)
		put_id(formatter, NULL_ID);
	while (formatter->used)
		put_data(formatter, 0);
	formatter->id = NULL_ID;
}

void formatter_barrier(struct formatter *formatter)
{
	formatter_pad(formatter);
	for (int i = 0; i < 4; i++)
		blob_u32(&formatter->frames, 0x7fffffff);
}
