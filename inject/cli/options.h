/* The command line. */
#ifndef INJECT_CLI_OPTIONS_H
#define INJECT_CLI_OPTIONS_H

#include "inject/filter.h"
#include "inject/itrace.h"

enum {
	EXIT_USAGE = 2,
	MAX_THREADS = 256
};

enum dump_mode {
	DUMP_NOTHING,
	DUMP_PACKETS,
	DUMP_FLOW
};

struct code_options {
	char *symfs;		    /* the folder alone */
	const char *symfs_argument; /* with its layout, if any */
	bool symfs_is_flat;
	const char *buildid_dir;
	VEC(const char *) code_dirs;
	const char *vmlinux, *kallsyms, *guest_vmlinux;
	bool ignore_vmlinux;
	bool is_checked; /* the trace will show up code that was wrongly assumed */
	bool verbose;
};

enum decoder_choice {
	DECODER_AUTO,
	DECODER_PORTABLE,
	DECODER_OPENCSD
};

struct options {
	const char *input, *output; /* "-" for the standard streams */
	const char *summary;
	struct itrace itrace;
	struct filter filter;
	struct code_options code;
	enum dump_mode dump;
	unsigned threads;
	int zstd_level;
	bool strip, keep_unknown, build_ids;
	enum decoder_choice decoder;
	bool no_code_check, keep_brbe, issue_latency;
	bool strict, quiet;
	double max_loss; /* in percent */
};

/* Returns -1 to go on, or an exit status after printing help or a complaint. */
int options_parse(int argc, char **argv, struct options *options);
void options_free(struct options *options);

#endif
