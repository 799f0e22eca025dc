/* All the files that a recording maps. Their code is looked for when it is first needed. */
#ifndef INJECT_CODE_LIBRARY_H
#define INJECT_CODE_LIBRARY_H

#include "format/record.h"
#include "inject/code/bpf.h"
#include "inject/code/cached_kcore.h"
#include "inject/code/symbols.h"
#include "inject/timeline/spaces.h"

/* Zeros and `options` make an empty one. */
struct library {
	const struct code_options *options;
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

void library_free(struct library *library);

/* Code may be guessed only where a wrong guess shows, and only ETM trace is checked against it. */
static inline bool library_may_assume(const struct library *library)
{
	return library->has_etm && library->options->is_checked;
}

/* `kcore_directory` may be NULL. Fails if a file that an option names cannot be read. */
MUST_CHECK int library_prepare(struct library *library, const struct header *header,
			       const char *kcore_directory, bool any_machine);

/* From a BUILD_ID feature or record. */
void library_add_build_ids(struct library *library, struct cursor table);

struct code_file *library_file(struct library *library, const struct mmap_record *mmap) NEVER_NULL;
struct code_file *library_bpf(struct library *library, const struct mmap_record *mmap) NEVER_NULL;
struct code_file *library_patch(struct library *library, const uint8_t *bytes,
				size_t size) NEVER_NULL;

/* What stands for a loaded file where its text is taken to have moved to anonymous memory. */
struct code_file *library_moved(struct library *library, struct code_file *file) NEVER_NULL;

/* For when much code has been read: a block that is decoded is seldom read again. */
void library_drop_pages(const struct library *library);

struct extent {
	uint64_t start, end;
	const uint8_t *code; /* at `start`; NULL in a hole */
};

/*
 * Narrows `extent`, which holds `address`, to one piece of code or one hole, and returns the file
 * that it is blamed on. `mapping` may be NULL.
 */
struct code_file *library_read(struct library *library, const struct mapping *mapping,
			       enum cpu_mode mode, uint64_t address,
			       struct extent *extent) NEVER_NULL;

#endif
