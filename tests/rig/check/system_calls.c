/* Counts calls as calls.h does, but by kallsyms, and holds them against the function table. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/rig/check/system_match.h"
#include "tests/rig/command.h"

enum {
	EXAMPLES = 12
};

/* Symbols are joined if they share a name or an address, as the table may use any of the names. */
struct function {
	const char *name;
	struct function *joined; /* NULL in the one that has the counts */
	uint64_t ran, decoded;
};

struct functions {
	struct function *list; /* in the order of the symbols */
	struct function **by_name;
	size_t count;
};

static struct function *leader(struct function *function)
{
	while (function->joined)
		function = function->joined;
	return function;
}

static void join(struct function *one, struct function *other)
{
	if (leader(one) != leader(other))
		leader(other)->joined = leader(one);
}

static int by_name(const void *a, const void *b)
{
	return strcmp((*(struct function *const *)a)->name, (*(struct function *const *)b)->name);
}

static struct functions functions_of(const struct rig_kallsyms *kallsyms)
{
	struct functions all = { rig_alloc(kallsyms->count * sizeof(*all.list)),
				 rig_alloc(kallsyms->count * sizeof(*all.by_name)),
				 kallsyms->count };

	for (size_t i = 0; i < all.count; i++) {
		all.list[i].name = kallsyms->symbols[i].name;
		all.by_name[i] = &all.list[i];
		if (i && kallsyms->symbols[i].address == kallsyms->symbols[i - 1].address)
			join(&all.list[i - 1], &all.list[i]);
	}
	qsort(all.by_name, all.count, sizeof(*all.by_name), by_name);
	for (size_t i = 1; i < all.count; i++)
		if (!by_name(&all.by_name[i - 1], &all.by_name[i]))
			join(all.by_name[i - 1], all.by_name[i]);
	return all;
}

static void count_entry(const struct system_match *match, struct functions *all,
			const struct system_step *from)
{
	enum run_kind kind = system_step_kind(from);
	size_t target;

	if (kind == RUN_PLAIN || kind == RUN_RETURN || !system_step_is_taken(from))
		return;
	target = rig_kallsyms_find(&match->kallsyms, from->next);
	if (match->kallsyms.symbols[target].address == from->next &&
	    (system_step_is_call(from) ||
	     rig_kallsyms_find(&match->kallsyms, system_step_end(from) - 4) != target))
		leader(&all->list[target])->ran++;
}

static void count_true_calls(const struct system_match *match, struct functions *all)
{
	const struct system_step *previous[SYSTEM_CPUS] = { 0 };

	for (size_t i = 0; i < match->path.count; i++) {
		const struct system_step *step = &match->path.steps[i];

		if (match->traced[i] && step->level && previous[step->cpu])
			count_entry(match, all, previous[step->cpu]);
		previous[step->cpu] = match->traced[i] ? step : NULL;
	}
}

static void read_table(const struct system_match *match, struct functions *all)
{
	char *rows = (char *)must(run_shell("%s --format=functions -o -", match->command)).out;

	for (char *row; (row = strsep(&rows, "\n")) && *row;) {
		struct function key = { .name = strsep(&row, ",") }, *wanted = &key, **found;
		const char *file = strsep(&row, ",");

		if (!row || !(*file == '[' || strstr(file, "vmlinux") || strstr(file, ".ko")))
			continue;
		/* KPTI jumps to it at an alias, for which kallsyms has no symbol to count by. */
		if (!strcmp(key.name, "tramp_exit"))
			continue;
		found = bsearch(&wanted, all->by_name, all->count, sizeof(*all->by_name), by_name);
		if (found)
			leader(*found)->decoded += strtoull(row, NULL, 10);
	}
}

void system_compare_calls(const struct system_match *match)
{
	struct functions all = functions_of(&match->kallsyms);
	uint64_t ran = 0, lost = 0, invented = 0, examples = 0;

	count_true_calls(match, &all);
	read_table(match, &all);
	for (const struct function *one = all.list; one < all.list + all.count; one++) {
		if (!one->ran && !one->decoded)
			continue;
		ran += one->ran;
		lost += one->ran > one->decoded ? one->ran - one->decoded : 0;
		invented += one->ran < one->decoded ? one->decoded - one->ran : 0;
		if (one->ran != one->decoded && examples++ < EXAMPLES)
			printf("# %s has %" PRIu64 " calls, not %" PRIu64 "\n", one->name, one->ran,
			       one->decoded);
		printf("calls.ran.%s %" PRIu64 "\ncalls.decoded.%s %" PRIu64 "\n", one->name,
		       one->ran, one->name, one->decoded);
	}
	printf("calls.ran %" PRIu64 "\ncalls.lost %" PRIu64 "\ncalls.invented %" PRIu64 "\n", ran,
	       lost, invented);
	free(all.by_name);
	free(all.list);
}
