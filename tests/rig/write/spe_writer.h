/* Writes the packets and records of the Statistical Profiling Extension. */
#ifndef TESTS_RIG_WRITE_SPE_WRITER_H
#define TESTS_RIG_WRITE_SPE_WRITER_H

#include "tests/rig/util.h"

/* Packet headers, less their size or index. */
enum {
	SPE_HEADER_END = 0x01,
	SPE_HEADER_EXTENDED = 0x20,
	SPE_HEADER_EVENTS = 0x42,
	SPE_HEADER_SOURCE = 0x43,
	SPE_HEADER_OPERATION = 0x48,
	SPE_HEADER_CONTEXT = 0x64,
	SPE_HEADER_TIMESTAMP = 0x71,
	SPE_HEADER_COUNTER = 0x98,
	SPE_HEADER_ADDRESS = 0xb0,
};

/* Bits of the events packet. */
enum {
	SPE_RETIRED = 1 << 1,
	SPE_L1_ACCESS = 1 << 2,
	SPE_L1_MISS = 1 << 3,
	SPE_TLB_ACCESS = 1 << 4,
	SPE_TLB_MISS = 1 << 5,
	SPE_NOT_TAKEN = 1 << 6,
	SPE_MISPREDICTED = 1 << 7,
	SPE_LLC_ACCESS = 1 << 8,
	SPE_LLC_MISS = 1 << 9,
	SPE_REMOTE = 1 << 10,
	SPE_IN_TRANSACTION = 1 << 16,
	SPE_L2_ACCESS = 1 << 19,
	SPE_L2_MISS = 1 << 20,
	SPE_MODIFIED = 1 << 21,
	SPE_RECENTLY_FETCHED = 1 << 22,
	SPE_SNOOPED = 1 << 23,
};

/* An operation: its class above its payload. Add the flags of a branch to SPE_BRANCH. */
enum {
	SPE_OTHER = 0x000,
	SPE_LOAD = 0x100,
	SPE_STORE = 0x101,
	SPE_BRANCH = 0x200,

	SPE_CONDITIONAL = 0x01,
	SPE_INDIRECT = 0x02,
	SPE_IS_CALL = 0x08,
	SPE_IS_RETURN = 0x10,
	SPE_IS_NEITHER = 0x18,
};

/* A data source, which may be 0. */
#define SPE_SOURCE(value) (0x10000U | (value))

/* A sampled operation. Those after `latency` get a packet only if they are not 0. */
struct spe_op {
	uint64_t pc;
	unsigned el;
	unsigned operation;
	uint64_t events;
	uint16_t latency;

	uint16_t issue_latency;
	uint16_t translation_latency;
	uint64_t target;
	uint64_t previous_target;
	uint64_t address;
	uint64_t physical;
	uint32_t source;
	uint32_t context_el1;
	uint32_t context_el2;
	uint64_t ticks;
};

struct spe_style {
	bool extended;	    /* two-byte headers, wherever a packet has that form */
	bool wide;	    /* the largest size, wherever a packet has a choice */
	unsigned alignment; /* of the record's end, by padding before its last packet */
};

/* The header's size field says how much of the payload is written. */
void spe_packet(struct blob *out, uint8_t header, uint64_t payload);
/* An address or a counter. An index above 7 always takes the extended header. */
void spe_indexed(struct blob *out, uint8_t header, unsigned index, uint64_t payload, bool extended);
/* All of a record but its last packet. */
void spe_record_body(struct blob *out, const struct spe_op *op, struct spe_style style);
void spe_record(struct blob *out, const struct spe_op *op, struct spe_style style);

#endif
