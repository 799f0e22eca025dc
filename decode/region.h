/* The code that a decoder is given for an address. */
#ifndef DECODE_REGION_H
#define DECODE_REGION_H

#include "base/paged_file.h"
#include "decode/isa/instruction.h"
#include "decode/patch.h"

enum {
	REGION_MAX_SIZE = 1 << 30
};

/* Addresses that lie in one piece of code, or in one hole. */
struct code_region {
	uint64_t start;
	uint32_t size;
	uint32_t owner;	     /* tells apart code that is freed before the block store is; else 0 */
	const uint8_t *code; /* NULL if it cannot be read; else see region_read() */
	const void *site;    /* the finder's tag; it comes back in marks */
	bool transient;	     /* the answer may differ after a timestamp or a pause */
	struct paged_file *source;     /* of `code`, or NULL if all of that is in memory */
	const struct patches *patches; /* NULL unless it is a kernel's, which may have any */
};

/* The `size` bytes of code at `offset`, which the region has. */
static inline const uint8_t *region_read(const struct code_region *region, uint32_t offset,
					 uint32_t size)
{
	paged_file_need(region->source, region->code + offset, size);
	return region->code + offset;
}

/* An A64 instruction, that is. */
static inline bool region_has_instruction_at(const struct code_region *region, uint64_t address)
{
	return region->code && region->size >= 4 && address - region->start <= region->size - 4;
}

/* The first patch of the site at an address in the region, or NULL. */
static inline const struct patch *region_patch_at(const struct code_region *region,
						  uint64_t address)
{
	const uint8_t *code = region->code ? region->code + (address - region->start) : NULL;

	return code ? patches_within(region->patches, code, code + 1) : NULL;
}

/* The A64 instruction at `address`. False if the code is not at hand, or may have been patched. */
static inline bool region_opcode(const struct code_region *region, uint64_t address,
				 uint32_t *opcode)
{
	if (!region_has_instruction_at(region, address) || region_patch_at(region, address))
		return false;
	*opcode = a64_opcode_at(region_read(region, (uint32_t)(address - region->start), 4));
	return true;
}

#endif
