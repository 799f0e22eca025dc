/* The command line. */
#ifndef INJECT_CLI_OPTIONS_H
#define INJECT_CLI_OPTIONS_H

#include "inject/settings.h"

enum {
	EXIT_USAGE = 2,
	MAX_THREADS = 256
};

/* Returns -1 to go on, or an exit status after printing help or a complaint. */
int options_parse(int argc, char **argv, struct settings *options);
void options_free(struct settings *options);

#endif
