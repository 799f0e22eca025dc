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
	uint8_t role;
};

/* For one thread at a time. All zeros is an empty one. */
struct function_cache {
	struct cached_function {
		const struct code_file *file;
		uint64_t address; /* as objdump shows it */
		struct placed_function function;
	} slots[FUNCTION_CACHE_SIZE];
};

/* A file that ran. Any thread may use it. */
struct named_file {
	const struct names *names;
	const struct code_file *file;
	enum symbol_sources sources;
	struct once reading;
	struct functions *functions; /* once they are needed */
	_Atomic uint32_t *labels;    /* of each of those, or 0 */
	struct named_file *judged;   /* see names_of_file() */

	/* See clues.h. */
	struct once preparing;
	uint64_t clues_start, clue_count;
	_Atomic uint8_t *clues;
};

/* It is for one thread at a time, in the order of the recording, unless a function says otherwise.
 */
struct names {
	struct sideband *sideband;
	struct labels *labels; /* NULL for call chains, which only ask where functions lie */
	/* Spells a name as the format has it. `file` is NULL for a thread's. On any thread. */
	uint32_t (*add_label)(struct labels *labels, const char *name,
			      const struct code_file *file);

	pthread_mutex_t lock; /* for the next */
	struct table files;
	struct function_cache cache;
	struct thread_names threads;
	struct table ledgers; /* for the thread that commits: see ledgers_commit() */
	char last_name[THREAD_NAME_SIZE];
	uint32_t last_label;
};

/* With `labels`, set `add_label` too. */
struct names *names_new(struct sideband *sideband, struct labels *labels) NEVER_NULL;

/* `names` may be NULL. */
void names_free(struct names *names);

/* For any thread. */
struct named_file *names_find_file(struct names *names, const struct code_file *file) NEVER_NULL;

/* The same, but without the file's own symbols if by its first use the trace has refuted it. */
struct named_file *names_of_file(struct names *names, const struct code_file *file) NEVER_NULL;

/* Reads its symbols, unless that has been done. */
void named_file_read(struct named_file *file);

/* `file` is the site's. `*start` gets the address at which the function ran. */
struct function *named_file_function(struct named_file *file, const struct site *site,
				     uint64_t address, uint64_t *start) NEVER_NULL;

uint32_t names_of_thread(struct names *names, uint32_t tid, uint64_t time);

/* Fills a slot of a cache. `file` is the site's. */
void named_file_look_up(struct named_file *file, const struct site *site, uint64_t address,
			struct cached_function *slot);

static inline struct cached_function *function_slot(struct function_cache *cache,
						    const struct site *site, uint64_t address)
{
	uint64_t in_file = address - site->bias;

	return &cache->slots[(in_file >> 2 ^ in_file >> 16) % FUNCTION_CACHE_SIZE];
}

static inline struct placed_function function_at(struct function_cache *cache,
						 struct named_file *file, const struct site *site,
						 uint64_t address)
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
