/* Turns a recording into one as simpleperf writes it. */
#ifndef TESTS_RIG_WRITE_SIMPLEPERF_H
#define TESTS_RIG_WRITE_SIMPLEPERF_H

#include "tests/rig/write/capture.h"

enum {
	SIMPLEPERF_FEATURE_INIT_MAP = 134
};

struct simpleperf_options {
	bool init_map;	 /* -a: the COMM and MMAP2 records are in a header feature */
	bool compressed; /* -z: records are in zstd frames, and each AUXTRACE payload in its own */
};

void simpleperf_rewrite(const char *input, const char *output, struct simpleperf_options options);

#endif
