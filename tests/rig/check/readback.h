/*
 * Reads an uncompressed perf.data, in file or pipe mode, in file order. Anything malformed fails
 * the test. The file is mapped, so its size does not matter.
 */
#ifndef TESTS_RIG_CHECK_READBACK_H
#define TESTS_RIG_CHECK_READBACK_H

#include <stdio.h>

#include "tests/rig/write/capture.h"

struct rig_record {
	uint32_t type;
	uint16_t misc;
	uint64_t offset;	 /* in the file */
	struct rig_span body;	 /* after the header, with the trailer */
	struct rig_span payload; /* what follows an AUXTRACE or TRACING_DATA record */
};

struct readback {
	bool pipe;
	struct rig_event *events; /* an event that the file does not name is called "" */
	size_t event_count;
	struct rig_span features[RIG_FEATURE_LIMIT]; /* data is NULL where absent */

	struct rig_span file;
	struct rig_span data;
	struct rig_span unread;
	FILE *stream; /* instead of the file */
	uint8_t streamed_record[UINT16_MAX];
	uint64_t aligned_sample[(UINT16_MAX + 1) / sizeof(uint64_t)];
};

struct readback *readback_open(const char *path);
/*
 * Reads what a shell command writes in pipe mode, as it comes. A record lasts until the next, no
 * features are kept, and events have no names. Closing fails unless the command succeeded.
 */
struct readback *readback_command(const char *command);
void readback_close(struct readback *file);
void readback_rewind(struct readback *file);

/* These return false at the end. A sample's arrays last until the next sample is parsed. */
bool readback_next_record(struct readback *file, struct rig_record *record);
bool readback_next_sample(struct readback *file, struct rig_sample *sample);

struct rig_sample readback_parse_sample(struct readback *file, const struct rig_record *record);
/* The trailer of a kernel record other than a sample. */
struct stamp readback_stamp(const struct readback *file, const struct rig_record *record);
/* The first event of that name, or NULL. */
const struct rig_event *readback_event(const struct readback *file, const char *name);
/* Whether the sample is of the hardware event `instructions`, whatever that is called. */
bool readback_is_instruction(const struct readback *file, const struct rig_sample *sample);
/* That of the first TIME_CONV record. It rewinds the file. */
struct rig_clock readback_clock(struct readback *file);

uint64_t count_records(const char *path, uint32_t type);

#endif
