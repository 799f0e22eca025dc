/*
 * Writes a perf.data, record by record, straight to a file. It checks nothing, so it can write
 * malformed files too. scene.h sets one up for ETM in a single call.
 *
 * Add the events before the first record. In pipe mode, features must come before it too.
 */
#ifndef TESTS_RIG_WRITE_CAPTURE_H
#define TESTS_RIG_WRITE_CAPTURE_H

#include "tests/rig/perf_abi.h"

enum capture_mode {
	CAPTURE_FILE,
	CAPTURE_PIPE
};

struct capture;

/* The path "-" is standard output. */
struct capture *capture_create(const char *path, enum capture_mode mode);
/* Completes the file and frees the capture. */
void capture_finish(struct capture *capture);

/* Returns the event's index. An event with no IDs is given one. */
unsigned capture_add_event(struct capture *capture, const struct rig_event *event);
/* The stored event, which may be changed until the first record. */
struct rig_event *capture_event(struct capture *capture, unsigned index);
/* The ID that the event's records carry on this CPU. */
uint64_t capture_event_id(struct capture *capture, unsigned index, int cpu);

/* Sets or replaces a feature. EVENT_DESC, AUXTRACE and BUILD_ID are made unless set here. */
void capture_feature(struct capture *capture, unsigned feature, const void *data, size_t size);
void capture_string_feature(struct capture *capture, unsigned feature, const char *string);
void capture_omit_feature(struct capture *capture, unsigned feature);
/* Sets the features that describe an arm64 Neoverse N1 machine. */
void capture_machine(struct capture *capture, unsigned cpus);
/* Adds to the build-ID table. The ID is in hexadecimal; the mode is PERF_RECORD_MISC_USER etc. */
void capture_build_id(struct capture *capture, const char *path, const char *build_id,
		      uint16_t cpumode);

/* The file offset at which the next record will start. */
uint64_t capture_offset(struct capture *capture);
/* Any bytes at all. */
void capture_bytes(struct capture *capture, const void *data, size_t size);
/* A record of any type, without a trailer; the body is written as it is. */
void capture_record(struct capture *capture, uint32_t type, uint16_t misc, const void *body,
		    size_t size);
/* A record of any type; the body is padded to 8 bytes and given the trailer. */
void capture_stamped(struct capture *capture, struct stamp stamp, uint32_t type, uint16_t misc,
		     const void *body, size_t size);

struct rig_auxtrace {
	uint64_t offset; /* of the data in its AUX buffer's stream */
	uint64_t reference;
	uint32_t index; /* of the AUX buffer */
	int32_t tid;	/* -1 in a system-wide recording */
	int32_t cpu;	/* -1 in a per-thread recording */
};

/* An AUXTRACE record and its data, padded to 8 bytes as perf does, and entered in the index. */
void capture_auxtrace(struct capture *capture, struct rig_auxtrace where, const void *data,
		      size_t size);
/* The record alone, for huge data: follow it with `size` bytes through capture_bytes(). */
void capture_auxtrace_header(struct capture *capture, struct rig_auxtrace where, uint64_t size);

/* The records below are about the stamp's pid and tid. */

struct rig_mapping {
	uint64_t start;
	uint64_t size;
	uint64_t offset;
	const char *path;
	uint16_t cpumode;     /* 0 means user */
	uint32_t protection;  /* MMAP2 only; 0 means read and execute */
	const char *build_id; /* MMAP2 only; hexadecimal, or NULL for the inode form */
};

void capture_mmap(struct capture *capture, struct stamp stamp, struct rig_mapping mapping);
void capture_mmap2(struct capture *capture, struct stamp stamp, struct rig_mapping mapping);
void capture_comm(struct capture *capture, struct stamp stamp, const char *name);
/* A COMM record with the exec flag. */
void capture_exec(struct capture *capture, struct stamp stamp, const char *name);
void capture_fork(struct capture *capture, struct stamp child, int parent_pid, int parent_tid);
void capture_exit(struct capture *capture, struct stamp stamp);
void capture_itrace_start(struct capture *capture, struct stamp stamp);

enum switch_direction {
	SWITCHED_IN,
	SWITCHED_OUT
};

void capture_switch(struct capture *capture, struct stamp stamp, enum switch_direction direction);
/* The other thread is the next one when switching out, and the previous one when in. */
void capture_switch_cpu_wide(struct capture *capture, struct stamp stamp,
			     enum switch_direction direction, int other_pid, int other_tid);

/* The flags are PERF_AUX_FLAG_* and RIG_AUX_FLAG_RAW. */
void capture_aux(struct capture *capture, struct stamp stamp, uint64_t offset, uint64_t size,
		 uint64_t flags);
/* AUX_OUTPUT_HW_ID for the stamp's CPU: version 0.1, or version 0 if the sink is negative. */
void capture_trace_id(struct capture *capture, struct stamp stamp, uint8_t trace_id, int64_t sink);
/* The type is 3 for CoreSight (see cs_etm.h) and 4 for SPE. */
void capture_auxtrace_info(struct capture *capture, uint32_t type, const uint64_t *words,
			   size_t count);

struct rig_clock {
	uint64_t shift;
	uint64_t multiplier;
	uint64_t zero;
	uint64_t cycles; /* with mask, describes a short counter */
	uint64_t mask;	 /* 0 for a full-width counter */
};

void capture_time_conv(struct capture *capture, struct rig_clock clock);
/* The perf time of a counter value. */
uint64_t rig_clock_time(struct rig_clock clock, uint64_t ticks);

void capture_finished_round(struct capture *capture);
/* Fields that rig_sample lacks (registers, user stack and so on) are written empty. */
void capture_sample(struct capture *capture, const struct rig_sample *sample);

#endif
