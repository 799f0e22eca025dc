/* What an instruction does to the flow of control. */
#ifndef DECODE_ISA_INSTRUCTION_H
#define DECODE_ISA_INSTRUCTION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum instruction_kind {
	KIND_PLAIN,
	KIND_WAYPOINT, /* no branch, but traced like one: ISB, TSTART, and on some cores WFI and WFE
			*/
	KIND_CONDITIONAL,
	KIND_JUMP,
	KIND_CALL,
	KIND_INDIRECT_CALL,
	KIND_INDIRECT_JUMP,
	KIND_LINK_JUMP, /* br x30, as at the end of longjmp */
	KIND_RETURN,
	KIND_EXCEPTION_RETURN,
	KIND_COUNT,
};

static inline bool kind_is_branch(enum instruction_kind kind)
{
	return kind >= KIND_CONDITIONAL;
}

static inline bool kind_is_indirect(enum instruction_kind kind)
{
	return kind >= KIND_INDIRECT_CALL;
}

static inline bool kind_is_call(enum instruction_kind kind)
{
	return kind == KIND_CALL || kind == KIND_INDIRECT_CALL;
}

#define A64_UDF 0x00000000U
#define A64_NOP 0xd503201fU
#define A64_B 0x14000000U
#define A64_BL 0x94000000U
#define A64_BR_X16 0xd61f0200U

struct a64_instruction {
	enum instruction_kind kind;
	int32_t displacement; /* of a direct branch */
};

/* Instructions are little-endian whatever the byte order of data. */
static inline uint32_t a64_opcode_at(const uint8_t *code)
{
	return code[0] | (uint32_t)code[1] << 8 | (uint32_t)code[2] << 16 | (uint32_t)code[3] << 24;
}

/* UDF, as in padding: execution never gets past one. */
static inline bool a64_is_undefined(uint32_t opcode)
{
	return opcode >> 16 == 0;
}

/* Branches, exceptions and system instructions. Any other is plain. */
static inline bool a64_is_in_branch_group(uint32_t opcode)
{
	return (opcode & 0x1c000000) == 0x14000000;
}

struct a64_instruction a64_classify(uint32_t opcode, bool waits_are_waypoints);

/* The direct branch with another displacement. UDF if it is no such branch, or cannot reach. */
uint32_t a64_retarget(uint32_t opcode, uint64_t distance);

/*
 * Rewrites the most recent branches as older ones that are traced alike: CB<cc>,
 * RETAxSPPC, RETAxSPPCR and TEXIT. It is for a decoder that would take them for plain instructions.
 */
void a64_replace_recent_branches(uint8_t *code, size_t size);

/* 2 or 4, from the first halfword. */
static inline unsigned t32_size_at(const uint8_t *code)
{
	return code[1] >= 0xe8 ? 4 : 2;
}

const char *kind_name(enum instruction_kind kind);

#endif
