/*
 * The binaries that ran, with what it takes to name their addresses. A build outlives the recording
 * that has led to it, so its symbols and lines are read once for any number of recordings.
 */
#ifndef INJECT_OUTPUT_BUILDS_H
#define INJECT_OUTPUT_BUILDS_H

#include "base/json.h"
#include "inject/code/functions.h"
#include "inject/code/source_map.h"

/* Its addresses are those that objdump shows: see struct site. */
struct build {
	/* These tell it from others. Without its file, addresses depend on where it was loaded. */
	char *path; /* as recorded */
	struct build_id id;
	bool is_found, is_refuted;
	uint64_t loaded_at;
	uint32_t pid; /* whose anonymous memory it is, or 0 */

	bool is_kernel; /* or one of its modules */
	struct functions *functions;
	struct source_map *source; /* NULL without debug information */
	struct image *code;	   /* or NULL */
	uint64_t function_bias, code_bias;

	/* For the user. */
	uint64_t weight; /* its share of all that was counted */
	void *state;
};

/* All zeros is an empty one. */
struct builds {
	bool needs_lines;
	bool is_early; /* they are added amid the trace, which has yet to show if another file ran
			*/
	VEC(struct build *) list;
	struct table by_identity;
};

/* For a loaded file. One thread at a time. */
struct build *builds_add(struct builds *builds, struct code_store *store,
			 const struct code_file *ran) NEVER_NULL;

/* Puts them in an order that does not depend on that of the recordings. */
void builds_sort(struct builds *builds);

/* Its user's `state` has been freed. */
void builds_free(struct builds *builds);

/* These add to the summaries: which of the builds with a weight lack lines, and what to do. */
void builds_print_text(const struct builds *builds, FILE *out);
void builds_print_json(const struct builds *builds, struct json *json);

/* What a site takes from an address in a file whose symbols have the addresses at which it ran. */
static inline uint64_t fixed_bias_of(const struct code_file *file)
{
	return file->kind == FILE_MODULE ? file->text_address : file->slide;
}

/* For any thread. The same function has the same address; see function_name(). */
static inline const struct function *build_function(const struct build *build, uint64_t address)
{
	return functions_find(build->functions, address + build->function_bias);
}

/* As source_map_find(). */
static inline size_t build_frames(const struct build *build, uint64_t address,
				  const struct source_frame **frames)
{
	return build->source ? source_map_find(build->source, address, frames) : 0;
}

/* The `size` bytes of code at the address, or NULL. */
const uint8_t *build_code(const struct build *build, uint64_t address, size_t size);

#endif
