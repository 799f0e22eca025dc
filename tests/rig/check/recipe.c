#include "tests/rig/check/recipe.h"

#include "tests/rig/command.h"
#include "tests/rig/emulate/linked.h"

const char *recipe_commands(const char *heading, int block)
{
	const char *text =
		must(run_shell("awk '/^#/ { here = index($0, \"## %s\") == 1 } "
			       "{ code = /^    /; blocks += here && code && !last; last = code } "
			       "here && code && blocks == %d' '%s'",
			       heading, block, source_path("docs/recipes.md")))
			.out;

	if (!text[0])
		rig_fail("the recipe %s has no block %d", heading, block);
	return text;
}

const char *recipe_follow(const char *heading, int block)
{
	rig_write_text("steps", rig_format("PATH=$PWD/bin:$PATH\n"
					   "traceinject() { '%s' \"$@\"; }\n"
					   "perf() { command \"${PERF:-perf}\" \"$@\"; }\n%s",
					   traceinject_path(), recipe_commands(heading, block)));
	return squeeze(
		must(run_shell("bash -e steps 2>messages || { cat messages >&2; exit 1; }")).out);
}
