#include "tests/rig/write/spe_writer.h"

enum {
	ADDRESS_PC,
	ADDRESS_TARGET,
	ADDRESS_VIRTUAL,
	ADDRESS_PHYSICAL,
	ADDRESS_PREVIOUS_TARGET
};

enum {
	COUNTER_TOTAL,
	COUNTER_ISSUE,
	COUNTER_TRANSLATION
};

enum {
	SIZE_SHIFT = 4,
	TIMESTAMP_PACKET_SIZE = 9
};

#define NON_SECURE (1ULL << 63)
#define ADDRESS_MASK ((1ULL << 56) - 1)

void spe_packet(struct blob *out, uint8_t header, uint64_t payload)
{
	blob_u8(out, header);
	for (unsigned i = 0; i < 1U << (header >> SIZE_SHIFT & 3); i++)
		blob_u8(out, payload >> 8 * i);
}

void spe_indexed(struct blob *out, uint8_t header, unsigned index, uint64_t payload, bool extended)
{
	if (extended || index > 7)
		blob_u8(out, SPE_HEADER_EXTENDED | index >> 3);
	spe_packet(out, header | (index & 7), payload);
}

static void put_sized(struct blob *out, uint8_t header, uint64_t payload, unsigned least_order)
{
	unsigned order = least_order;

	while (order < 3 && payload >> (8 << order))
		order++;
	spe_packet(out, header | order << SIZE_SHIFT, payload);
}

static uint64_t code_address(uint64_t address, unsigned el)
{
	return NON_SECURE | (uint64_t)el << 61 | (address & ADDRESS_MASK);
}

static void put_counter(struct blob *out, unsigned index, uint16_t count, struct spe_style style)
{
	if (count || index == COUNTER_TOTAL)
		spe_indexed(out, SPE_HEADER_COUNTER, index, count, style.extended);
}

static void put_data_access(struct blob *out, const struct spe_op *op, struct spe_style style)
{
	if (op->address)
		spe_indexed(out, SPE_HEADER_ADDRESS, ADDRESS_VIRTUAL, op->address, style.extended);
	put_counter(out, COUNTER_TRANSLATION, op->translation_latency, style);
	if (op->physical)
		spe_indexed(out, SPE_HEADER_ADDRESS, ADDRESS_PHYSICAL, NON_SECURE | op->physical,
			    style.extended);
	if (op->source)
		put_sized(out, SPE_HEADER_SOURCE, (uint16_t)op->source, style.wide);
}

static void put_target(struct blob *out, unsigned index, uint64_t target, unsigned el,
		       struct spe_style style)
{
	if (target)
		spe_indexed(out, SPE_HEADER_ADDRESS, index, code_address(target, el),
			    style.extended);
}

void spe_record_body(struct blob *out, const struct spe_op *op, struct spe_style style)
{
	spe_indexed(out, SPE_HEADER_ADDRESS, ADDRESS_PC, code_address(op->pc, op->el),
		    style.extended);
	if (op->context_el1)
		spe_packet(out, SPE_HEADER_CONTEXT, op->context_el1);
	if (op->context_el2)
		spe_packet(out, SPE_HEADER_CONTEXT | 1, op->context_el2);
	spe_packet(out, SPE_HEADER_OPERATION | op->operation >> 8, op->operation);
	put_sized(out, SPE_HEADER_EVENTS, op->events | SPE_RETIRED, style.wide ? 3 : 0);
	put_counter(out, COUNTER_ISSUE, op->issue_latency, style);
	put_counter(out, COUNTER_TOTAL, op->latency, style);
	put_data_access(out, op, style);
	put_target(out, ADDRESS_TARGET, op->target, op->el, style);
	put_target(out, ADDRESS_PREVIOUS_TARGET, op->previous_target, op->el, style);
}

void spe_record(struct blob *out, const struct spe_op *op, struct spe_style style)
{
	size_t last_size = op->ticks ? TIMESTAMP_PACKET_SIZE : 1;

	spe_record_body(out, op, style);
	while (style.alignment && (out->size + last_size) % style.alignment)
		blob_u8(out, 0);
	if (op->ticks)
		spe_packet(out, SPE_HEADER_TIMESTAMP, op->ticks);
	else
		blob_u8(out, SPE_HEADER_END);
}
