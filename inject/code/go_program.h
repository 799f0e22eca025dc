/* What Go's linker leaves in a program, even a stripped one. */
#ifndef INJECT_CODE_GO_PROGRAM_H
#define INJECT_CODE_GO_PROGRAM_H

#include "inject/code/function_list.h"
#include "inject/code/image.h"

/* Those in the runtime's own table, if the file has one. The caller has the image's lock. */
void go_program_add_functions(struct functions *functions, const struct image *image);

/*
 * perf knows only GNU's build ID, which Go before 1.24 does not write. For a program that has only
 * Go's, this is an ID of that form; else its size is 0. It takes the image's lock.
 */
struct build_id go_program_id(struct image *image);

/* A copy of such a program that has this ID in place of Go's, so that perf accepts it. */
struct image *go_program_with_id(struct image *image) NEVER_NULL;

#endif
