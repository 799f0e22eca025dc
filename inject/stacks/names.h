/* The labels of one recording's functions and threads. */
#ifndef INJECT_STACKS_NAMES_H
#define INJECT_STACKS_NAMES_H

#include "inject/code/functions.h"
#include "inject/sideband/lookup.h"
#include "inject/stacks/labels.h"
#include "inject/stacks/thread_names.h"

enum {
	FUNCTION_CACHE_SIZE = 1 << 13
};

/* A function, where it ran. */
struct placed_function {
	uint64_t start, size;
	uint32_t label;
	bool is_stub, is_cold;
};

/* For one thread at a time. All zeros is an empty one. */
struct function_cache {
	struct cached_function {
		const struct code_file *file;
		uint64_t address; /* as objdump shows it */
		struct placed_function function;
	} slots[FUNCTION_CACHE_SIZE];
};

/*
 * Zeros and the first three make a new one. It is for one thread at a time, in the order of the
 * recording, but any thread may use the files that it has given out.
 */
struct names {
	struct sideband *sideband;
	struct labels *labels;
	/* Spells a name as the format has it. `file` is NULL for a thread's. On any thread. */
	uint32_t (*add_label)(struct labels *labels, const char *name,
			      const struct code_file *file);

	struct table files;
	struct function_cache cache;
	struct thread_names threads;
	char last_name[THREAD_NAME_SIZE];
	uint32_t last_label;
};

void names_free(struct names *names);

/* Reads the symbols, unless that has been done. */
const struct named_file *names_of_file(struct names *names,
				       const struct code_file *file) NEVER_NULL;

uint32_t names_of_thread(struct names *names, uint32_t tid, uint64_t time);

/* Fills a slot of a cache. `file` is the site's. */
void named_file_look_up(const struct named_file *file, const struct site *site, uint64_t address,
			struct cached_function *slot);

static inline struct cached_function *function_slot(struct function_cache *cache,
						    const struct site *site, uint64_t address)
{
	uint64_t in_file = address - site->bias;

	return &cache->slots[(in_file >> 2 ^ in_file >> 16) % FUNCTION_CACHE_SIZE];
}

static inline struct placed_function function_at(struct function_cache *cache,
						 const struct named_file *file,
						 const struct site *site, uint64_t address)
{
	struct cached_function *slot = function_slot(cache, site, address);
	struct placed_function function;

	if (slot->address != address - site->bias || slot->file != site->file)
		named_file_look_up(file, site, address, slot);
	function = slot->function;
	function.start += site->bias;
	return function;
}

#endif
