#include "inject/itrace.h"

#include <ctype.h>
#include <string.h>

enum {
	DEFAULT_STACK_DEPTH = 64,
	DEFAULT_CHAIN_DEPTH = 16
};

/* Keeps sums of periods and counts far from overflow. */
#define NUMBER_MAX (UINT64_C(1) << 60)

struct parser {
	const char *at;
	const char *problem;
};

static bool reject(struct parser *parser, const char *at, const char *problem)
{
	*parser = (struct parser){ at, problem };
	return false;
}

static bool at_number(struct parser *parser)
{
	parser->at += strspn(parser->at, " ,");
	return isdigit((unsigned char)*parser->at);
}

static bool take_number(struct parser *parser, uint64_t *number)
{
	const char *start = parser->at;

	for (*number = 0; isdigit((unsigned char)*parser->at); parser->at++) {
		*number = *number * 10 + (uint64_t)(*parser->at - '0');
		if (*number > NUMBER_MAX)
			return reject(parser, start, "this number is too large");
	}
	return true;
}

static bool take_period(struct parser *parser, uint64_t *period, enum period_unit *unit,
			bool needs_unit)
{
	static const struct {
		const char *suffix;
		enum period_unit unit;
		uint64_t scale;
	} units[] = {
		{ "i", UNIT_INSTRUCTIONS, 1 },	     { "t", UNIT_TICKS, 1 },
		{ "ns", UNIT_NANOSECONDS, 1 },	     { "us", UNIT_NANOSECONDS, 1000 },
		{ "ms", UNIT_NANOSECONDS, 1000000 },
	};
	const char *start;

	if (!at_number(parser))
		return true;
	start = parser->at;
	if (!take_number(parser, period))
		return false;
	*period += !*period; /* perf takes 0 for "as often as possible" */
	*unit = UNIT_NANOSECONDS;
	parser->at += strspn(parser->at, " ,");
	for (size_t i = 0; i < sizeof(units) / sizeof(units[0]); i++) {
		if (strncmp(parser->at, units[i].suffix, strlen(units[i].suffix)) != 0)
			continue;
		if (*period > NUMBER_MAX / units[i].scale)
			return reject(parser, start, "this period is too large");
		parser->at += strlen(units[i].suffix);
		*period *= units[i].scale;
		*unit = units[i].unit;
		return true;
	}
	return !*parser->at || !needs_unit ||
	       reject(parser, parser->at, "a period needs a unit: i, t, ms, us or ns");
}

static bool take_depth(struct parser *parser, unsigned *depth, unsigned fallback)
{
	uint64_t number = fallback;
	const char *start = at_number(parser) ? parser->at : NULL;

	if (start && !take_number(parser, &number))
		return false;
	*depth = (unsigned)number;
	return (number && number <= ITRACE_MAX_DEPTH) ||
	       reject(parser, start, "a depth is from 1 to 1024");
}

/* The flags of `e` and `d`, such as -o, mean something only for Intel PT. */
static bool skip_flags(struct parser *parser)
{
	while (*parser->at == '+' || *parser->at == '-') {
		if (!islower((unsigned char)*++parser->at))
			return reject(parser, parser->at, "a flag letter must follow");
		parser->at++;
	}
	return true;
}

static bool take_item(struct parser *parser, struct itrace *itrace)
{
	char letter = *parser->at++;
	enum period_unit ignored;

	if (!strchr("iybcrlLgGsedZTfmtaMxwpoIqA", letter))
		return reject(parser, parser->at - 1, "not an --itrace letter");
	itrace->letters[(int)letter] = true;
	switch (letter) {
	case 'i':
		return take_period(parser, &itrace->period, &itrace->unit, true);
	case 'y':
		return take_period(parser, &itrace->cycle_period, &ignored, false);
	case 'l':
	case 'L':
		return take_depth(parser, &itrace->stack_depth, DEFAULT_STACK_DEPTH);
	case 'g':
	case 'G':
		return take_depth(parser, &itrace->chain_depth, DEFAULT_CHAIN_DEPTH);
	case 's':
		if (!at_number(parser))
			return reject(parser, parser->at,
				      "`s` needs the number of samples to skip");
		return take_number(parser, &itrace->skip);
	case 'e':
	case 'd':
		return skip_flags(parser);
	default:
		return true;
	}
}

bool itrace_parse(const char *text, struct itrace *itrace, struct itrace_error *error)
{
	const char *start = text ? text : "ibefmtaM";
	struct parser parser = { start, NULL };

	*itrace = (struct itrace){ .bare = !text };
	while (*(parser.at += strspn(parser.at, " ,"))) {
		if (!take_item(&parser, itrace)) {
			*error = (struct itrace_error){ (size_t)(parser.at - start),
							parser.problem };
			return false;
		}
	}
	return true;
}

bool itrace_has(const struct itrace *itrace, const char *letters)
{
	while (*letters && !itrace->letters[(int)*letters])
		letters++;
	return *letters;
}

const char *period_unit_name(enum period_unit unit)
{
	return unit == UNIT_INSTRUCTIONS ? "instructions" : unit == UNIT_TICKS ? "ticks" : "ns";
}
