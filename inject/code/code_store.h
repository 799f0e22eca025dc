/*
 * All the files that a recording maps. Their code is looked for when it is first needed. Once the
 * store is prepared, any thread may call these functions.
 */
#ifndef INJECT_CODE_CODE_STORE_H
#define INJECT_CODE_CODE_STORE_H

#include "format/record.h"
#include "inject/code/bpf.h"
#include "inject/code/search.h"
#include "inject/code/symbols.h"

/* The first record that maps a kernel. */
struct kernel_mapping {
	struct code_file *file; /* or NULL */
	uint64_t sequence;
};

struct code_store {
	/* These do not change once it is prepared. */
	const struct code_settings *settings;
	struct search search;
	bool is_prepared, has_etm, has_kallsyms;
	struct table listed_ids;
	struct image *kcore; /* that came with the recording or its kallsyms */
	struct bpf_programs bpf_programs;
	const struct symbols *kallsyms; /* those of --kallsyms, or else the next */
	struct symbols own_kallsyms;

	/* Guards the rest, and each file's `next_version` and `moved`. Never held for a load. */
	pthread_mutex_t lock;
	VEC(struct code_file *) files;
	struct table files_by_name, late_ids;
	struct kernel_mapping kernel, guest_kernel;
};

void code_store_init(struct code_store *store, const struct code_settings *settings);
void code_store_free(struct code_store *store);

/* Code may be guessed only where a wrong guess shows, and only ETM trace is checked against it. */
static inline bool code_store_may_assume(const struct code_store *store)
{
	return store->has_etm && !store->settings->given->no_code_check;
}

/* `kcore_directory` may be NULL. Fails if a file that an option names cannot be read. */
MUST_CHECK int code_store_prepare(struct code_store *store, const struct header *header,
				  const char *kcore_directory, bool any_machine);

/* Fails if code that was used could not be read, even if another conversion was the reader. */
MUST_CHECK int code_store_check(const struct code_store *store);

/* From a BUILD_ID feature or record. `sequence` is a record's place in the recording. */
void code_store_add_build_ids(struct code_store *store, struct cursor table, uint64_t sequence);

struct code_file *code_store_file(struct code_store *store, const struct mmap_record *mmap,
				  uint64_t sequence) NEVER_NULL;
struct code_file *code_store_bpf(struct code_store *store,
				 const struct mmap_record *mmap) NEVER_NULL;
struct code_file *code_store_patch(struct code_store *store, const uint8_t *bytes,
				   size_t size) NEVER_NULL;

/* What stands for a loaded file where its text is taken to have moved to anonymous memory. */
struct code_file *code_store_moved(struct code_store *store, struct code_file *file) NEVER_NULL;

/*
 * The file as the records before the horizon describe it, with its code if that can be found. For
 * NULL, what stands for the unmapped code of that mode. It may wait for that file, but for no
 * other.
 */
struct code_file *code_store_load(struct code_store *store, struct code_file *file,
				  enum cpu_mode mode, uint64_t horizon) NEVER_NULL;

/* The build ID that the records give the file; its size is 0 if there is none. */
struct build_id code_store_recorded_id(const struct code_store *store,
				       const struct code_file *file);

/* Looks for the file's code, unless that has been done. */
void code_store_find(struct code_store *store, struct code_file *file);

#endif
