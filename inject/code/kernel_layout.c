#include "inject/code/kernel_layout.h"

#include <stddef.h>
#include <string.h>

#include "base/alloc.h"

#define SYMBOL(name, field)                                 \
	{                                                   \
		name, offsetof(struct kernel_layout, field) \
	}
static const struct {
	const char *name;
	size_t field;
} symbols[] = {
	SYMBOL("_text", text),
	SYMBOL("_stext", stext),
	SYMBOL("__start___jump_table", jump_table),
	SYMBOL("__stop___jump_table", jump_table_end),
	SYMBOL(PATCH_NOPS_SYMBOL, patch_nops),
	SYMBOL("ftrace_caller", ftrace_caller),
	SYMBOL("ftrace_call", ftrace_call),
	SYMBOL("_etext", etext),
	SYMBOL("_sinittext", init_text),
	SYMBOL("ret_to_user", ret_to_user),
};

static uint64_t *field_of(struct kernel_layout *layout, size_t symbol)
{
	return (uint64_t *)((char *)layout + symbols[symbol].field);
}

void kernel_layout_add(struct kernel_layout *layout, const char *name, uint64_t address)
{
#pragma GCC unroll 16
	for (size_t i = 0; i < ARRAY_SIZE(symbols); i++) {
		if (name[0] == symbols[i].name[0] && name[1] == symbols[i].name[1] &&
		    !*field_of(layout, i) && strcmp(name, symbols[i].name) == 0)
			*field_of(layout, i) = address;
	}
}

struct kernel_layout kernel_layout_moved(const struct kernel_layout *layout, uint64_t distance)
{
	struct kernel_layout moved = *layout;

	for (size_t i = 0; i < ARRAY_SIZE(symbols); i++)
		*field_of(&moved, i) += *field_of(&moved, i) ? distance : 0;
	return moved;
}
