/* A file that the recording maps, whether or not we have it. */
#ifndef INJECT_CODE_FILE_H
#define INJECT_CODE_FILE_H

#include "inject/code/image.h"

enum file_kind {
	FILE_PLAIN,
	FILE_VDSO,
	FILE_KERNEL,
	FILE_MODULE,
	FILE_GUEST_KERNEL,
	FILE_PATCH,	/* the bytes of a TEXT_POKE record */
	FILE_ANONYMOUS, /* memory that no file backs */
	FILE_UNMAPPED,	/* stands for all addresses that no record covers */
	FILE_GUEST_UNMAPPED,
};

/* Why we do not have it, the more telling reasons last. */
enum shortfall {
	NOT_FOUND,
	NOT_READABLE,
	NOT_A_REGULAR_FILE,
	ONLY_DEBUG_INFO,
	OTHER_BUILD_ID,
	OTHER_MACHINE,
};

struct code_file {
	enum file_kind kind;
	enum cpu_mode mode;
	char *path;
	struct build_id mapped_id; /* from the MMAP2 record */
	uint64_t start, end;	   /* of a kernel or module */
	uint64_t reference;	   /* where the symbol in a kernel's name was, or 0 */

	/* Set when it is first needed. */
	bool searched;
	struct build_id id; /* as recorded in any way, else the image's */
	bool id_is_listed;  /* in the recording's table */
	struct image *image;
	enum shortfall shortfall;
	uint64_t slide; /* from a kernel's link addresses to where it ran */

	/* For the stage that makes samples. */
	bool hit;
	uint64_t gaps, mismatches;
};

/* Why trace in it could not be decoded. */
const char *file_shortfall(const struct code_file *file);

/* The option that would supply it, or NULL. */
const char *file_remedy(const struct code_file *file);

/* As perf lists it among the build IDs. */
const char *file_listed_name(const struct code_file *file);

#endif
