/*
 * What each function did in a run, by the symbols that nm lists. This needs no stack: a function is
 * called when a branch that is no return leads to its start from outside it, or a call does.
 */
#ifndef TESTS_RIG_CHECK_CALLS_H
#define TESTS_RIG_CHECK_CALLS_H

#include "tests/rig/emulate/run.h"

struct run_function {
	uint64_t start, end;
	const char **names; /* demangled, and without ".cold" or ".__part" */
	size_t name_count;
	bool is_cold;
	uint64_t calls, instructions;
};

struct run_functions {
	struct run_function *list; /* those of the program that have a size, by address */
	size_t count;
};

/* These are never freed. The first counts nothing. */
struct run_functions run_symbols_of(const struct run *run);
struct run_functions run_functions_of(const struct run *run);

/* NULL if the address lies in none. */
struct run_function *run_function_at(const struct run_functions *functions, uint64_t address);

bool run_function_is_called(const struct run_function *function, const char *name);

#endif
