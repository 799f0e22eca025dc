#include "decode/isa/instruction.h"

#include "base/bytes.h"

struct encoding {
	uint32_t mask, value;
	enum instruction_kind kind;
	uint8_t shift, width; /* of the displacement, in instructions */
};

/* From the Arm Architecture Reference Manual, "Branches, Exception Generating and System". */
static const struct encoding encodings[] = {
	{ 0xff000000, 0x54000000, KIND_CONDITIONAL, 5, 19 },	 /* B.cond, BC.cond */
	{ 0xfc000000, 0x14000000, KIND_JUMP, 0, 26 },		 /* B */
	{ 0xfc000000, 0x94000000, KIND_CALL, 0, 26 },		 /* BL */
	{ 0x7e000000, 0x34000000, KIND_CONDITIONAL, 5, 19 },	 /* CBZ, CBNZ */
	{ 0x7e000000, 0x36000000, KIND_CONDITIONAL, 5, 14 },	 /* TBZ, TBNZ */
	{ 0xfffffc1f, 0xd65f0000, KIND_RETURN, 0, 0 },		 /* RET */
	{ 0xffffffff, 0xd61f03c0, KIND_LINK_JUMP, 0, 0 },	 /* BR X30 */
	{ 0xfffffc1f, 0xd61f0000, KIND_INDIRECT_JUMP, 0, 0 },	 /* BR */
	{ 0xfffffc1f, 0xd63f0000, KIND_INDIRECT_CALL, 0, 0 },	 /* BLR */
	{ 0xfffffbe0, 0xd65f0be0, KIND_RETURN, 0, 0 },		 /* RETAx, RETAxSPPCR */
	{ 0xffc0001f, 0x5500001f, KIND_RETURN, 0, 0 },		 /* RETAxSPPC */
	{ 0xfffff81f, 0xd61f081f, KIND_INDIRECT_JUMP, 0, 0 },	 /* BRAxZ */
	{ 0xfffff800, 0xd71f0800, KIND_INDIRECT_JUMP, 0, 0 },	 /* BRAx */
	{ 0xfffff81f, 0xd63f081f, KIND_INDIRECT_CALL, 0, 0 },	 /* BLRAxZ */
	{ 0xfffff800, 0xd73f0800, KIND_INDIRECT_CALL, 0, 0 },	 /* BLRAx */
	{ 0xffffffff, 0xd69f03e0, KIND_EXCEPTION_RETURN, 0, 0 }, /* ERET */
	{ 0xfffffbff, 0xd69f0bff, KIND_EXCEPTION_RETURN, 0, 0 }, /* ERETAx */
	{ 0xfffffbff, 0xd6ff03e0, KIND_EXCEPTION_RETURN, 0, 0 }, /* TEXIT */
	{ 0x7f00c000, 0x74000000, KIND_CONDITIONAL, 5, 9 },	 /* CB<cc>, registers */
	{ 0xff008000, 0x74008000, KIND_CONDITIONAL, 5, 9 },	 /* CBB<cc>, CBH<cc> */
	{ 0x7f004000, 0x75000000, KIND_CONDITIONAL, 5, 9 },	 /* CB<cc>, immediate */
	{ 0xfffff0ff, 0xd50330df, KIND_WAYPOINT, 0, 0 },	 /* ISB */
	{ 0xffffffe0, 0xd5233060, KIND_WAYPOINT, 0, 0 },	 /* TSTART */
};

static int32_t displacement(uint32_t opcode, const struct encoding *encoding)
{
	uint32_t field = opcode >> encoding->shift & ((1U << encoding->width) - 1);
	uint32_t sign = 1U << encoding->width >> 1;

	return ((int32_t)(field ^ sign) - (int32_t)sign) * 4;
}

static bool is_wait(uint32_t opcode)
{
	return (opcode & 0xffffffdf) == 0xd503205f || /* WFE, WFI */
	       (opcode & 0xffffffc0) == 0xd5031000;   /* WFET, WFIT */
}

static const struct encoding *encoding_of(uint32_t opcode)
{
#pragma GCC unroll 32
	for (size_t i = 0; i < sizeof(encodings) / sizeof(encodings[0]); i++) {
		if ((opcode & encodings[i].mask) == encodings[i].value)
			return &encodings[i];
	}
	return NULL;
}

struct a64_instruction a64_classify(uint32_t opcode, bool waits_are_waypoints)
{
	const struct encoding *encoding;

	if (!a64_is_in_branch_group(opcode))
		return (struct a64_instruction){ KIND_PLAIN, 0 };
	encoding = encoding_of(opcode);
	if (encoding)
		return (struct a64_instruction){ encoding->kind, displacement(opcode, encoding) };
	return (struct a64_instruction){ waits_are_waypoints && is_wait(opcode) ? KIND_WAYPOINT
										: KIND_PLAIN,
					 0 };
}

uint32_t a64_retarget(uint32_t opcode, uint64_t distance)
{
	const struct encoding *encoding = encoding_of(opcode);
	uint64_t reach = encoding ? BIT64(encoding->width + 1) : 0;
	uint32_t mask;

	if (!encoding || !encoding->width || distance + reach >= 2 * reach || distance % 4)
		return A64_UDF;
	mask = ((1U << encoding->width) - 1) << encoding->shift;
	return (opcode & ~mask) | ((uint32_t)(distance >> 2) << encoding->shift & mask);
}

static uint32_t older_equivalent(uint32_t opcode)
{
	struct a64_instruction instruction = a64_classify(opcode, false);

	switch (instruction.kind) {
	case KIND_CONDITIONAL:
		return 0x54000000 | ((uint32_t)instruction.displacement / 4 & 0x7ffff)
					    << 5; /* B.EQ */
	case KIND_RETURN:
		return 0xd65f03c0; /* RET */
	case KIND_EXCEPTION_RETURN:
		return 0xd69f03e0; /* ERET */
	default:
		return opcode;
	}
}

void a64_replace_recent_branches(uint8_t *code, size_t size)
{
	static const bool may_be_recent[256] = { [0x55] = true, [0x74] = true, [0x75] = true,
						 [0xd6] = true, [0xf4] = true, [0xf5] = true };

	for (uint8_t *end = code + size / 4 * 4; code < end; code += 4) {
		if (may_be_recent[code[3]])
			store32(code, older_equivalent(a64_opcode_at(code)), false);
	}
}

const char *kind_name(enum instruction_kind kind)
{
	static const char *const names[KIND_COUNT] = {
		"plain",	 "waypoint",	  "conditional", "jump",   "call",
		"indirect-call", "indirect-jump", "link-jump",	 "return", "exception-return",
	};

	return names[kind];
}
