/* ETMv4 and ETE packets (Arm IHI 0064, and the ETE chapter of the Arm manual). */
#ifndef DECODE_ETM_PACKET_PACKET_H
#define DECODE_ETM_PACKET_PACKET_H

#include "decode/etm/packet/config.h"

enum {
	PACKET_MAX_SIZE = 32,
	ASYNC_SIZE = 12,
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
	PACKET_CYCLES,
	PACKET_NO_FLOW, /* ignore, event, marker, exception return, instrumentation */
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
	uint64_t addresses[3]; /* newest first */
	uint64_t timestamp;
	uint32_t cycle_threshold;
};

bool packet_history_equal(const struct packet_history *a, const struct packet_history *b);

extern const uint8_t async_packet[ASYNC_SIZE];

struct atom_packet {
	uint32_t bits; /* the oldest atom in bit 0, and E as 1 */
	uint32_t count;
};

/* By header. Other packets have no atoms. */
extern const struct atom_packet atom_packets[256];

/* Returns the packet's size, or 0, changing nothing, if `size` bytes do not hold all of it. */
size_t packet_parse(const struct etm_config *config, struct packet_history *history,
		    const uint8_t *bytes, size_t size, struct packet *packet);

/* The first A-sync packet, or NULL. */
const uint8_t *packet_find_sync(const uint8_t *bytes, size_t size);

/* The last one, or NULL. */
const uint8_t *packet_find_last_sync(const uint8_t *bytes, size_t size);

/* The timestamp that follows the first sync point, or 0. */
uint64_t packet_first_timestamp(const struct etm_config *config, const uint8_t *bytes, size_t size);

#endif
