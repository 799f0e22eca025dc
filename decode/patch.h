/* The places where a kernel rewrites its own code, so that a file cannot say what ran. */
#ifndef DECODE_PATCH_H
#define DECODE_PATCH_H

#include <stdint.h>

#include "base/alloc.h"
#include "base/search.h"

enum patch_form {
	PATCH_KNOWN,   /* the instruction is `opcode` */
	PATCH_UNKNOWN, /* it may do anything */
	PATCH_VENEER,  /* it stands for code, who knows where, that ends in `opcode` */
};

/* One of the things that an instruction may have been. A site has a patch for each of them. */
struct patch {
	const uint8_t *at; /* in the code */
	uint32_t opcode;
	uint8_t form;
	uint8_t condition; /* under which it is there, or 0 if that may change */
	bool is_unlikely;  /* it counts only if nothing else explains the trace */
};

/* That the CPU has a capability, or lacks it. XOR 1 gives the opposite. */
static inline uint8_t patch_condition(unsigned capability, bool is_present)
{
	return capability < UINT8_MAX / 2 ? (uint8_t)(2 * (capability + 1) + is_present) : 0;
}

struct patches {
	VEC(struct patch) list; /* by place */
};

/* The first patch from `from` up to `to`, or NULL. `patches` may be NULL. */
static inline const struct patch *patches_within(const struct patches *patches, const uint8_t *from,
						 const uint8_t *to)
{
	size_t i;

	if (!patches)
		return NULL;
	PARTITION(i, patches->list.count, patches->list.items[i].at < from);
	return i < patches->list.count && patches->list.items[i].at < to ? &patches->list.items[i]
									 : NULL;
}

/* The next patch of the same site, or NULL. */
static inline const struct patch *patch_sibling(const struct patches *patches,
						const struct patch *patch)
{
	return patch + 1 < patches->list.items + patches->list.count && patch[1].at == patch->at
		       ? patch + 1
		       : NULL;
}

#endif
