/* Small recordings in perf.data for the tests of the command line. */
#ifndef TESTS_E2E_CLI_CAPTURES_H
#define TESTS_E2E_CLI_CAPTURES_H

#include "tests/rig/write/scene.h"

/* The "ip" of the samples of record_etm_loop() at period 1. */
#define LOOP_SAMPLES "4a1000\n4a1004\n4a1000\n4a1004\n"

/* Process 100 has run a loop of two instructions twice. The scene is still open. */
struct scene *start_etm_loop(struct scene_options options);
void record_etm_loop(void);
/* One load, at 0x4a1000 from 0x7f0040. */
void record_spe_load(void);
/* One sample, whose two entries have a straight run between them. */
void record_brbe_stack(void);

/* Converts perf.data to out.data, whatever comes of it. */
struct outcome try_options(const char *options);
/* The options must give exit 2, no output, and a message with this part. Returns the message. */
const char *expect_usage_error(const char *options, const char *part);

#endif
