#include "tests/rig/check/agreement.h"

#include <inttypes.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/rig/command.h"

enum {
	PERFETTO_DEPTH = 512,
	TICKS_PER_NS = 10000
};

enum figure {
	SELF_INSTRUCTIONS,
	TOTAL_INSTRUCTIONS,
	SELF_NS,
	TOTAL_NS,
	WALL_NS,
	MAX_WALL_NS,
	FIGURE_COUNT
};

/* Functions of one name are one here, as folded stacks do not tell their files apart. */
struct function {
	const char *name;
	unsigned rows;
	uint64_t table[FIGURE_COUNT], folded[FIGURE_COUNT], timeline[FIGURE_COUNT];
	const void *seen_in;
};

static int by_name(const void *left, const void *right)
{
	return strcmp(((const struct function *)left)->name,
		      ((const struct function *)right)->name);
}

static struct function *function_named(void **functions, const char *name)
{
	struct function **found = tfind(&(struct function){ .name = name }, functions, by_name);
	struct function *function = found ? *found : rig_alloc(sizeof(*function));

	if (!found) {
		function->name = rig_format("%s", name);
		tsearch(function, functions, by_name);
	}
	return function;
}

static char *text_of(const char *path)
{
	return (char *)rig_read_file(path).data;
}

/* The seven decimals of a time in microseconds. */
static int64_t ticks_after(const char *line, const char *key)
{
	char *rest;
	int64_t whole = strtoll(strstr(line, key) + strlen(key), &rest, 10);

	if (strstr(line, key)[strlen(key)] == '-')
		rig_fail("a time is negative: %s", line);
	return whole * 1000 * TICKS_PER_NS + strtoll(rest + 1, NULL, 10);
}

static int64_t rounded(int64_t ticks)
{
	return (ticks + TICKS_PER_NS / 2) / TICKS_PER_NS;
}

static int as_perfetto(const void *left, const void *right)
{
	const struct slice *a = left, *b = right;

	if (a->tid != b->tid)
		return a->tid < b->tid ? -1 : 1;
	if (rounded(a->begin) != rounded(b->begin))
		return a->begin < b->begin ? -1 : 1;
	if (rounded(a->end) != rounded(b->end))
		return a->end > b->end ? -1 : 1;
	return a->place < b->place ? -1 : 1;
}

/* Gives the slices their depths, and then rounds their times. */
static void nest(struct slices *slices)
{
	const struct slice *open[PERFETTO_DEPTH];
	unsigned depth = 0;

	for (struct slice *slice = slices->list; slice < slices->list + slices->count; slice++) {
		while (depth && (open[depth - 1]->tid != slice->tid ||
				 rounded(open[depth - 1]->end) <= rounded(slice->begin)))
			depth--;
		if (depth && slice->begin < slice->end &&
		    (slice->begin < open[depth - 1]->begin || slice->end > open[depth - 1]->end))
			rig_fail("%s at %" PRId64 " ns is not inside %s", slice->name,
				 rounded(slice->begin), open[depth - 1]->name);
		if (depth == PERFETTO_DEPTH)
			rig_fail("%s lies too deep", slice->name);
		slice->depth = depth;
		open[depth++] = slice;
	}
	for (size_t i = 0; i < slices->count; i++) {
		slices->list[i].begin = rounded(slices->list[i].begin);
		slices->list[i].end = rounded(slices->list[i].end);
	}
}

struct slices slices_read(const char *path)
{
	struct slices slices = { 0 };
	char *text = text_of(path);

	for (char *line; (line = strsep(&text, "\n"));) {
		char *fields = strstr(line, "\",\"ph\":\"X\""),
		     *start = strstr(line, "start_ns\":\"");
		struct slice *slice;

		if (start)
			slices.start = strtoull(start + strlen("start_ns\":\""), NULL, 10);
		if (!fields)
			continue;
		*fields++ = '\0';
		slice = RIG_APPEND(slices.list, slices.count);
		slice->name = line + strlen("{\"name\":\"");
		slice->place = slices.count;
		slice->tid =
			(unsigned)strtoul(strstr(fields, "tid\":") + strlen("tid\":"), NULL, 10);
		slice->begin = ticks_after(fields, "\"ts\":");
		slice->end = slice->begin + ticks_after(fields, "\"dur\":");
	}
	if (!slices.list)
		rig_fail("%s has no slices", path);
	qsort(slices.list, slices.count, sizeof(*slices.list), as_perfetto);
	nest(&slices);
	rig_keep(slices.list);
	return slices;
}

static void read_timeline(void **functions)
{
	const struct slices slices = slices_read("timeline");
	const struct function *open[PERFETTO_DEPTH];

	for (const struct slice *slice = slices.list; slice < slices.list + slices.count; slice++) {
		struct function *function = function_named(functions, slice->name);
		uint64_t length = (uint64_t)(slice->end - slice->begin);
		unsigned depth = 0;

		for (open[slice->depth] = function; open[depth] != function;)
			depth++;
		function->timeline[WALL_NS] += depth == slice->depth ? length : 0;
		if (length > function->timeline[MAX_WALL_NS])
			function->timeline[MAX_WALL_NS] = length;
	}
}

/* `self` is FIGURE_COUNT if the table has no such column. */
static void read_folded(void **functions, const char *path, enum figure self, enum figure total)
{
	char *text = text_of(path);

	for (char *line; (line = strsep(&text, "\n")) && *line;) {
		char *space = strrchr(line, ' ');
		uint64_t weight = strtoull(space, NULL, 10);

		*space = '\0';
		strsep(&line, ";");
		while (line) {
			char *name = strsep(&line, ";"), *mark = strstr(name, "_[k]");
			struct function *function;

			if (mark)
				*mark = '\0';
			function = function_named(functions, name);
			function->folded[total] += function->seen_in == space ? 0 : weight;
			function->seen_in = space;
			if (!line && self != FIGURE_COUNT)
				function->folded[self] += weight;
		}
	}
}

char *csv_take_field(char **line)
{
	char *field;

	if (**line != '"')
		return strsep(line, ",");
	field = ++*line;
	strsep(line, "\"");
	*line += **line == ',';
	return field;
}

static void read_table(void **functions)
{
	char *text = text_of("functions");

	strsep(&text, "\n");
	for (char *line; (line = strsep(&text, "\n")) && *line;) {
		struct function *function = function_named(functions, csv_take_field(&line));

		function->rows++;
		csv_take_field(&line);
		csv_take_field(&line);
		for (size_t i = 0; i < FIGURE_COUNT; i++)
			function->table[i] += strtoull(csv_take_field(&line), NULL, 10);
	}
}

static void expect_figure(const struct function *function, enum figure figure, const char *format,
			  uint64_t value)
{
	if (value != function->table[figure])
		rig_fail("%s has %" PRIu64 " in column %d of the table, and %" PRIu64 " in the %s",
			 function->name, function->table[figure], figure + 4, value, format);
}

static void check_function(const void *node, VISIT visit, int level)
{
	const struct function *function = *(const struct function *const *)node;

	(void)level;
	if ((visit != postorder && visit != leaf) || (!function->rows && function->name[0] == '['))
		return;
	expect_figure(function, SELF_INSTRUCTIONS, "stacks", function->folded[SELF_INSTRUCTIONS]);
	expect_figure(function, SELF_NS, "stacks", function->folded[SELF_NS]);
	/* One of several of its name may call another. */
	if (function->rows > 1)
		return;
	expect_figure(function, TOTAL_INSTRUCTIONS, "stacks", function->folded[TOTAL_INSTRUCTIONS]);
	expect_figure(function, TOTAL_NS, "stacks", function->folded[TOTAL_NS]);
	expect_figure(function, WALL_NS, "stacks", function->folded[WALL_NS]);
	expect_figure(function, WALL_NS, "timeline", function->timeline[WALL_NS]);
	expect_figure(function, MAX_WALL_NS, "timeline", function->timeline[MAX_WALL_NS]);
}

void expect_formats_agree(const char *options)
{
	static const char *const weights[] = { "instructions", "time", "wall" };
	void *functions = NULL;

	must(run_traceinject("%s --format=functions -o functions", options));
	must(run_traceinject("%s --format=timeline --min-duration 0 -o timeline", options));
	for (size_t i = 0; i < COUNT_OF(weights); i++)
		must(run_traceinject("%s --format=folded --weight=%s -o %s", options, weights[i],
				     weights[i]));
	read_table(&functions);
	read_timeline(&functions);
	read_folded(&functions, "instructions", SELF_INSTRUCTIONS, TOTAL_INSTRUCTIONS);
	read_folded(&functions, "time", SELF_NS, TOTAL_NS);
	read_folded(&functions, "wall", FIGURE_COUNT, WALL_NS);
	twalk(functions, check_function);
	tdestroy(functions, free);
}
