/*
 * An input of the two ETM targets. It holds, in order:
 *
 *	a byte of CASE_* flags, and four that choose the cuts
 *	a byte that counts the words of metadata, and those words; the first unit is used
 *	a byte that counts the mappings; for each a 64-bit address, a 16-bit size and the code
 *	the trace of one source, without frames
 */
#ifndef TESTS_FUZZ_ETM_CASE_H
#define TESTS_FUZZ_ETM_CASE_H

#include "decode/etm/decoder.h"
#include "tests/fuzz/fuzz.h"

enum {
	CASE_CHECK_CODE = 1 << 0,
	CASE_TIMESTAMPS = 1 << 1,
	CASE_CYCLES = 1 << 2,
	CASE_OPENCSD = 1 << 3,
	CASE_TRANSIENT = 1 << 4, /* the decoder must ask for code again as time passes */
	CASE_ECHO = 1 << 5,	 /* most unmapped pages hold the first mapping's code */
	CASE_DUMP = 1 << 6,
	CASE_MAX_MAPPINGS = 7,
};

struct case_mapping {
	uint64_t start, size;
	uint8_t *code;
};

struct etm_case {
	unsigned flags;
	uint32_t series;
	struct etm_config config;
	struct case_mapping mappings[CASE_MAX_MAPPINGS];
	size_t mapping_count;
	const uint8_t *trace;
	size_t trace_size;
	struct block_store *store;
};

/* False if the input is no case. Free it either way. */
bool etm_case_read(struct etm_case *etm, const uint8_t *data, size_t size);
void etm_case_free(struct etm_case *etm);

/* The whole trace as one piece. */
struct etm_piece etm_case_piece(struct etm_case *etm);

/* A flow, less the marks that only say where it was cut or what was cached. */
struct story {
	struct buffer events;
	struct mark last; /* if it is the last event */
	uint64_t unsynced_bytes;
	uint64_t lost_bytes[LOSS_CAUSE_COUNT];
	uint64_t lost_by_site; /* a checksum of which site lost how much */
	bool by_opencsd;       /* from the start */
};

/* Frees `actual`. */
void story_require_same(const struct story *expected, struct story *actual);

enum cutting {
	CUT_NOWHERE,
	CUT_AT_SYNCS,
	CUT_ANYWHERE
};

/* Decodes it through decoder.h. */
struct story etm_case_decode(struct etm_case *etm, enum cutting cutting);

#endif
