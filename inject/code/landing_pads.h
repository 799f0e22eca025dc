/*
 * Where the unwinder enters a function to run a C++ handler or destructor, and from which calls.
 * That is in .gcc_except_table, which stripping leaves.
 */
#ifndef INJECT_CODE_LANDING_PADS_H
#define INJECT_CODE_LANDING_PADS_H

#include "inject/code/image.h"

/* Those at an address as objdump shows it: `*count` in a row. Any thread may ask. */
const struct landing_pad *landing_pads_at(struct image *image, uint64_t address, size_t *count);

#endif
