/*
 * What conversions with the same settings share, so that a file is read and learnt once. Any thread
 * may call these functions.
 */
#ifndef INJECT_CODE_SHARED_CODE_H
#define INJECT_CODE_SHARED_CODE_H

#include "decode/etm/flow/blocks.h"
#include "inject/code/code_dirs.h"
#include "inject/code/symbols.h"

/* Open files, and the blocks learnt from them. A full one is replaced; its last user frees it. */
struct code_cache;

struct shared_code {
	struct code_dirs code_dirs;
	struct once kallsyms_reading; /* of the file that the settings name */
	struct symbols kallsyms;
	int kallsyms_error;
	uint64_t kallsyms_state;

	pthread_mutex_t lock; /* guards these two; also held while a line is logged */
	struct code_cache *cache;
	uint32_t users_so_far;

	pthread_mutex_t saving;
	struct table saved; /* by --save-code: what each saved file depends on */
};

struct shared_code *shared_code_new(const struct code_settings *settings) NEVER_NULL;
void shared_code_free(struct shared_code *shared);

/* For one conversion, which also gets a `number` of its own that is not 0. */
struct code_cache *code_cache_hold(struct shared_code *shared, uint32_t *number) NEVER_NULL;
void code_cache_release(struct code_cache *cache);

/* As image_open() with IMAGE_PLAIN, or else zip_entry_open(). The image may be one that others use
 * too. */
struct image *code_cache_open(struct code_cache *cache, const char *path);

/* The store for the next piece of trace. */
struct block_store *code_cache_hold_blocks(struct code_cache *cache) NEVER_NULL;

#endif
