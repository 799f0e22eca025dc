/* The command line. */
#ifndef INJECT_CLI_ARGUMENTS_H
#define INJECT_CLI_ARGUMENTS_H

#include "inject/api/options.h"

enum {
	GO_ON = -1,
	EXIT_USAGE = 2
};

struct arguments {
	struct ti_settings settings;
	bool quiet;
	VEC(void *) kept; /* what the settings point to, besides argv */
};

/* These return GO_ON, or an exit status after printing help or a complaint. */
int arguments_parse(int argc, char **argv, struct arguments *arguments);
/* `error` is what the library made of the settings, or NULL. */
int arguments_check(const struct arguments *arguments, const struct ti_error *error);

void arguments_free(struct arguments *arguments);

#endif
