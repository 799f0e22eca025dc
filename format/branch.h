/* Branch stack entries. */
#ifndef FORMAT_BRANCH_H
#define FORMAT_BRANCH_H

#include "base/bytes.h"
#include "format/abi.h"

/* `flags` is always in the little-endian layout given by the macros below. */
struct branch {
	uint64_t from, to, flags;
};

enum {
	BRANCH_ENTRY_SIZE = 24
};

#define BRANCH_MISPREDICTED BIT64(0)
#define BRANCH_PREDICTED BIT64(1)
#define BRANCH_IN_TRANSACTION BIT64(2)
#define BRANCH_NOT_TAKEN BIT64(33)
#define BRANCH_CYCLES(cycles) (min64(cycles, 0xffff) << 4)
#define BRANCH_TYPE(type) ((uint64_t)(type) << 20)
#define BRANCH_NEW_TYPE(type) ((uint64_t)(type) << 26)
#define BRANCH_PRIVILEGE(level) ((uint64_t)(level) << 30)
#define BRANCH_RESERVED_BITS (~UINT64_C(0) << 33)

enum branch_type {
	TYPE_UNKNOWN,
	TYPE_CONDITIONAL,
	TYPE_JUMP,
	TYPE_INDIRECT_JUMP,
	TYPE_CALL,
	TYPE_INDIRECT_CALL,
	TYPE_RETURN,
	TYPE_SYSCALL,
	TYPE_SYSRET,
	TYPE_CONDITIONAL_CALL,
	TYPE_CONDITIONAL_RETURN,
	TYPE_EXCEPTION_RETURN,
	TYPE_IRQ,
	TYPE_SYSTEM_ERROR,
	TYPE_NO_TRANSACTION,
	TYPE_EXTENDED, /* see enum branch_new_type */
};

enum branch_new_type {
	NEW_TYPE_ALIGNMENT_FAULT,
	NEW_TYPE_DATA_FAULT,
	NEW_TYPE_INSTRUCTION_FAULT,
	NEW_TYPE_FIQ,
	NEW_TYPE_DEBUG_HALT,
	NEW_TYPE_DEBUG_EXIT,
	NEW_TYPE_DEBUG_INSTRUCTION,
	NEW_TYPE_DEBUG_DATA,
	NEW_TYPE_COUNT,
};

enum branch_privilege {
	PRIVILEGE_UNKNOWN,
	PRIVILEGE_USER,
	PRIVILEGE_KERNEL,
	PRIVILEGE_HYPERVISOR
};

static inline enum branch_type branch_type(const struct branch *branch)
{
	return branch->flags >> 20 & 15;
}

static inline unsigned branch_new_type(const struct branch *branch)
{
	return branch->flags >> 26 & 15;
}

void branches_load(struct branch *to, const uint8_t *from, size_t count, bool big_endian);

/* Returns the address after the last entry. */
uint8_t *branches_store(uint8_t *to, const struct branch *from, size_t count, bool big_endian);

#endif
