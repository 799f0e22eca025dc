#include "inject/input/padding.h"

#include "decode/etm/packet/frames.h"
#include "decode/spe/layout.h"

enum {
	ETE_IGNORE_PACKET = 0x70,
	PEEK_SIZE = 4096
};

int padding_strip(struct fragment_data *fragment_data)
{
	uint8_t filler =
		fragment_data->fragment.kind == TRACE_SPE ? SPE_HEADER_PADDING : ETE_IGNORE_PACKET;
	uint8_t bytes[PEEK_SIZE];

	while (fragment_data->fragment.raw && fragment_data->size) {
		struct stored *part = queue_front(&fragment_data->parts);
		size_t size = min64(part->size, sizeof(bytes)), count = 0;

		if (stored_peek(part, bytes, size))
			return -1;
		while (count < size && bytes[count] == filler)
			count++;
		stored_drop_front(part, count);
		fragment_data->size -= count;
		if (count < size)
			break;
		if (!part->size)
			queue_pop(&fragment_data->parts);
	}
	return 0;
}

int padding_starts_with_barrier(const struct fragment_data *fragment_data)
{
	const uint64_t barrier = UINT64_C(0x7fffffff7fffffff);
	uint8_t frame[FRAME_SIZE];

	if (fragment_data->fragment.raw || !fragment_data->size ||
	    queue_front(&fragment_data->parts)->size < sizeof(frame))
		return 0;
	if (stored_peek(queue_front(&fragment_data->parts), frame, sizeof(frame)))
		return -1;
	return load_word(frame) == barrier && load_word(frame + 8) == barrier;
}
