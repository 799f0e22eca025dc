/*
 * What --format=folded, functions and timeline gather from one recording. It is for the thread that
 * commits.
 */
#ifndef INJECT_OUTPUT_CALLS_CALLS_H
#define INJECT_OUTPUT_CALLS_CALLS_H

#include "inject/code/functions.h"
#include "inject/output/calls/thread_names.h"
#include "inject/output/calls/timeline.h"
#include "inject/output/calls/tree.h"
#include "inject/output/output.h"

enum {
	FUNCTION_CACHE_SIZE = 1 << 13
};

/* A function, where it ran. */
struct placed_function {
	uint64_t start, size;
	uint32_t label;
	bool is_stub, is_cold;
};

struct cached_function {
	const struct code_file *file;
	uint64_t address; /* as objdump shows it */
	struct placed_function function;
};

struct calls {
	enum ti_format format;
	bool has_filter;
	struct labels *labels;
	struct call_tree tree;	   /* stays empty for a timeline */
	struct timeline *timeline; /* or NULL */
	struct sideband *sideband;
	struct thread_names names;
	char last_name[THREAD_NAME_SIZE];
	uint32_t last_name_label;
	struct table functions; /* by file */
	struct cached_function cache[FUNCTION_CACHE_SIZE];
	uint64_t instructions; /* that the filters have kept; the clock, if the trace has none */
};

/* Fills a slot of the cache. */
void calls_look_up(struct calls *calls, const struct site *site, uint64_t address,
		   struct cached_function *slot);

static inline struct cached_function *calls_slot_of(struct calls *calls, const struct site *site,
						    uint64_t address)
{
	uint64_t in_file = address - site->bias;

	return &calls->cache[(in_file >> 2 ^ in_file >> 16) % FUNCTION_CACHE_SIZE];
}

static inline struct placed_function calls_function_at(struct calls *calls, const struct site *site,
						       uint64_t address)
{
	struct cached_function *slot = calls_slot_of(calls, site, address);
	struct placed_function function;

	if (slot->address != address - site->bias || slot->file != site->file)
		calls_look_up(calls, site, address, slot);
	function = slot->function;
	function.start += site->bias;
	return function;
}

/* NO_LABEL if the format has no use for it. */
uint32_t calls_thread_label(struct calls *calls, uint32_t tid, uint64_t time);

/* The node below which that thread's stacks lie. */
uint32_t calls_root(struct calls *calls, uint32_t thread_label);

/* The summary's line on how to open folded stacks or a timeline. */
void calls_suggest_viewer(const char *path, FILE *out);

#endif
