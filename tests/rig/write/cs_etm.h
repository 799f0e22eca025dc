/* The CoreSight metadata of a recording: one block of trace unit registers for each CPU. */
#ifndef TESTS_RIG_WRITE_CS_ETM_H
#define TESTS_RIG_WRITE_CS_ETM_H

#include "tests/rig/write/capture.h"

enum unit_kind {
	UNIT_ETMV4,
	UNIT_ETE,
	UNIT_ETMV3
};

enum {
	CS_ETM_PMU_TYPE = 9
};

/* Bits of TRCCONFIGR. */
enum {
	TRCCONFIGR_BRANCH_BROADCAST = 1 << 3,
	TRCCONFIGR_CYCLE_COUNTS = 1 << 4,
	TRCCONFIGR_CONTEXT_ID = 1 << 6,
	TRCCONFIGR_VMID = 1 << 7,
	TRCCONFIGR_TIMESTAMPS = 1 << 11,
	TRCCONFIGR_RETURN_STACK = 1 << 12,
	TRCCONFIGR_VMID_IS_CONTEXT_ID = 1 << 15,
};

struct trace_unit {
	enum unit_kind kind;
	uint64_t cpu;
	uint64_t trace_id;
	uint64_t config; /* TRCCONFIGR; ETMCR for ETMv3 */
	uint64_t idr0;	 /* ETMCCER for ETMv3 */
	uint64_t idr1;	 /* ETMIDR for ETMv3 */
	uint64_t idr2;
	uint64_t idr8;
	uint64_t authstatus;
	uint64_t devarch;     /* ETE only */
	int64_t ts_source;    /* 1 is virtual time, -1 unknown; version 0 has no room for it */
	unsigned extra_words; /* as a later recorder may add them */
};

/*
 * A unit that does not speculate, with 32-bit context IDs and VMIDs, as etm_writer.h assumes.
 * Its trace ID is 0x10 + 2 * cpu, wrapping around after 48 CPUs.
 */
struct trace_unit trace_unit_default(enum unit_kind kind, unsigned cpu);

/* The AUXTRACE_INFO record, in any metadata version. Those from 1 on are alike. */
void capture_cs_etm_info(struct capture *capture, unsigned version, bool snapshot,
			 const struct trace_unit *units, size_t count);

#endif
