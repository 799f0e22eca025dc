#include "inject/output/branch_types.h"

#define EXTENDED(type) (BRANCH_TYPE(TYPE_EXTENDED) | BRANCH_NEW_TYPE(type))

enum branch_type type_of_code(const struct code_region *region, uint64_t address)
{
	uint32_t opcode;

	if (!region_opcode(region, address, &opcode))
		return TYPE_UNKNOWN;
	return type_of_kind(a64_classify(opcode, false).kind, false);
}

uint64_t flags_of_exception(enum exception_type type)
{
	static const uint64_t flags[EXCEPTION_TYPE_COUNT] = {
		[EXCEPTION_OTHER] = BRANCH_TYPE(TYPE_IRQ),
		[EXCEPTION_CALL] = BRANCH_TYPE(TYPE_SYSCALL),
		[EXCEPTION_TRAP] = BRANCH_TYPE(TYPE_IRQ),
		[EXCEPTION_IRQ] = BRANCH_TYPE(TYPE_IRQ),
		[EXCEPTION_FIQ] = EXTENDED(NEW_TYPE_FIQ),
		[EXCEPTION_SYSTEM_ERROR] = BRANCH_TYPE(TYPE_SYSTEM_ERROR),
		[EXCEPTION_ALIGNMENT] = EXTENDED(NEW_TYPE_ALIGNMENT_FAULT),
		[EXCEPTION_INSTRUCTION_FAULT] = EXTENDED(NEW_TYPE_INSTRUCTION_FAULT),
		[EXCEPTION_DATA_FAULT] = EXTENDED(NEW_TYPE_DATA_FAULT),
		[EXCEPTION_DEBUG_HALT] = EXTENDED(NEW_TYPE_DEBUG_HALT),
		[EXCEPTION_DEBUG_INSTRUCTION] = EXTENDED(NEW_TYPE_DEBUG_INSTRUCTION),
		[EXCEPTION_DEBUG_DATA] = EXTENDED(NEW_TYPE_DEBUG_DATA),
	};

	return flags[type];
}

bool type_is_exception(enum branch_type type)
{
	return type == TYPE_SYSCALL || type == TYPE_IRQ || type == TYPE_SYSTEM_ERROR ||
	       type == TYPE_EXTENDED;
}

bool type_is_call(enum branch_type type)
{
	return type == TYPE_CALL || type == TYPE_INDIRECT_CALL || type == TYPE_CONDITIONAL_CALL ||
	       type_is_exception(type);
}

bool type_is_function_return(enum branch_type type)
{
	return type == TYPE_RETURN || type == TYPE_CONDITIONAL_RETURN;
}

bool type_is_return(enum branch_type type)
{
	return type_is_function_return(type) || type == TYPE_SYSRET ||
	       type == TYPE_EXCEPTION_RETURN;
}

bool type_is_branch(enum branch_type type)
{
	return !type_is_exception(type) && type_is_return(type) == type_is_function_return(type);
}
