/*
 * Writes ETMv4 and ETE packets. A zeroed writer is ready for use.
 *
 * What a decoder makes of them: an atom runs from the current address through the next branch
 * (or ISB), and says whether it was taken. A taken indirect branch is followed by its target
 * address. An exception runs up to, and not including, its preferred return address, which for
 * an `svc` is the next instruction. Then comes the handler's address, or in a user-only trace,
 * etm_resume().
 */
#ifndef TESTS_RIG_WRITE_ETM_WRITER_H
#define TESTS_RIG_WRITE_ETM_WRITER_H

#include "tests/rig/util.h"

struct pe_context {
	unsigned el;
	bool secure;
	bool aarch32;
	bool has_context_id;
	uint32_t context_id;
	bool has_vmid;
	uint32_t vmid;
};

/* An exception level alone, or with a thread in the context ID or in the VMID. */
#define AT_EL(level) ((struct pe_context){ .el = (level) })
#define AT_EL_TID(level, tid) \
	((struct pe_context){ .el = (level), .has_context_id = true, .context_id = (tid) })
#define AT_EL_VMID(level, tid) \
	((struct pe_context){ .el = (level), .has_vmid = true, .vmid = (tid) })

enum address_form {
	ADDRESS_BEST,  /* the shortest that the history allows */
	ADDRESS_MATCH, /* one of the last three addresses */
	ADDRESS_SHORT_1,
	ADDRESS_SHORT_2,
	ADDRESS_LONG_32,
	ADDRESS_LONG_64,
};

enum exception_number {
	EXC_RESET = 0,
	EXC_DEBUG_HALT = 1,
	EXC_CALL = 2,
	EXC_TRAP = 3,
	EXC_SYSTEM_ERROR = 4,
	EXC_INSTRUCTION_DEBUG = 6,
	EXC_DATA_DEBUG = 7,
	EXC_ALIGNMENT = 10,
	EXC_INSTRUCTION_FAULT = 11,
	EXC_DATA_FAULT = 12,
	EXC_IRQ = 14,
	EXC_FIQ = 15,
};

struct etm_writer {
	unsigned cycle_threshold; /* not 0 turns cycle counts on in the next trace info */
	unsigned timestamp_bytes; /* the fewest that a timestamp takes, changed or not */
	bool thumb;		  /* addresses are T32 */

	struct blob bytes; /* lacks the pending atoms: read it through etm_bytes() */
	uint64_t atoms;	   /* pending, oldest in bit 0 */
	unsigned atom_count;
	struct {
		uint64_t address;
		bool thumb;
	} history[3];
	unsigned history_count;
	uint64_t timestamp;
	bool timestamp_is_base; /* the next one may be written as a difference */
};

/* Everything written so far. The caller may cut it short, damage it or empty it. */
struct blob *etm_bytes(struct etm_writer *etm);
void etm_writer_free(struct etm_writer *etm);

/* What an AUX record begins with: async, trace info, trace on, address with context. */
void etm_start(struct etm_writer *etm, uint64_t address, struct pe_context context);
/* A periodic sync point, with no gap: async, trace info, address with context. */
void etm_sync(struct etm_writer *etm, uint64_t address, struct pe_context context);
/* The end of a gap: trace on, address with context. */
void etm_resume(struct etm_writer *etm, uint64_t address, struct pe_context context);

void etm_async(struct etm_writer *etm);
void etm_trace_info(struct etm_writer *etm);
void etm_trace_on(struct etm_writer *etm);
void etm_overflow(struct etm_writer *etm);

/* Atoms wait for the next packet of another kind, and are packed into the best formats. */
void etm_atom(struct etm_writer *etm, bool taken);
/* Oldest first, such as "EEN". A space ends a packet, which lets a test choose the formats. */
void etm_atoms(struct etm_writer *etm, const char *pattern);

void etm_address(struct etm_writer *etm, uint64_t address);
void etm_address_as(struct etm_writer *etm, uint64_t address, enum address_form form);
void etm_context(struct etm_writer *etm, struct pe_context context);
void etm_address_context(struct etm_writer *etm, uint64_t address, struct pe_context context);
/* The form is ADDRESS_LONG_32 or ADDRESS_LONG_64. */
void etm_address_context_as(struct etm_writer *etm, uint64_t address, struct pe_context context,
			    enum address_form form);
/* ETE only: the branch at this address was taken, and none before it. */
void etm_source_address(struct etm_writer *etm, uint64_t address, enum address_form form);

void etm_exception(struct etm_writer *etm, enum exception_number number, uint64_t return_address);
/* The same, where that address also stands for the target of the branch just before. */
void etm_exception_at_target(struct etm_writer *etm, enum exception_number number,
			     uint64_t return_address);
/* ETMv4 only: follows the atom of an `eret`. */
void etm_exception_return(struct etm_writer *etm);

void etm_timestamp(struct etm_writer *etm, uint64_t ticks);
void etm_timestamp_cycles(struct etm_writer *etm, uint64_t ticks, uint32_t cycles);
/* From ETE 1.1 and ETMv4.6 on: the next timestamp is that of the instruction before this. */
void etm_timestamp_marker(struct etm_writer *etm);
/* In the shortest of the three formats. The count is at least the threshold. */
void etm_cycles(struct etm_writer *etm, uint32_t cycles);
void etm_cycles_unknown(struct etm_writer *etm);

/* Any other packet, or rubbish: ETM_RAW(etm, 0x2d, 0x01) */
#define ETM_RAW(etm, ...)                                          \
	blob_put(etm_bytes(etm), (const uint8_t[]){ __VA_ARGS__ }, \
		 sizeof((const uint8_t[]){ __VA_ARGS__ }))

#endif
