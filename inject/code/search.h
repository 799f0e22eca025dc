/* Looks for a file's code in all the places where it may be. Code is never guessed. */
#ifndef INJECT_CODE_SEARCH_H
#define INJECT_CODE_SEARCH_H

#include "inject/cli/options.h"
#include "inject/code/file.h"

struct search {
	const struct code_options *options;
	const char *release; /* of the recorded kernel */
	bool any_machine;    /* no Arm code will be read */
	const char *path;    /* the file's, or a better one from the build-ID table */
};

/* Sets the file's image, or its shortfall. Its `id` is the recorded one, if any. */
void search_for(const struct search *search, struct code_file *file);

#endif
