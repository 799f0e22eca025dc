/* What a code store does for a kernel and its modules, which run elsewhere than their files say. */
#ifndef INJECT_CODE_KERNEL_H
#define INJECT_CODE_KERNEL_H

#include "inject/code/code_store.h"
#include "inject/code/trampoline.h"

struct kernel_data *kernel_data_new(void) NEVER_NULL;
void kernel_data_free(struct kernel_data *data);

/* Opens the kallsyms and the kcore. `kcore_directory` may be NULL. */
MUST_CHECK int kernel_read_symbols(struct code_store *store, const char *kcore_directory);

/* These are steps in loading a file. The first is for any file, the others need its image. */
void kernel_look_in_cache(struct code_store *store, struct code_file *file);
void kernel_place(const struct code_store *store, struct code_file *file);
void kernel_link_module(struct code_store *store, struct code_file *file);

/* The copy of a running kernel that holds a loaded file's code, or NULL. */
const struct image *kernel_kcore(const struct code_store *store, const struct code_file *file);

/* The running kernel's symbols, for a loaded file of it. There may be none. */
const struct symbols *code_store_kallsyms(const struct code_store *store,
					  const struct code_file *file);

/* Of a loaded kernel, with the address that it had in the running one. */
const struct trampoline *kernel_trampoline(const struct code_store *store,
					   const struct code_file *kernel) NEVER_NULL;

/* See patch_sites_find_live(). They are in the file's kcore, or else in its image. */
const struct patches *kernel_live_patches(struct code_store *store,
					  struct code_file *file) NEVER_NULL;

#endif
