/* perf's branch types, from what the decoders know. */
#ifndef INJECT_OUTPUT_BRANCH_TYPES_H
#define INJECT_OUTPUT_BRANCH_TYPES_H

#include "decode/exception.h"
#include "decode/isa/instruction.h"
#include "format/branch.h"
#include "inject/plan.h"
#include "inject/sideband/lookup.h"

static inline enum branch_type type_of_kind(enum instruction_kind kind, bool conditional)
{
	static const uint8_t types[KIND_COUNT][2] = {
		[KIND_CONDITIONAL] = { TYPE_CONDITIONAL, TYPE_CONDITIONAL },
		[KIND_JUMP] = { TYPE_JUMP, TYPE_CONDITIONAL },
		[KIND_CALL] = { TYPE_CALL, TYPE_CONDITIONAL_CALL },
		[KIND_INDIRECT_CALL] = { TYPE_INDIRECT_CALL, TYPE_CONDITIONAL_CALL },
		[KIND_INDIRECT_JUMP] = { TYPE_INDIRECT_JUMP, TYPE_INDIRECT_JUMP },
		[KIND_LINK_JUMP] = { TYPE_INDIRECT_JUMP, TYPE_INDIRECT_JUMP },
		[KIND_RETURN] = { TYPE_RETURN, TYPE_CONDITIONAL_RETURN },
		[KIND_EXCEPTION_RETURN] = { TYPE_EXCEPTION_RETURN, TYPE_EXCEPTION_RETURN },
	};

	return types[kind][conditional];
}

/* Of the A64 instruction at `address`: unknown if it is not at hand, or no branch. */
enum branch_type type_of_code(const struct code_region *region, uint64_t address);

/* The type, and the new type if it takes one. */
uint64_t flags_of_exception(enum exception_type type);

static inline bool mode_is_user(enum cpu_mode mode)
{
	return mode == MODE_USER || mode == MODE_GUEST_USER;
}

static inline bool mode_is_guest(enum cpu_mode mode)
{
	return mode == MODE_GUEST_KERNEL || mode == MODE_GUEST_USER;
}

static inline uint64_t flags_of_target(enum cpu_mode mode)
{
	return BRANCH_PRIVILEGE(mode_is_user(mode) ? PRIVILEGE_USER : PRIVILEGE_KERNEL);
}

bool type_is_exception(enum branch_type type);

/* These two are false for exceptions and their returns. */
bool type_is_branch(enum branch_type type);
bool type_is_function_return(enum branch_type type);

/* Exceptions count as calls, and their returns as returns. */
bool type_is_call(enum branch_type type);
bool type_is_return(enum branch_type type);

/* Whether --itrace=c and r let it pass. */
static inline bool type_is_wanted(const struct plan *plan, enum branch_type type)
{
	return (!plan->only_calls && !plan->only_returns) ||
	       (plan->only_calls && type_is_call(type)) ||
	       (plan->only_returns && type_is_return(type));
}

#endif
