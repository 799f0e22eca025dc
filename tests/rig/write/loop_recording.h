/* The smallest useful recordings, for tests that are about the file and not about the trace. */
#ifndef TESTS_RIG_WRITE_LOOP_RECORDING_H
#define TESTS_RIG_WRITE_LOOP_RECORDING_H

#include "tests/rig/write/scene.h"

#define LOOP_BUILD_ID "00112233445566778899aabbccddeeff00112233"

enum {
	LOOP_PID = 100,
	LOOP_ADDRESS = 0x1000
};

/* A loop of two instructions, with LOOP_BUILD_ID. */
struct tiny_elf loop_elf(void);
/* Starts the process "app", and writes and maps the loop as the file "app". */
void loop_start(struct scene *scene);
/* One AUX record, 1000 ns after the last, in which the loop runs so many times. */
void loop_run(struct scene *scene, unsigned laps);
/* A whole recording. Each AUX record has an AUXTRACE record and a round of its own. */
void loop_record(struct scene_options options, unsigned aux_records, unsigned laps);
/* What --itrace=i1i gives for so many laps, rendered as "ip". */
const char *loop_addresses(unsigned laps);

/* Adds the event "cpu-clock", laid out like a scene's with record times. Returns its index. */
unsigned clock_event_add(struct capture *capture);
/* A sample of that event in the loop's process. */
void clock_sample(struct capture *capture, unsigned event, uint64_t time, uint64_t ip);
/* A capture with no trace: the loop's process and mapping, and that event as event 0. */
struct capture *traceless_capture(const char *path, enum capture_mode mode);

#endif
