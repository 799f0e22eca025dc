/* Runs the product, perf and other programs, and finds them. No string here is ever freed. */
#ifndef TESTS_RIG_COMMAND_H
#define TESTS_RIG_COMMAND_H

#include "tests/rig/util.h"

struct outcome {
	int status; /* the exit code, or 128 plus the signal */
	const char *out;
	const char *err;
	long peak_kib; /* resident memory of the largest process */
};

/* Each takes a line for sh, so pipes and redirections work. Standard input is empty. */
struct outcome run_shell(const char *format, ...) RIG_PRINTF(1);
/* With --threads, it is shown enough cores to start them. */
struct outcome run_traceinject(const char *format, ...) RIG_PRINTF(1);
/* $PERF, else perf. */
struct outcome run_perf(const char *format, ...) RIG_PRINTF(1);

/* Fails with the standard error unless the status is 0: must(run_perf("script")).out */
struct outcome must(struct outcome outcome);

/* Trims every line and reduces runs of blanks to one space, for comparing perf's columns. */
const char *squeeze(const char *text);

/* $TRACEINJECT, else the binary of the build that this executable belongs to. */
const char *traceinject_path(void);
/* A tool built from tests/tools. */
const char *tool_path(const char *name);
/* An arm64 program built from tests/programs. */
const char *program_path(const char *name);
/* A file or folder under $TRACEINJECT_CORPUS. */
const char *corpus_path(const char *name);

/* Names a folder with the two programs that the corpus's simpleperf recordings trace. */
#define SIMPLEPERF_SYMFS "TRACEINJECT_SIMPLEPERF_SYMFS"
const char *lacks_simpleperf_programs(void);

bool corpus_is_present(void);
bool program_is_installed(const char *name);

#endif
