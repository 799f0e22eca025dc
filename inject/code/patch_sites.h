/*
 * An arm64 kernel patches its code for the CPU (alternatives) and for static keys (jump labels).
 * Where that may add, remove or redirect a branch, a vmlinux or module cannot say what ran, and a
 * wrong choice need not contradict the trace. Such instructions are an image's `patch_sites`.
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

void patch_sites_find(struct image *image, struct patch_table alternatives,
		      struct patch_table jump_labels);
void patch_sites_find_in_vmlinux(struct image *image);

/* The index of the first site that ends after `address`. */
size_t patch_sites_search(const struct image *image, uint64_t address);

#endif
