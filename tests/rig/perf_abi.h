/* The vocabulary of perf.data that the capture builder and the reader share. */
#ifndef TESTS_RIG_PERF_ABI_H
#define TESTS_RIG_PERF_ABI_H

#include <linux/perf_event.h>

#include "tests/rig/util.h"

#define RIG_PERF_MAGIC 0x32454c4946524550ULL /* "PERFILE2" */

/* Record types that <linux/perf_event.h> lacks, at least in older versions. */
enum {
	RIG_RECORD_AUX_OUTPUT_HW_ID = 21,
	RIG_RECORD_ATTR = 64,
	RIG_RECORD_TRACING_DATA = 66,
	RIG_RECORD_BUILD_ID = 67,
	RIG_RECORD_FINISHED_ROUND = 68,
	RIG_RECORD_ID_INDEX = 69,
	RIG_RECORD_AUXTRACE_INFO = 70,
	RIG_RECORD_AUXTRACE = 71,
	RIG_RECORD_AUXTRACE_ERROR = 72,
	RIG_RECORD_EVENT_UPDATE = 78,
	RIG_RECORD_TIME_CONV = 79,
	RIG_RECORD_FEATURE = 80,
	RIG_RECORD_COMPRESSED = 81,
	RIG_RECORD_FINISHED_INIT = 82,
	RIG_RECORD_COMPRESSED2 = 83,
};

enum {
	RIG_FEATURE_TRACING_DATA = 1,
	RIG_FEATURE_BUILD_ID = 2,
	RIG_FEATURE_HOSTNAME = 3,
	RIG_FEATURE_OSRELEASE = 4,
	RIG_FEATURE_VERSION = 5,
	RIG_FEATURE_ARCH = 6,
	RIG_FEATURE_NRCPUS = 7,
	RIG_FEATURE_CPUID = 9,
	RIG_FEATURE_CMDLINE = 11,
	RIG_FEATURE_EVENT_DESC = 12,
	RIG_FEATURE_BRANCH_STACK = 15,
	RIG_FEATURE_PMU_MAPPINGS = 16,
	RIG_FEATURE_AUXTRACE = 18,
	RIG_FEATURE_COMPRESSED = 27,
	RIG_FEATURE_LIMIT = 256,
};

enum {
	RIG_FILE_HEADER_SIZE = 104,
	RIG_PIPE_HEADER_SIZE = 16,
	RIG_MAX_ATTR_SIZE = 256,
	RIG_AUX_FLAG_RAW = 0x100, /* CoreSight trace without frames */
};

struct rig_event {
	const char *name;
	union {
		struct perf_event_attr attr; /* the builder takes a size of 0 as 128 */
		uint8_t attr_bytes[RIG_MAX_ATTR_SIZE];
	};
	const uint64_t *ids;
	size_t id_count;
};

/* A branch stack entry. */
struct rig_branch {
	uint64_t from;
	uint64_t to;
	uint64_t flags;
};

/* Where the fields of rig_branch.flags start. */
enum {
	RIG_BRANCH_MISPREDICTED = 0,
	RIG_BRANCH_PREDICTED = 1,
	RIG_BRANCH_IN_TRANSACTION = 2,
	RIG_BRANCH_ABORT = 3,
	RIG_BRANCH_CYCLES = 4,
	RIG_BRANCH_TYPE = 20,
	RIG_BRANCH_SPEC = 24,
	RIG_BRANCH_NEW_TYPE = 26,
	RIG_BRANCH_PRIV = 30,
	RIG_BRANCH_NOT_TAKEN = 33,
	RIG_BRANCH_RESERVED = 34,
};

/* RIG_BRANCH_FLAG(TYPE, PERF_BR_CALL) | RIG_BRANCH_FLAG(CYCLES, 7) */
#define RIG_BRANCH_FLAG(field, value) ((uint64_t)(value) << RIG_BRANCH_##field)

/* A sample, to write or as read. Its event's sample_type decides which fields are in the file. */
struct rig_sample {
	unsigned event;	  /* index, in the order of the file */
	const char *name; /* of the event; set by the reader */
	uint16_t cpumode; /* PERF_RECORD_MISC_USER and so on */
	uint64_t id;	  /* the builder takes 0 as the event's ID for this CPU */
	uint64_t ip;
	int32_t pid;
	int32_t tid;
	uint64_t time;
	uint64_t addr;
	int32_t cpu;
	uint64_t period;
	const uint64_t *callchain;
	size_t callchain_count;
	const void *raw;
	size_t raw_size;
	uint64_t hw_idx;
	const struct rig_branch *branches;
	size_t branch_count;
	uint64_t weight;
	uint64_t data_src;
	uint64_t phys_addr;
	const void *aux;
	size_t aux_size;
};

/* Who wrote a record, where and when: the contents of its sample_id trailer. */
struct stamp {
	int32_t pid;
	int32_t tid;
	uint64_t time;
	int32_t cpu;
	unsigned event; /* index of the event that owns the record */
};

#endif
