/* The --itrace string. */
#ifndef INJECT_ITRACE_H
#define INJECT_ITRACE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum period_unit {
	UNIT_INSTRUCTIONS,
	UNIT_NANOSECONDS,
	UNIT_TICKS
};

enum {
	ITRACE_MAX_DEPTH = 1024,
	ITRACE_DEFAULT_PERIOD = 100000
};

/* All zeros: no --itrace was given. */
struct itrace {
	bool bare;
	bool letters[128];
	uint64_t period; /* 0 if `i` had no number */
	enum period_unit unit;
	uint64_t cycle_period;
	uint64_t skip;
	unsigned stack_depth, chain_depth;
};

struct itrace_error {
	size_t position;
	const char *problem;
};

/* `text` is NULL for a bare --itrace. */
bool itrace_parse(const char *text, struct itrace *itrace, struct itrace_error *error);

/* Whether it has any of the letters. */
bool itrace_has(const struct itrace *itrace, const char *letters);

/* Whether it leaves the choice of samples to us. */
static inline bool itrace_is_automatic(const struct itrace *itrace)
{
	return !itrace_has(itrace, "iybcrfmtaMLGxwpoI");
}

const char *period_unit_name(enum period_unit unit);

#endif
