/* Names the stubs of an A64 file's procedure linkage table for their targets. */
#ifndef INJECT_CODE_PLT_H
#define INJECT_CODE_PLT_H

#include "inject/code/functions.h"

/* `functions` has the file's symbols, in any order. The caller has the image's lock. */
void plt_add_stubs(struct functions *functions, const struct image *image);

#endif
