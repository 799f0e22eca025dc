/* Records of the Statistical Profiling Extension: one sampled operation each. */
#ifndef DECODE_SPE_PARSER_H
#define DECODE_SPE_PARSER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum spe_event {
	SPE_RETIRED = 1 << 1,
	SPE_L1D_ACCESS = 1 << 2,
	SPE_L1D_REFILL = 1 << 3,
	SPE_TLB_ACCESS = 1 << 4,
	SPE_TLB_WALK = 1 << 5,
	SPE_NOT_TAKEN = 1 << 6,
	SPE_MISPREDICTED = 1 << 7,
	SPE_LLC_ACCESS = 1 << 8,
	SPE_LLC_MISS = 1 << 9,
	SPE_REMOTE_ACCESS = 1 << 10,
	SPE_IN_TRANSACTION = 1 << 16,
	SPE_L2D_ACCESS = 1 << 19,
	SPE_L2D_MISS = 1 << 20,
	SPE_DATA_MODIFIED = 1 << 21,
	SPE_RECENTLY_FETCHED = 1 << 22,
	SPE_DATA_SNOOPED = 1 << 23,
};

enum spe_operation {
	SPE_OTHER,
	SPE_SIMD,
	SPE_LOAD,
	SPE_STORE,
	SPE_BRANCH
};

const char *spe_operation_name(enum spe_operation operation);

/* The payload of a branch's operation packet. */
enum {
	SPE_BRANCH_CONDITIONAL = 1 << 0,
	SPE_BRANCH_INDIRECT = 1 << 1,
	SPE_BRANCH_ROLE = 3 << 3, /* 0 on cores that do not say */
	SPE_BRANCH_CALL = 1 << 3,
	SPE_BRANCH_RETURN = 2 << 3,
};

/* Packets that a record may lack, and whose absence is not the same as 0. */
enum {
	SPE_HAS_PC = 1 << 0,
	SPE_HAS_SOURCE = 1 << 1,
	SPE_HAS_CONTEXT_EL1 = 1 << 2,
	SPE_HAS_CONTEXT_EL2 = 1 << 3,
	SPE_HAS_LATENCY = 1 << 4,
	SPE_HAS_ISSUE_LATENCY = 1 << 5,
	SPE_HAS_TRANSLATION_LATENCY = 1 << 6,
};

struct spe_record {
	uint64_t pc, target, previous_target;
	uint64_t data_address, physical_address;
	uint64_t timestamp;
	uint64_t events;
	uint16_t source; /* this and the next two load as one word, to look up the data source */
	uint8_t has;
	uint8_t operation;   /* an enum spe_operation */
	uint32_t context[2]; /* CONTEXTIDR_EL1 and _EL2 */
	uint16_t latency, issue_latency, translation_latency;
	uint8_t detail; /* the operation packet's payload */
	uint8_t level, target_level;
};

/* Only a host kernel at EL2 (VHE) has upper-half addresses there, or sets that context. */
static inline bool spe_record_shows_vhe(const struct spe_record *record)
{
	return (record->level == 2 && record->pc >> 63) || record->has & SPE_HAS_CONTEXT_EL2;
}

enum {
	SPE_COUNTER_COUNT = 32
};

/* By index: the total, issue and translation latencies, and then whatever the core counts. */
struct spe_counters {
	uint32_t present; /* a bit each */
	uint16_t values[SPE_COUNTER_COUNT];
};

/* Counts the bytes that are skipped in search of a record. It runs on from call to call. */
struct spe_skipped {
	size_t bytes;
	size_t zeros;	/* at their end: padding, unless more is skipped */
	bool is_exempt; /* up to the next record, as what a snapshot overwrote is no loss */
};

/* An entry without SPE_HAS_PC stands for bad bytes. */
struct spe_records {
	struct spe_record *items;
	size_t count, capacity;
	struct spe_skipped skipped;
	size_t sifted; /* how many records were left out as unwanted */

	/* If `keeps_counters`, which is slow, each item has `counters`, to be freed too. */
	bool keeps_counters;
	struct spe_counters *counters;
};

enum {
	SPE_RECORD_MAX_SIZE = 2048
};

/*
 * What decoding learns in order to go faster; its results do not depend on it. A record is wanted
 * for any of these events or operations, which are a bit each. Release it with free().
 */
struct known_layouts *known_layouts_new(uint32_t events, uint32_t operations);

/*
 * Appends the wanted records in `bytes`, and returns how many bytes at the end start another: fewer
 * than SPE_RECORD_MAX_SIZE. `*resyncing` is set while it looks for a record after bad bytes.
 */
size_t spe_decode(struct known_layouts *known, const uint8_t *bytes, size_t size, bool *resyncing,
		  struct spe_records *records);

/* The offset of what seems to be the start of the last whole record, or `size`. */
size_t spe_guess_boundary(const uint8_t *bytes, size_t size);

/* Whether a buffer starts with SPE records, to tell it from other trace. */
bool spe_looks_like_records(const uint8_t *bytes, size_t size);

/* Whether it does, and one of them is such as spe_record_shows_vhe() looks for. */
bool spe_buffer_shows_vhe(const uint8_t *bytes, size_t size);

/* The lowest timestamp of the records that a buffer starts with, or 0. */
uint64_t spe_buffer_first_timestamp(const uint8_t *bytes, size_t size);

#endif
