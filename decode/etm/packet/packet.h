/* ETMv4 and ETE packets (Arm IHI 0064, and the ETE chapter of the Arm manual). */
#ifndef DECODE_ETM_PACKET_PACKET_H
#define DECODE_ETM_PACKET_PACKET_H

#include "decode/etm/packet/config.h"

enum {
	PACKET_MAX_SIZE = 32,
	ASYNC_SIZE = 12,
	ADDRESS_HISTORY = 3,
	MAX_PACKET_ATOMS = 24,
};

/* Those that more than the general parser know. */
enum packet_header {
	HEADER_TIMESTAMP = 0x02,
	HEADER_TIMESTAMP_WITH_CYCLES = 0x03,
	FIRST_CYCLES_HEADER = 0x0c,
	HEADER_CYCLES_LONG = 0x0e,
	HEADER_CYCLES_UNKNOWN = 0x0f,
	LAST_CYCLES_HEADER = 0x1f,
	HEADER_IGNORE = 0x70, /* with which TRBE's driver pads */
	HEADER_TIMESTAMP_MARKER = 0x88,
	HEADER_ADDRESS_MATCH = 0x90, /* the latest; the two after it are for older ones */
	HEADER_ADDRESS_SHORT = 0x95,
	HEADER_ADDRESS_32 = 0x9a,
	HEADER_ADDRESS_64 = 0x9d,
	FIRST_ATOM_HEADER = 0xc0, /* every header from here up is a whole atom packet */
};

enum packet_kind {
	PACKET_BAD,
	PACKET_ASYNC,
	PACKET_TRACE_INFO,
	PACKET_TRACE_ON,
	PACKET_OVERFLOW,
	PACKET_DISCARD,
	PACKET_ATOMS,
	PACKET_ADDRESS, /* perhaps with a context */
	PACKET_SOURCE_ADDRESS,
	PACKET_CONTEXT,
	PACKET_EXCEPTION, /* an address packet follows */
	PACKET_RESET,
	PACKET_TIMESTAMP,
	PACKET_TIMESTAMP_MARKER, /* the next timestamp was taken here */
	PACKET_CYCLES,
	PACKET_NO_FLOW, /* ignore, event, exception return, instrumentation */
	PACKET_SPECULATION,
	PACKET_Q,
	PACKET_TRANSACTION,
	PACKET_KIND_COUNT,
};

struct packet_context {
	uint8_t level;
	bool aarch64;
	bool has_context_id, has_vmid;
	uint32_t context_id, vmid;
};

struct packet {
	enum packet_kind kind;
	uint64_t value;	 /* address, timestamp, exception number, or atoms and then a 1 */
	uint32_t cycles; /* of a cycle count or timestamp */
	bool thumb;
	bool address_is_branch_target; /* of an exception */
	bool has_context;
	struct packet_context context;
};

/* What packets leave out because earlier ones said it. */
struct packet_history {
	uint64_t addresses[ADDRESS_HISTORY]; /* newest first */
	uint64_t timestamp;
	uint32_t cycle_threshold;
};

bool packet_history_equal(const struct packet_history *a, const struct packet_history *b);

extern const uint8_t async_packet[ASYNC_SIZE];

struct atom_packet {
	uint32_t bits; /* the oldest atom in bit 0, and E as 1 */
	uint32_t count;
};

/* clang-format off */
/* Format 6: three or more E atoms, then `last`. */
#define ATOM_RUN(each, count, last) each(count, ((1U << ((count) - 1)) - 1) | (last) << ((count) - 1))
#define ATOM_RUNS_3(each, from, last) \
	ATOM_RUN(each, from, last), ATOM_RUN(each, (from) + 1, last), ATOM_RUN(each, (from) + 2, last)
#define ATOM_RUNS(each, last) \
	ATOM_RUNS_3(each, 4, last), ATOM_RUNS_3(each, 7, last), ATOM_RUNS_3(each, 10, last), \
	ATOM_RUNS_3(each, 13, last), ATOM_RUNS_3(each, 16, last), ATOM_RUNS_3(each, 19, last), \
	ATOM_RUNS_3(each, 22, last)

/* each(count, bits) for the headers from FIRST_ATOM_HEADER up. */
#define EVERY_ATOM_PACKET(each) \
	/* 0xc0 */ ATOM_RUNS(each, 1U), \
	/* 0xd5 */ each(5, 0x00), each(5, 0x0a), each(5, 0x15), \
	/* 0xd8 */ each(2, 0), each(2, 1), each(2, 2), each(2, 3), \
	/* 0xdc */ each(4, 0xe), each(4, 0x0), each(4, 0xa), each(4, 0x5), \
	/* 0xe0 */ ATOM_RUNS(each, 0U), \
	/* 0xf5 */ each(5, 0x1e), \
	/* 0xf6 */ each(1, 0), each(1, 1), \
	/* 0xf8 */ each(3, 0), each(3, 1), each(3, 2), each(3, 3), \
	/* 0xfc */ each(3, 4), each(3, 5), each(3, 6), each(3, 7)
/* clang-format on */

/* By header. Other packets have no atoms. */
extern const struct atom_packet atom_packets[256];

/* Returns the packet's size, or 0, changing nothing, if `size` bytes do not hold all of it. */
size_t packet_parse(const struct etm_config *config, struct packet_history *history,
		    const uint8_t *bytes, size_t size, struct packet *packet);

struct timing {
	uint64_t timestamp;
	uint32_t cycles;
};

/* Quicker, for a timestamp or cycle count that is known to be whole. `earlier` is the last. */
struct timing packet_parse_timing(const struct etm_config *config, const uint8_t *bytes,
				  uint64_t earlier, uint32_t cycle_threshold);

/* The first A-sync packet, or NULL. */
const uint8_t *packet_find_sync(const uint8_t *bytes, size_t size);

/* The last one, or NULL. */
const uint8_t *packet_find_last_sync(const uint8_t *bytes, size_t size);

/* The timestamp that follows the first sync point, or 0. */
uint64_t packet_first_timestamp(const struct etm_config *config, const uint8_t *bytes, size_t size);

#endif
