/* A sample with every field that the kernel can write, each with a value of its own. */
#ifndef TESTS_RIG_WRITE_FULL_SAMPLE_H
#define TESTS_RIG_WRITE_FULL_SAMPLE_H

#include "tests/rig/perf_abi.h"

enum {
	/* WEIGHT_STRUCT, the next bit, is another form of WEIGHT. */
	FULL_SAMPLE_FIELD_COUNT = 24,
	FULL_SAMPLE_FIELDS = (1 << FULL_SAMPLE_FIELD_COUNT) - 1,
	FULL_SAMPLE_ID = 77
};

/* The event "full", with these PERF_SAMPLE_* fields. */
struct rig_event full_sample_event(uint64_t fields);

/* The SAMPLE record with these fields, header included. It is never freed. */
struct rig_span full_sample_record(uint64_t fields);

#endif
