#include "inject/feed/padding.h"

#include "decode/etm/packet/frames.h"
#include "decode/spe/layout.h"

enum {
	ETE_IGNORE_PACKET = 0x70,
	PEEK_SIZE = 4096
};

int padding_strip(struct consignment *consignment)
{
	uint8_t filler =
		consignment->fragment.kind == TRACE_SPE ? SPE_HEADER_PADDING : ETE_IGNORE_PACKET;
	uint8_t bytes[PEEK_SIZE];

	while (consignment->fragment.raw && consignment->size) {
		struct stored *part = queue_front(&consignment->parts);
		size_t size = min64(part->size, sizeof(bytes)), count = 0;

		if (stored_peek(part, bytes, size))
			return -1;
		while (count < size && bytes[count] == filler)
			count++;
		stored_drop_front(part, count);
		consignment->size -= count;
		if (count < size)
			break;
		if (!part->size)
			queue_pop(&consignment->parts);
	}
	return 0;
}

int padding_starts_with_barrier(const struct consignment *consignment)
{
	const uint64_t barrier = UINT64_C(0x7fffffff7fffffff);
	uint8_t frame[FRAME_SIZE];

	if (consignment->fragment.raw || !consignment->size ||
	    queue_front(&consignment->parts)->size < sizeof(frame))
		return 0;
	if (stored_peek(queue_front(&consignment->parts), frame, sizeof(frame)))
		return -1;
	return load_word(frame) == barrier && load_word(frame + 8) == barrier;
}
