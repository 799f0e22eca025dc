#include "inject/output/profile/entries.h"

#include "decode/isa/instruction.h"
#include "inject/code/source_map.h"

enum {
	/* One compiler has built nearly all functions, and each look may read a whole unit. */
	MAX_LOOKS = 8,
	MAX_NOPS = 64,
	OPCODE_SIZE = 4
};

#define A64_BTI_C 0xd503245fU

static uint32_t opcode_at(const struct image *image, uint64_t address)
{
	const uint8_t *code = image_bytes_at(image, address, OPCODE_SIZE);

	return code ? a64_opcode_at(code) : A64_UDF;
}

/* Where the code goes on after the NOPs that the branch calls, or 0 if it calls none. */
static uint64_t address_after_nops(const struct image *image, const struct line *branch)
{
	uint64_t first = branch->to, at;

	if (!kind_is_call(a64_classify(opcode_at(image, branch->from), false).kind))
		return 0;
	first += opcode_at(image, first) == A64_BTI_C ? OPCODE_SIZE : 0;
	for (at = first; at - first < MAX_NOPS * OPCODE_SIZE && opcode_at(image, at) == A64_NOP;)
		at += OPCODE_SIZE;
	return at == first ? 0 : at;
}

static bool is_in_function(struct source_map *map, uint64_t address)
{
	const struct source_frame *frames;

	return source_map_find(map, address, &frames) && frames->function;
}

bool binary_has_late_entries(const struct binary *binary, struct image *image)
{
	struct source_map *map = source_map_of(image);
	unsigned looks = 0;
	bool is_late = false;

	for (size_t i = 0; i < binary->branches.list.count && looks < MAX_LOOKS && !is_late; i++) {
		const struct line *branch = &binary->branches.list.items[i];
		uint64_t body = address_after_nops(image, branch);

		looks += body != 0;
		is_late = body && is_in_function(map, body) && !is_in_function(map, branch->to);
	}
	source_map_free(map);
	return is_late;
}
