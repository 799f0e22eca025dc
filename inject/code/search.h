/* Looks for a file's code in all the places where it may be. Code is never guessed in silence. */
#ifndef INJECT_CODE_SEARCH_H
#define INJECT_CODE_SEARCH_H

#include "format/header.h"
#include "inject/code/file.h"
#include "inject/code/shared_code.h"

struct search {
	const struct code_settings *settings;
	char *release;		   /* of the recorded kernel */
	bool any_machine;	   /* no Arm code will be read */
	bool is_same_host;	   /* by its name */
	VEC(char *) caches;	   /* by build ID */
	struct build_id binary_id; /* of --binary */

	struct code_cache *cache;
	uint32_t number; /* tells its own code from that of others who use the cache */
};

/* Fails if a file or folder that an option names cannot be read. */
MUST_CHECK int search_check_settings(const struct code_settings *settings);

/* It fails likewise. Free it either way. */
MUST_CHECK int search_init(struct search *search, const struct code_settings *settings,
			   const struct header *header, bool any_machine);
void search_free(struct search *search);

/*
 * Sets the file's image, or its shortfall. Its `id` is the recorded one, if any. `path` is the
 * file's, or a better one from the build-ID table. Threads may search for different files at once.
 */
void search_for(struct search *search, struct code_file *file, const char *path);

/* The map that a JIT wrote to that path, or NULL. */
struct image *search_for_perf_map(struct search *search, const char *path);

/* The answer to ASK_OWN_VDSO. */
uint64_t own_vdso_state(void);

/* The folders of perf's build-ID caches, as one number. */
uint64_t search_caches_state(const struct code_settings *settings);

#endif
