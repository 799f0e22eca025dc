#include "decode/etm/packet/packet.h"

#include <string.h>

#define ATOM_PACKET(count, bits) \
	{                        \
		bits, count      \
	}

const struct atom_packet atom_packets[256] = { [FIRST_ATOM_HEADER] =
						       EVERY_ATOM_PACKET(ATOM_PACKET) };

const uint8_t async_packet[ASYNC_SIZE] = { [ASYNC_SIZE - 1] = 0x80 };

struct parser {
	const struct etm_config *config;
	struct packet_history history;
	struct packet *packet;
	const uint8_t *at, *end;
	bool starved, malformed;
};

static uint8_t next(struct parser *parser)
{
	parser->starved |= parser->at == parser->end;
	return parser->starved ? 0 : *parser->at++;
}

static uint64_t little_endian(struct parser *parser, unsigned size)
{
	uint64_t value = 0;

	for (unsigned i = 0; i < size; i++)
		value |= (uint64_t)next(parser) << 8 * i;
	return value;
}

/* Seven bits a byte; the top bit says that another follows. */
static uint32_t varint(struct parser *parser)
{
	uint32_t value = 0;

	for (unsigned shift = 0; shift < 35; shift += 7) {
		uint8_t byte = next(parser);

		value |= (uint32_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return value;
	}
	parser->malformed = true;
	return 0;
}

static uint64_t replace_low_bits(uint64_t old, uint64_t bits, unsigned width)
{
	return width >= 64 ? bits : old >> width << width | bits;
}

static void remember_address(struct parser *parser, uint64_t address)
{
	uint64_t *addresses = parser->history.addresses;

	addresses[2] = addresses[1];
	addresses[1] = addresses[0];
	addresses[0] = parser->packet->value = address;
}

static void short_address(struct parser *parser, bool thumb)
{
	unsigned shift = thumb ? 1 : 2, width = shift + 7;
	uint8_t first = next(parser);
	uint64_t bits = (uint64_t)(first & 0x7f) << shift;

	if (first & 0x80) {
		bits |= (uint64_t)next(parser) << width;
		width += 8;
	}
	parser->packet->thumb = thumb;
	remember_address(parser, replace_low_bits(parser->history.addresses[0], bits, width));
}

static void long_address(struct parser *parser, unsigned size, bool thumb)
{
	uint64_t bytes = little_endian(parser, size);
	uint64_t low = thumb ? (bytes & 0x7f) << 1 | (bytes & 0xff00)
			     : (bytes & 0x7f) << 2 | (bytes & 0x7f00) << 1;

	parser->packet->thumb = thumb;
	remember_address(parser, replace_low_bits(parser->history.addresses[0],
						  replace_low_bits(bytes, low, 16), 8 * size));
}

static void context(struct parser *parser)
{
	struct packet_context *context = &parser->packet->context;
	uint8_t info = next(parser);

	parser->packet->has_context = true;
	context->level = info & 3;
	context->aarch64 = info & 0x10;
	context->has_vmid = info & 0x40 && parser->config->vmid_bytes;
	context->has_context_id = info & 0x80 && parser->config->context_id_bytes;
	if (context->has_vmid)
		context->vmid = (uint32_t)little_endian(parser, parser->config->vmid_bytes);
	if (context->has_context_id)
		context->context_id =
			(uint32_t)little_endian(parser, parser->config->context_id_bytes);
}

static enum packet_kind extension(struct parser *parser)
{
	uint8_t second = next(parser);

	if (second)
		return second == 3 ? PACKET_DISCARD : second == 5 ? PACKET_OVERFLOW : PACKET_BAD;
	for (size_t i = 2; i < ASYNC_SIZE; i++) {
		if (next(parser) != async_packet[i])
			return PACKET_BAD;
	}
	return PACKET_ASYNC;
}

static enum packet_kind trace_info(struct parser *parser)
{
	enum {
		SECTIONS = 5,
		CYCLE_THRESHOLD_SECTION = 3
	};
	uint32_t present = varint(parser);

	parser->history = (struct packet_history){ 0 };
	for (unsigned section = 0; section < SECTIONS; section++) {
		uint32_t value = present >> section & 1 ? varint(parser) : 0;

		if (section == CYCLE_THRESHOLD_SECTION)
			parser->history.cycle_threshold = value;
	}
	return PACKET_TRACE_INFO;
}

static enum packet_kind timestamp(struct parser *parser, bool with_cycles)
{
	uint8_t byte = 0x80;
	unsigned width = 0;
	uint64_t bits = 0;

	for (; byte & 0x80 && width < 56; width += 7) {
		byte = next(parser);
		bits |= (uint64_t)(byte & 0x7f) << width;
	}
	if (byte & 0x80) {
		bits |= (uint64_t)next(parser) << width;
		width = 64;
	}
	parser->history.timestamp = replace_low_bits(parser->history.timestamp, bits, width);
	parser->packet->value = parser->history.timestamp;
	if (with_cycles)
		parser->packet->cycles =
			varint(parser) & ((1U << parser->config->cycle_count_bits) - 1);
	return PACKET_TIMESTAMP;
}

static enum packet_kind exception(struct parser *parser)
{
	enum {
		RESET = 0,
		TRANSACTION_FAILURE = 0x18
	};
	uint8_t info = next(parser);
	unsigned number = info >> 1 & 0x1f;

	parser->packet->address_is_branch_target = (info & 0x41) == 0x40;
	if (parser->config->protocol == PROTOCOL_ETE &&
	    (number == RESET || number == TRANSACTION_FAILURE)) {
		next(parser); /* stands for an unknown address */
		remember_address(parser, 0);
		return number == RESET ? PACKET_RESET : PACKET_TRANSACTION;
	}
	if (info & 0x80)
		number |= (next(parser) & 0x1fU) << 5;
	parser->packet->value = number;
	return PACKET_EXCEPTION;
}

static enum packet_kind cycle_count(struct parser *parser, uint8_t header)
{
	uint32_t above_threshold;

	if (header >= 0x10) {
		above_threshold = header & 3;
	} else if (header < 0x0e) {
		above_threshold = next(parser) & 15;
	} else {
		if (parser->config->counts_carry_commits)
			varint(parser);
		if (header & 1) /* the count is unknown */
			return PACKET_CYCLES;
		above_threshold = varint(parser);
	}
	parser->packet->cycles = parser->history.cycle_threshold + above_threshold;
	return PACKET_CYCLES;
}

/* Address and Q packets share these forms in the low four bits of their headers. */
static bool address(struct parser *parser, unsigned form)
{
	if (form <= 2)
		remember_address(parser, parser->history.addresses[form]);
	else if (form == 0x5 || form == 0x6)
		short_address(parser, form == 0x6);
	else if (form == 0xa || form == 0xb)
		long_address(parser, 4, form == 0xb);
	else if (form == 0xd || form == 0xe)
		long_address(parser, 8, form == 0xe);
	else
		return false;
	return true;
}

static enum packet_kind q_element(struct parser *parser, unsigned form)
{
	if (form == 0xf)
		return PACKET_Q;
	if (form > 0xc || (form < 0xc && !address(parser, form)))
		return PACKET_BAD;
	varint(parser);
	return PACKET_Q;
}

static enum packet_kind source_address(struct parser *parser, unsigned form)
{
	static const uint8_t address_forms[16] = { 0,	1,   2, 3, 5, 6, 0xa, 0xb,
						   0xd, 0xe, 3, 3, 3, 3, 3,   3 };

	if (parser->config->protocol != PROTOCOL_ETE || !address(parser, address_forms[form]))
		return PACKET_BAD;
	return PACKET_SOURCE_ADDRESS;
}

static enum packet_kind context_group(struct parser *parser, unsigned form)
{
	switch (form) {
	case 0: /* the same context as before */
		return PACKET_NO_FLOW;
	case 1:
		context(parser);
		return PACKET_CONTEXT;
	case 2:
	case 3:
	case 5:
	case 6:
		long_address(parser, form < 5 ? 4 : 8, form % 3 == 0);
		context(parser);
		return PACKET_ADDRESS;
	case 8:
		return parser->config->timestamp_markers ? PACKET_TIMESTAMP_MARKER : PACKET_BAD;
	default:
		return PACKET_BAD;
	}
}

static enum packet_kind control_group(struct parser *parser, uint8_t header)
{
	bool ete = parser->config->protocol == PROTOCOL_ETE;

	switch (header) {
	case 0x00:
		return extension(parser);
	case 0x01:
		return trace_info(parser);
	case 0x02:
	case 0x03:
		return timestamp(parser, header & 1);
	case 0x04:
		return PACKET_TRACE_ON;
	case 0x06:
		return exception(parser);
	case 0x07: /* exception return, which the ERET instruction shows as well */
		return ete ? PACKET_BAD : PACKET_NO_FLOW;
	case 0x09: /* instrumentation: a level and a value */
		if (!ete || parser->config->version < 0x53)
			return PACKET_BAD;
		next(parser);
		little_endian(parser, 8);
		return PACKET_NO_FLOW;
	case 0x0a:
	case 0x0b:
		return ete ? PACKET_TRANSACTION : PACKET_BAD;
	default:
		return header >= 0x0c ? cycle_count(parser, header) : PACKET_BAD;
	}
}

static enum packet_kind parse(struct parser *parser)
{
	uint8_t header = next(parser);

	if (header >= FIRST_ATOM_HEADER) {
		parser->packet->value =
			atom_packets[header].bits | 1U << atom_packets[header].count;
		return PACKET_ATOMS;
	}
	switch (header >> 4) {
	case 0x0:
	case 0x1:
		return control_group(parser, header);
	case 0x2: /* commit and cancel, after the data sync markers */
		if (header < 0x2d)
			return PACKET_BAD;
		varint(parser);
		return PACKET_SPECULATION;
	case 0x3:
		return PACKET_SPECULATION;
	case 0x7: /* ignore, then events */
		return header > 0x70 || parser->config->version >= 0x43 ? PACKET_NO_FLOW
									: PACKET_BAD;
	case 0x8:
		return context_group(parser, header & 15);
	case 0x9:
		return address(parser, header & 15) ? PACKET_ADDRESS : PACKET_BAD;
	case 0xa:
		return q_element(parser, header & 15);
	case 0xb:
		return source_address(parser, header & 15);
	default:
		return PACKET_BAD;
	}
}

size_t packet_parse(const struct etm_config *config, struct packet_history *history,
		    const uint8_t *bytes, size_t size, struct packet *packet)
{
	struct parser parser = { config, *history, packet, bytes, bytes + size, false, false };

	*packet = (struct packet){ 0 };
	packet->kind = parse(&parser);
	if (parser.starved)
		return 0;
	if (parser.malformed || packet->kind == PACKET_BAD) {
		/* Only the header is used up: the rest may be the start of a sync. */
		packet->kind = PACKET_BAD;
		return 1;
	}
	*history = parser.history;
	return (size_t)(parser.at - bytes);
}

__attribute__((flatten)) struct timing packet_parse_timing(const struct etm_config *config,
							   const uint8_t *bytes, uint64_t earlier,
							   uint32_t cycle_threshold)
{
	struct packet packet = { 0 };
	struct parser parser = { .config = config,
				 .history = { .timestamp = earlier,
					      .cycle_threshold = cycle_threshold },
				 .packet = &packet,
				 .at = bytes + 1,
				 .end = bytes + PACKET_MAX_SIZE };

	if (*bytes < FIRST_CYCLES_HEADER)
		timestamp(&parser, *bytes == HEADER_TIMESTAMP_WITH_CYCLES);
	else
		cycle_count(&parser, *bytes);
	return (struct timing){ parser.history.timestamp, packet.cycles };
}

bool packet_history_equal(const struct packet_history *a, const struct packet_history *b)
{
	return memcmp(a->addresses, b->addresses, sizeof(a->addresses)) == 0 &&
	       a->timestamp == b->timestamp && a->cycle_threshold == b->cycle_threshold;
}

const uint8_t *packet_find_sync(const uint8_t *bytes, size_t size)
{
	return size ? memmem(bytes, size, async_packet, ASYNC_SIZE) : NULL;
}

const uint8_t *packet_find_last_sync(const uint8_t *bytes, size_t size)
{
	while (size >= ASYNC_SIZE) {
		const uint8_t *last =
			memrchr(bytes + ASYNC_SIZE - 1, 0x80, size - (ASYNC_SIZE - 1));

		if (!last)
			break;
		if (memcmp(last - (ASYNC_SIZE - 1), async_packet, ASYNC_SIZE) == 0)
			return last - (ASYNC_SIZE - 1);
		size = (size_t)(last - bytes);
	}
	return NULL;
}

uint64_t packet_first_timestamp(const struct etm_config *config, const uint8_t *bytes, size_t size)
{
	const uint8_t *at = etm_has_v4_packets(config) ? packet_find_sync(bytes, size) : NULL;
	struct packet_history history = { 0 };
	struct packet packet;
	size_t used;

	while (at &&
	       (used = packet_parse(config, &history, at, (size_t)(bytes + size - at), &packet))) {
		if (packet.kind == PACKET_BAD || history.timestamp)
			break;
		at += used;
	}
	return history.timestamp;
}
