/* A file that the recording maps, whether or not we have it. */
#ifndef INJECT_CODE_FILE_H
#define INJECT_CODE_FILE_H

#include "base/text.h"
#include "inject/code/image.h"
#include "inject/code/once.h"

enum file_kind {
	FILE_PLAIN,
	FILE_VDSO,
	FILE_KERNEL,
	FILE_MODULE,
	FILE_GUEST_KERNEL,
	FILE_JITDUMP,	/* stands for the anonymous memory of the process that wrote it */
	FILE_BPF,	/* named by a KSYMBOL record */
	FILE_PATCH,	/* the bytes of a TEXT_POKE record */
	FILE_ANONYMOUS, /* memory that no file backs */
	FILE_UNMAPPED,	/* stands for all addresses that no record covers */
	FILE_GUEST_UNMAPPED,
	FILE_PERF_MAP, /* only while it is searched for */
};

/* Why we do not have it, the more telling reasons last. */
enum shortfall {
	NOT_FOUND,
	WAS_DELETED,
	NOT_READABLE,
	NOT_A_REGULAR_FILE,
	NOT_ELF,
	NOT_A_JITDUMP,
	ONLY_DEBUG_INFO,
	OTHER_BUILD_ID,
	OTHER_MACHINE,
	SEVERAL_FOUND,
	SEVERAL_BUILD_IDS,
	VMLINUX_IGNORED,
	CUT_SHORT, /* only during the search, which then takes that file after all */
};

struct code_file {
	enum file_kind kind;
	enum cpu_mode mode;
	char *path;
	struct build_id mapped_id; /* from the MMAP2 record */
	uint64_t mapped_inode;	   /* likewise, or 0 */
	uint64_t start, end;	   /* of a kernel or module */
	uint64_t reference;	   /* where the symbol in a kernel's name was, or 0 */

	/* Each process's JIT names its own anonymous memory, so each has its own file for that. */
	struct table by_process; /* guarded by the store's lock */
	uint32_t pid;		 /* in such a file; else 0 */

	/*
	 * Records that come later may tell more about a file. Trace that can see them gets another
	 * version of it, so that no result depends on when the file was loaded.
	 */
	const struct listing *late_listing; /* from a BUILD_ID record amid the trace, or NULL */
	struct code_file *kernel;	    /* that a module was loaded into, or NULL */
	struct code_file *next_version;

	/* Set when it is first needed. */
	struct once loading;
	struct build_id id; /* as recorded in any way, else the image's */
	bool id_is_listed;  /* in the recording's table */
	struct image *image;
	enum shortfall shortfall;
	VEC(char *) tried;	/* paths that explain the shortfall */
	char *read_error;	/* says why the first of them is NOT_READABLE */
	char *code_dir_path;	/* if it was found there, where perf will not look */
	const char *assumption; /* why the code may not be what ran, or NULL */
	uint64_t slide;		/* from a kernel's link addresses to where it ran */
	uint64_t text_address;	/* of a linked module's .text, or 0 */
	bool is_cut;		/* no whole copy was found */
	bool may_be_unrelated;	/* nothing but its path ties this machine's file to the recording */
	bool is_in_cached_kcore;
	bool is_named_binary;	   /* its image is the file that --binary names */
	bool refutes_named_kernel; /* the file that an option names as this kernel is another */
	struct kernel_data *kernel_data; /* of a kernel */
	struct once live_search;
	struct patches live_patches; /* of a kernel or module, once they have been asked for */
	struct code_file *moved;     /* stands for its text in anonymous memory */
	struct code_file *original;  /* the other way round */

	/* For the stage that makes samples. */
	bool hit;
	uint64_t gaps, mismatches;
	uint64_t missing_bytes; /* of trace that was lost in those gaps */
};

void file_free(struct code_file *file);

const char *shortfall_text(enum shortfall shortfall);

/* Why trace in it could not be decoded. */
const char *file_shortfall(const struct code_file *file);

static inline bool file_is_kernel(const struct code_file *file)
{
	return file->kind == FILE_KERNEL || file->kind == FILE_GUEST_KERNEL;
}

/* Whether a runtime writes it, and may still be doing so. */
static inline bool file_is_jit_log(const struct code_file *file)
{
	return file->kind == FILE_JITDUMP || file->kind == FILE_PERF_MAP;
}

/* Else only the file that was found gives it, and that may not be what ran. */
static inline bool file_id_was_recorded(const struct code_file *file)
{
	return file->mapped_id.size || file->id_is_listed;
}

/* Whether the trace shows that another file than this one ran. */
static inline bool file_is_refuted(const struct code_file *file)
{
	return file->mismatches && !file_id_was_recorded(file);
}

/* Whether it is a file that the recording has led to, rather than a stand-in for one. */
static inline bool file_has_run(const struct code_file *file)
{
	return file->kind <= FILE_JITDUMP && !file->original &&
	       (file->hit || (file->moved && file->moved->hit));
}

/* The file that has the code, and the symbols, of one that ran. */
static inline const struct code_file *file_original(const struct code_file *file)
{
	return file->original ? file->original : file;
}

/* As perf lists it among the build IDs. */
const char *file_listed_name(const struct code_file *file);

/* Whether a file at `path` is called as one that ran under the `listed` name would be. */
bool is_name_of(const char *path, const char *listed);

/* A module goes by "[some_name]" in one place and by ".../some-name.ko.xz" in another. */
uint64_t module_name_key(const char *path);

#endif
