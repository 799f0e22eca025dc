/*
 * With -fpatchable-function-entry, as in a kernel with ftrace, a function starts with NOPs.
 * GCC 12.2 starts its debug information after them. llvm-profgen then takes no call for an entry
 * into it.
 */
#ifndef INJECT_OUTPUT_PROFILE_ENTRIES_H
#define INJECT_OUTPUT_PROFILE_ENTRIES_H

#include "inject/code/image.h"
#include "inject/output/profile/binary.h"

/* Whether some function that the binary calls is like that. `image` is its ELF file. */
bool binary_has_late_entries(const struct binary *binary, struct image *image);

#endif
