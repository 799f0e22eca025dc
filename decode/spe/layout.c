#include "decode/spe/layout.h"

enum {
	HEADER_EXTENDED = 0x20 /* its low two bits are bits 4:3 of the next header's index */
};

/* FIELD_COUNT for a header that cannot be. */
static enum spe_field field_of(uint8_t header, unsigned index)
{
	if ((header & 0xf8) == SPE_HEADER_PC)
		return index <= FIELD_PREVIOUS_TARGET ? index : FIELD_UNKNOWN;
	if ((header & 0xf8) == SPE_HEADER_COUNTER) /* the total latency, then that of issue */
		return index <= 1 ? FIELD_LATENCY + index : FIELD_UNKNOWN;
	if (index > 7)
		return FIELD_COUNT;
	if ((header & 0xcf) == 0x42)
		return FIELD_EVENTS;
	if ((header & 0xfc) == 0x48)
		return FIELD_OPERATION;
	if (header == SPE_HEADER_TIMESTAMP)
		return FIELD_TIMESTAMP;
	if ((header & 0xcf) == 0x43)
		return FIELD_SOURCE;
	if ((header & 0xfe) == 0x64)
		return FIELD_CONTEXT_EL1 + (header & 1);
	return (header & 0xfe) == 0x66 ? FIELD_UNKNOWN : FIELD_COUNT;
}

static uint8_t take_header(struct spe_layout *layout, const uint8_t *bytes)
{
	if (layout->size < SPE_PATTERN_SIZE) {
		layout->is_header[layout->size] = 0xff;
		layout->headers[layout->size] = bytes[layout->size];
	}
	return bytes[layout->size++];
}

static enum spe_outcome take_payload(struct spe_layout *layout, uint8_t header, unsigned high_index,
				     size_t limit)
{
	static const uint8_t presence[FIELD_COUNT] = {
		[FIELD_PC] = SPE_HAS_PC,
		[FIELD_SOURCE] = SPE_HAS_SOURCE,
		[FIELD_CONTEXT_EL1] = SPE_HAS_CONTEXT_EL1,
		[FIELD_CONTEXT_EL2] = SPE_HAS_CONTEXT_EL2,
	};
	enum spe_field field = field_of(header, high_index | (header & 7));
	unsigned size = 1U << (header >> 4 & 3);

	if (limit - layout->size < size)
		return SPE_CUT;
	if (field == FIELD_COUNT || (field == FIELD_PC && layout->has & SPE_HAS_PC))
		return SPE_BAD;
	if ((header & 0xf8) == SPE_HEADER_COUNTER)
		layout->counter_offsets[high_index | (header & 7)] = layout->size;
	layout->offsets[field] = layout->size;
	layout->masks[field] = UINT64_MAX >> (64 - 8 * size);
	layout->has |= presence[field];
	layout->size = (uint16_t)(layout->size + size);
	if (field == FIELD_OPERATION)
		layout->operation_class = header & 3;
	return field == FIELD_TIMESTAMP ? SPE_WHOLE : SPE_GOES_ON;
}

static enum spe_outcome take_packet(struct spe_layout *layout, const uint8_t *bytes, size_t limit)
{
	unsigned high_index = 0;
	uint8_t header;

	if (layout->size == limit)
		return SPE_CUT;
	header = take_header(layout, bytes);
	if ((header & 0xfc) == HEADER_EXTENDED) {
		if (layout->size == limit)
			return SPE_CUT;
		high_index = (header & 3U) << 3;
		header = take_header(layout, bytes);
	}
	if (header >= 0x40)
		return take_payload(layout, header, high_index, limit);
	if (header == SPE_HEADER_PADDING)
		return SPE_GOES_ON;
	return header == SPE_HEADER_END ? SPE_WHOLE : SPE_BAD;
}

enum spe_outcome spe_layout_parse(struct spe_layout *layout, const uint8_t *bytes, size_t size)
{
	bool is_bounded = size >= SPE_RECORD_MAX_SIZE;
	enum spe_outcome outcome;

	*layout = (struct spe_layout){ 0 };
	do {
		outcome = take_packet(layout, bytes, is_bounded ? SPE_RECORD_MAX_SIZE : size);
	} while (outcome == SPE_GOES_ON);
	if (outcome == SPE_WHOLE && layout->has & SPE_HAS_PC)
		return SPE_WHOLE;
	return outcome == SPE_CUT && !is_bounded ? SPE_CUT : SPE_BAD;
}
