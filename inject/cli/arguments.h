/* The command line. */
#ifndef INJECT_CLI_OPTIONS_H
#define INJECT_CLI_OPTIONS_H

#include "base/alloc.h"
#include "inject/traceinject.h"

enum {
	GO_ON = -1,
	EXIT_USAGE = 2
};

struct options {
	struct ti_settings settings;
	bool quiet;
	/* What the settings point to, besides the arguments. */
	VEC(const char *) code_dirs;
	VEC(char *) joined_lists;
};

struct option_entry {
	const char *name;
	char letter;	   /* or 0 */
	const char *value; /* as the help shows it: " FILE", "[=OPTIONAL]", "=this|that" or "" */
	const char *help;
	int (*set)(struct options *options, const struct option_entry *entry, const char *value);
	size_t field;	     /* its offset in struct options, for those `set` that are shared */
	const char *heading; /* if it is the first of a group in the help */
};

/* In the order of the help. The last has no name. */
extern const struct option_entry option_table[];

/* These return GO_ON, or an exit status after printing help or a complaint. */
int options_parse(int argc, char **argv, struct options *options);
/* `error` is what the library made of the settings, or NULL. */
int options_check(const struct options *options, const struct ti_error *error);

void options_free(struct options *options);

#endif
