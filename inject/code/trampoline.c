/* Its place and its alias are read from the code, as kallsyms often lacks its symbols. */
#include "inject/code/trampoline.h"

#include "decode/isa/instruction.h"

#define MSR_TPIDRRO_X30 0xd51bd07eU

enum {
	VECTOR_TABLE_SIZE = 0x800,
	FIRST_USER_VECTOR = 0x400,
	/* Only some page tables and other small sections follow it. */
	MAX_DISTANCE = 1 << 20,
	/* From `ret_to_user` to the jump into the trampoline; Linux 6.12 has a third of this. */
	MAX_EXIT_INSTRUCTIONS = 256,
};

/* Those of the trampoline serve only user code, and first save a register. */
static bool is_vector_table(const struct image *image, uint64_t address)
{
	const uint8_t *code = image_bytes_at(image, address, FIRST_USER_VECTOR + 4);

	return code && a64_opcode_at(code) == A64_UDF &&
	       a64_opcode_at(code + FIRST_USER_VECTOR) == MSR_TPIDRRO_X30;
}

/* The last run of vector tables before `end`. */
static struct trampoline find_vectors(const struct image *image, uint64_t end)
{
	struct trampoline found = { .address = end - end % VECTOR_TABLE_SIZE };

	for (; end && end - found.address < MAX_DISTANCE; found.address -= VECTOR_TABLE_SIZE) {
		if (is_vector_table(image, found.address - VECTOR_TABLE_SIZE))
			found.size += VECTOR_TABLE_SIZE;
		else if (found.size)
			break;
	}
	return found;
}

/* Applies a 64-bit MOVN, MOVZ or MOVK to `value`. False for any other instruction. */
static bool move_wide(uint32_t opcode, uint64_t *value)
{
	unsigned shift = 16 * (opcode >> 21 & 3);
	uint64_t part = (uint64_t)(opcode >> 5 & 0xffff) << shift;

	switch (opcode & 0xff800000) {
	case 0x92800000:
		*value = ~part;
		return true;
	case 0xd2800000:
		*value = part;
		return true;
	case 0xf2800000:
		*value = (*value & ~(UINT64_C(0xffff) << shift)) | part;
		return true;
	default:
		return false;
	}
}

static bool is_adrp(uint32_t opcode)
{
	return (opcode & 0x9f000000) == 0x90000000;
}

/*
 * The return to user mode builds one address from three moves. That is the alias of the exit,
 * which follows the vectors; but older kernels build the vectors' alias, and then add to it.
 */
static uint64_t find_alias(const struct image *image, uint64_t ret_to_user, uint64_t vectors_size)
{
	uint64_t value = 0;
	unsigned moves = 0;

	for (uint64_t i = 0; i < MAX_EXIT_INSTRUCTIONS; i++) {
		const uint8_t *code = image_bytes_at(image, ret_to_user + 4 * i, 4);

		if (!code)
			break;
		if (move_wide(a64_opcode_at(code), &value))
			moves++;
		else if (moves >= 3 && value >> 63 && value % VECTOR_TABLE_SIZE == 0)
			return is_adrp(a64_opcode_at(code)) ? value : value - vectors_size;
		else
			moves = 0;
	}
	return 0;
}

struct trampoline trampoline_find(const struct image *image, const struct kernel_layout *layout)
{
	struct trampoline found = find_vectors(image, layout->init_text);

	/* Older kernels have it at the end of their text. */
	if (!found.size)
		found = find_vectors(image, layout->etext);
	found.alias = found.size ? find_alias(image, layout->ret_to_user, found.size) : 0;
	found.size = found.alias ? found.size + TRAMPOLINE_EXIT_SIZE : 0;
	return found;
}
