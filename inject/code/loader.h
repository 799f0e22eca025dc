/* The part of the code store that gives a file its build ID and its code. */
#ifndef INJECT_CODE_LOADER_H
#define INJECT_CODE_LOADER_H

#include "inject/code/cached_kcore.h"
#include "inject/code/code_store.h"

/* What a kernel shares with its modules. Each part is made when it is first needed. */
struct kernel_data {
	struct once kcore_search, symbol_reading;
	struct cached_kcore kcore;
	struct symbols symbols; /* of its vmlinux */
};

struct kernel_data *kernel_data_new(void) NEVER_NULL;
void kernel_data_free(struct kernel_data *data);

/* Remembers an entry of the recording's build-ID table. The caller has the store's lock. */
void loader_list(struct code_store *store, const struct build_id_entry *entry, uint64_t sequence);

/* The file's entry, if it came amid the trace and before the horizon. Also under the lock. */
const struct listing *loader_late_listing(const struct code_store *store,
					  const struct code_file *file, uint64_t horizon);

/* Does its work once for each file, without the store's lock. */
void loader_load(struct code_store *store, struct code_file *file);

/* The copy of a running kernel that holds a loaded file's code, or NULL. */
const struct image *loader_cached_kcore(const struct code_file *file);

/* The running kernel's symbols, for a loaded file of it. There may be none. */
const struct symbols *loader_kallsyms(const struct code_store *store, const struct code_file *file);

#endif
