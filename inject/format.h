/* What the rest of the program may know of a format. inject/output/formats.c has one for each. */
#ifndef INJECT_FORMAT_H
#define INJECT_FORMAT_H

#include "inject/traceinject.h"

enum medium {
	MEDIUM_RECORDING, /* a perf.data */
	MEDIUM_TEXT,	  /* made from all of the trace, whatever --itrace says */
	MEDIUM_DUMP	  /* text for the `dump_file`, as it comes */
};

struct format {
	enum ti_format id;
	const char *name; /* after --format, or --dump */
	const char *help;
	const struct consumer *consumer;
	enum medium medium;
	bool is_binary;		/* and so not for a terminal */
	bool adds_up;		/* several recordings make one output */
	const char *index;	/* without --binary, the output is a folder with this file */
	const char *extension;	/* that an output's name would suggest it by, or NULL */
	const char *options[4]; /* those that it takes, of the ones that not every format does */
	/* If it does not add up: whether that file, of that size, is one of its outputs. */
	bool (*recognises)(const char *path, uint64_t size);
};

#endif
