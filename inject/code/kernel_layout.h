/* Where an arm64 kernel has the code and tables that decoding needs to know of. */
#ifndef INJECT_CODE_KERNEL_LAYOUT_H
#define INJECT_CODE_KERNEL_LAYOUT_H

#include <stdint.h>

#define PATCH_NOPS_SYMBOL "alt_cb_patch_nops"

/* Each is 0 if the kernel has no such symbol. */
struct kernel_layout {
	uint64_t text, stext, etext, init_text;
	uint64_t jump_table, jump_table_end;
	uint64_t patch_nops; /* the callback of alternatives that only a capability decides */
	uint64_t ftrace_caller, ftrace_call;
	uint64_t ret_to_user;
};

/* Takes the address if the name is one of the layout's, and has not been seen. */
void kernel_layout_add(struct kernel_layout *layout, const char *name, uint64_t address);

struct kernel_layout kernel_layout_moved(const struct kernel_layout *layout, uint64_t distance);

#endif
