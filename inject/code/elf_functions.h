/* The functions of an ELF file, from its symbols or else from what stripping leaves. */
#ifndef INJECT_CODE_ELF_FUNCTIONS_H
#define INJECT_CODE_ELF_FUNCTIONS_H

#include "inject/code/function_list.h"
#include "inject/code/image.h"

/* A complete list. `debug` may be NULL, and `path` is for notes. The caller has the image's lock.
 */
struct functions *elf_functions_read(struct image *image, struct image *debug,
				     const char *path) NEVER_NULL;

/* Adds those of a module, at the addresses that it was linked for. */
void elf_functions_add_module(struct functions *functions, const struct image *linked);

#endif
