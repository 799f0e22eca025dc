/* A random A64 program, and a random but valid trace of it. */
#ifndef TESTS_RIG_WRITE_RANDOM_TRACE_H
#define TESTS_RIG_WRITE_RANDOM_TRACE_H

#include <stdint.h>

/*
 * Writes perf.data, in an encoding that the seed also chooses. Returns the instructions that a
 * decoder can see, as render_samples() shows "tid mode ip".
 */
const char *record_random_trace(uint64_t seed, unsigned steps);

/*
 * The same with all that stops the fast path a hundred times rarer, and with timestamps as dense
 * as Linux asks for. With some seeds a few of them run back.
 */
const char *record_calm_trace(uint64_t seed, unsigned steps);

#endif
