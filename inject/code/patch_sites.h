/*
 * An arm64 kernel patches its code for the CPU (alternatives), for static keys (jump labels) and
 * for ftrace. Where that may add, remove or redirect a branch, a file cannot say what ran, and a
 * wrong choice need not contradict the trace. This lists what each such instruction may have been.
 */
#ifndef INJECT_CODE_PATCH_SITES_H
#define INJECT_CODE_PATCH_SITES_H

#include "inject/code/image.h"

#define ALTERNATIVES_SECTION ".altinstructions"
#define JUMP_LABELS_SECTION "__jump_table"

/* Its entries hold distances from themselves. */
struct patch_table {
	struct cursor entries;
	uint64_t address;
};

/* Sets the image's `patches` and `jump_labels`, and keeps the patches that it has. */
void patch_sites_find(struct image *image, struct patch_table alternatives,
		      struct patch_table jump_labels);

/* The same for a vmlinux, once. It also sets its `layout`. */
void patch_sites_find_in_vmlinux(struct image *image);

/* Where to look for what a running kernel may patch at any time. */
struct live_code {
	const struct image *image;	     /* a kcore, or else the file's own */
	uint64_t start, end;		     /* in that image */
	const struct image *file;	     /* the vmlinux or linked module, or NULL */
	uint64_t slide;			     /* from that file to `image` */
	uint64_t jump_table, jump_table_end; /* in `image`, for want of a file; or 0 */
	uint64_t ftrace_caller, ftrace_call; /* likewise, where they are from there; or 0 */
};

/* Adds every patch of that code, with those of static keys and ftrace. */
void patch_sites_find_live(struct patches *patches, const struct live_code *code);

#endif
