/*
 * The table of options. The command parses its arguments and prints its help by it. The library
 * checks the settings by it, and turns them back into words.
 */
#ifndef INJECT_API_OPTIONS_H
#define INJECT_API_OPTIONS_H

#include "inject/output/formats.h"
#include "inject/settings.h"

/* With the type of its field in struct ti_settings. */
enum option_kind {
	OPTION_FLAG,	/* bool */
	OPTION_EITHER,	/* bool, which the second of two choices sets */
	OPTION_CHOICE,	/* an enum, in the order of the choices */
	OPTION_FORMAT,	/* enum ti_format; the table of formats has the choices */
	OPTION_NUMBER,	/* unsigned, from 1; an optional one is 1 if left out */
	OPTION_PERCENT, /* double, with a bool that says that it is set */
	OPTION_TEXT,	/* const char *; an optional one is "" if left out */
	OPTION_LIST,	/* const char *, to which a repeat adds a comma and more */
	OPTION_TEXTS,	/* const char *const *, to which a repeat adds another */
	/* These are the command's alone, and have no field. */
	OPTION_QUIET,
	OPTION_HELP,
	OPTION_VERSION,
	OPTION_IGNORED
};

/* Where it is recorded. The default is the safe one: another value makes outputs out of date. */
enum option_record {
	IN_OUTPUT,  /* in perf.data's command line, the JSON summary and stamps */
	IN_SUMMARY, /* in the last two: it names this machine's files, or changes no sample */
	NOWHERE	    /* it cannot change an output */
};

struct option_entry {
	const char *name;
	char letter;	   /* or 0 */
	const char *value; /* as the help shows it: " FILE", "[=OPTIONAL]", "=this|that" or "" */
	const char *help;
	enum option_kind kind;
	const char *field_name;
	size_t field, is_set_field; /* offsets in struct ti_settings */
	unsigned highest;	    /* of a number */
	enum option_record record;
	const char *advice;  /* for using it with a format that does not take it */
	const char *heading; /* if it is the first of a group in the help */
};

/* In the order of the help. The last has no name. */
extern const struct option_entry option_table[];

/* The name of the option that chooses that format. */
const char *option_for(const struct format *format);

/* The entry's `value`, with the choices that the table of formats has. To be freed. */
char *option_value(const struct option_entry *entry) NEVER_NULL;

/* As messages and words have it, to be freed: "--strip", or "-z" where "-z3" is usual. */
char *option_spelling(const struct option_entry *entry) NEVER_NULL;

/* The word of that place among "=this|that", which is `*length` long; or NULL. */
const char *option_choice(const struct option_entry *entry, unsigned index, size_t *length);

/* Fails for a number that is out of range, or an option that the format does not take. */
MUST_CHECK int options_check(const struct ti_settings *given);

/* Sets the settings' `options`. */
void options_list_words(struct settings *settings);

#endif
