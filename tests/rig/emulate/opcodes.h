/* What an A64 instruction does to the flow of control. */
#ifndef TESTS_RIG_EMULATE_OPCODES_H
#define TESTS_RIG_EMULATE_OPCODES_H

#include "tests/rig/emulate/run.h"

/* An `eret` is RUN_PLAIN, as no program has one. */
static inline enum run_kind run_kind_of(uint32_t opcode)
{
	static const struct {
		uint32_t mask;
		uint32_t value;
		enum run_kind kind;
	} encodings[] = {
		{ 0xfc000000, 0x14000000, RUN_JUMP },
		{ 0xfc000000, 0x94000000, RUN_CALL },
		{ 0xff000000, 0x54000000, RUN_CONDITIONAL }, /* b.cond */
		{ 0x7c000000, 0x34000000, RUN_CONDITIONAL }, /* cbz, cbnz, tbz, tbnz */
		{ 0xfeff0000, 0xd61f0000, RUN_INDIRECT_JUMP },
		{ 0xfeff0000, 0xd63f0000, RUN_INDIRECT_CALL },
		{ 0xffff0000, 0xd65f0000, RUN_RETURN },
		{ 0xffe0001f, 0xd4000001, RUN_SYSCALL },
		{ 0xfffff0ff, 0xd50330df, RUN_ISB },
	};

	for (size_t i = 0; i < COUNT_OF(encodings); i++)
		if ((opcode & encodings[i].mask) == encodings[i].value)
			return encodings[i].kind;
	return RUN_PLAIN;
}

#endif
