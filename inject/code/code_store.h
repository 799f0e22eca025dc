/* All the files that a recording maps. Their code is looked for when it is first needed. */
#ifndef INJECT_CODE_CODE_STORE_H
#define INJECT_CODE_CODE_STORE_H

#include "format/record.h"
#include "inject/code/bpf.h"
#include "inject/code/cached_kcore.h"
#include "inject/code/symbols.h"
#include "inject/sideband/spaces.h"

/* Zeros and `options` make an empty one. */
struct code_store {
	const struct code_settings *settings;
	struct search search;
	bool is_prepared, has_etm;
	VEC(struct code_file *) files;
	struct table files_by_name, listed_ids;
	struct code_file *kernel, *guest_kernel;

	struct image *kcore; /* that came with the recording or its kallsyms */
	struct cached_kcore cached_kcore;
	struct bpf_programs bpf_programs;
	struct symbols symbols;
	bool has_kallsyms, has_vmlinux_symbols;
};

void code_store_free(struct code_store *store);

/* Code may be guessed only where a wrong guess shows, and only ETM trace is checked against it. */
static inline bool code_store_may_assume(const struct code_store *store)
{
	return store->has_etm && store->settings->is_checked;
}

/* `kcore_directory` may be NULL. Fails if a file that an option names cannot be read. */
MUST_CHECK int code_store_prepare(struct code_store *store, const struct header *header,
				  const char *kcore_directory, bool any_machine);

/* From a BUILD_ID feature or record. */
void code_store_add_build_ids(struct code_store *store, struct cursor table);

struct code_file *code_store_file(struct code_store *store,
				  const struct mmap_record *mmap) NEVER_NULL;
struct code_file *code_store_bpf(struct code_store *store,
				 const struct mmap_record *mmap) NEVER_NULL;
struct code_file *code_store_patch(struct code_store *store, const uint8_t *bytes,
				   size_t size) NEVER_NULL;

/* What stands for a loaded file where its text is taken to have moved to anonymous memory. */
struct code_file *code_store_moved(struct code_store *store, struct code_file *file) NEVER_NULL;

/* For when much code has been read: a block that is decoded is seldom read again. */
void code_store_drop_pages(const struct code_store *store);

struct extent {
	uint64_t start, end;
	const uint8_t *code; /* at `start`; NULL in a hole */
};

/*
 * Narrows `extent`, which holds `address`, to one piece of code or one hole, and returns the file
 * that it is blamed on. `mapping` may be NULL.
 */
struct code_file *code_store_read(struct code_store *store, const struct mapping *mapping,
				  enum cpu_mode mode, uint64_t address,
				  struct extent *extent) NEVER_NULL;

#endif
