/* Plain A64 address packets, parsed without branching on their form, which is hard to predict. */
#ifndef DECODE_ETM_PACKET_ADDRESS_H
#define DECODE_ETM_PACKET_ADDRESS_H

#include "base/bytes.h"
#include "decode/etm/packet/packet.h"

/* 0 if the packet is of another kind. It reads two bytes. */
static inline size_t plain_address_size(const uint8_t *packet)
{
	static const uint8_t sizes[256] = {
		[HEADER_ADDRESS_MATCH] = 1,	[HEADER_ADDRESS_MATCH + 1] = 1,
		[HEADER_ADDRESS_MATCH + 2] = 1, [HEADER_ADDRESS_SHORT] = 2,
		[HEADER_ADDRESS_32] = 5,	[HEADER_ADDRESS_64] = 9,
	};

	return (size_t)sizes[packet[0]] + (packet[0] == HEADER_ADDRESS_SHORT && packet[1] & 0x80);
}

/* The header's low four bits tell the forms apart, with the top bit of the next byte. */
#define ADDRESS_FORM(header, top_bit) (((header)&15) * 2 + (top_bit))
#define BOTH_FORMS(header, value) [ADDRESS_FORM(header, 0)] = (value), (value)
#define SHORT_FORMS(one_byte, two_bytes) \
	[ADDRESS_FORM(HEADER_ADDRESS_SHORT, 0)] = (one_byte), (two_bytes)

/* `latest` points at the last of three earlier addresses. It reads 9 bytes. */
static inline uint64_t plain_address(const uint8_t *packet, const uint64_t *latest)
{
	static const struct {
		/* What stays of which older address, and the bits that move by 2, 1 and 0. */
		int64_t age[32];
		uint64_t old[32], first[32], second[32], rest[32];
	} forms = {
		.age = { BOTH_FORMS(HEADER_ADDRESS_MATCH + 1, -1),
			 BOTH_FORMS(HEADER_ADDRESS_MATCH + 2, -2) },
		.old = { BOTH_FORMS(HEADER_ADDRESS_MATCH, UINT64_MAX),
			 BOTH_FORMS(HEADER_ADDRESS_MATCH + 1, UINT64_MAX),
			 BOTH_FORMS(HEADER_ADDRESS_MATCH + 2, UINT64_MAX),
			 SHORT_FORMS(~UINT64_C(0x1ff), ~UINT64_C(0x1ffff)),
			 BOTH_FORMS(HEADER_ADDRESS_32, ~UINT64_C(0xffffffff)) },
		.first = { SHORT_FORMS(0x7f, 0x7f), BOTH_FORMS(HEADER_ADDRESS_32, 0x7f),
			   BOTH_FORMS(HEADER_ADDRESS_64, 0x7f) },
		.second = { SHORT_FORMS(0, 0xff00), BOTH_FORMS(HEADER_ADDRESS_32, 0x7f00),
			    BOTH_FORMS(HEADER_ADDRESS_64, 0x7f00) },
		.rest = { BOTH_FORMS(HEADER_ADDRESS_32, 0xffff0000),
			  BOTH_FORMS(HEADER_ADDRESS_64, ~UINT64_C(0xffff)) },
	};
	uint64_t payload = load_word(packet + 1);
	size_t form = ADDRESS_FORM((size_t)packet[0], payload >> 7 & 1);

	return (latest[forms.age[form]] & forms.old[form]) +
	       ((payload & forms.rest[form]) + 4 * (payload & forms.first[form]) +
		2 * (payload & forms.second[form]));
}

#endif
