/* The /tmp/perf-PID.map in which a runtime names the code that it makes. */
#ifndef INJECT_CODE_PERF_MAP_H
#define INJECT_CODE_PERF_MAP_H

#include "inject/code/code_store.h"
#include "inject/code/function_list.h"

/* What stands for that anonymous memory in one process. For any thread. */
struct code_file *anonymous_file_of(struct code_store *store, struct code_file *common,
				    uint32_t pid) NEVER_NULL;

/* At the end of the trace, counts the losses in those files for the one that they stand for. */
void anonymous_files_add_up(struct code_store *store);

/* The map for a process's anonymous memory or its jitdump. It is to be freed, or NULL. */
struct image *perf_map_find(struct search *search, const struct code_file *file);

/* Adds what that map names, if there is one. */
void perf_map_add_functions(struct functions *functions, struct search *search,
			    const struct code_file *file);

#endif
