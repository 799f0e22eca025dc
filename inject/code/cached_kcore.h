/* The copies of a running kernel that `perf buildid-cache --kcore` keeps, one for each boot. */
#ifndef INJECT_CODE_CACHED_KCORE_H
#define INJECT_CODE_CACHED_KCORE_H

#include "inject/code/search.h"

/* All zeros is an empty one. */
struct cached_kcore {
	struct image *image;
	struct symbols kallsyms;
	struct table modules; /* their addresses, by module_name_key() */
};

/* Opens the newest copy of that kernel that has `symbol` at `address`, if there is one. */
void cached_kcore_find(struct cached_kcore *kcore, const struct search *search,
		       const struct build_id *id, const char *symbol, uint64_t address);
void cached_kcore_free(struct cached_kcore *kcore);

/* Whether the module was at the same address when the copy was made. */
bool cached_kcore_has_module(const struct cached_kcore *kcore, const struct code_file *module);

#endif
