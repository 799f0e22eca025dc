/* The tools that turn branch stacks into profiles for compilers and BOLT must read our output. */
#include <unistd.h>

#include "tests/rig/emulate/encode_brbe.h"
#include "tests/rig/emulate/encode_etm.h"
#include "tests/rig/test.h"

#define HOT_FUNCTION "count_primes\n"

static const struct {
	bool brbe;
	struct scene_options scene;
	const char *options;
} recipes[] = {
	{ .options = "--itrace=i1000il64 --strip" },
	{ .scene = { .unit = UNIT_ETE,
		     .raw = true,
		     .cpus = 2,
		     .per_cpu = true,
		     .virtual_time = true },
	  .options = "--itrace=l64i1us" },
	{ .brbe = true, .options = "" },
};

/* Writes out.data, and returns the program's path. */
static const char *convert_loops(int recipe)
{
	struct run *run = run_program("loops", "10");

	if (recipes[recipe].brbe)
		run_to_brbe(run, BRBE_PROTOTYPE, 64);
	else
		run_to_etm(run, (struct run_etm_options){ .scene = recipes[recipe].scene });
	must(run_traceinject("-i perf.data -o out.data %s", recipes[recipe].options));
	return program_path("loops");
}

/* The function with more than half of all counts, given a command that prints "name count". */
static const char *dominant_function(const char *counts_command)
{
	return must(run_shell("%s | awk '{ count[$1] += $2; all += $2 } "
			      "END { for (name in count) if (2 * count[name] > all) print name }'",
			      counts_command))
		.out;
}

/* In LLVM's text format, a function is "name:total:entries" with its lines indented below. */
static const char *dominant_in_llvm_text(void)
{
	return dominant_function("grep -v '^ ' profile.txt | tr : ' '");
}

static const char *lacks_gcov_tools(void)
{
	return program_is_installed("create_gcov") && program_is_installed("dump_gcov")
		       ? NULL
		       : "create_gcov and dump_gcov";
}

TEST_WITH(consumers, create_gcov_finds_the_hot_function, .iterations = COUNT_OF(recipes),
	  .lacks = lacks_gcov_tools)
{
	must(run_shell("create_gcov --binary='%s' --profile=out.data --gcov=profile.gcov "
		       "--gcov_version=2",
		       convert_loops(iteration)));
	ck_assert_str_eq(dominant_function("dump_gcov --gcov_version=2 profile.gcov | "
					   "sed -n 's/^\\([^ ]*\\) total:/\\1 /p'"),
			 HOT_FUNCTION);
}

TEST_WITH(consumers, create_llvm_prof_finds_the_hot_function, .iterations = COUNT_OF(recipes),
	  .needs_program = "create_llvm_prof")
{
	must(run_shell("create_llvm_prof --binary='%s' --profile=out.data --format=text "
		       "--out=profile.txt",
		       convert_loops(iteration)));
	ck_assert_str_eq(dominant_in_llvm_text(), HOT_FUNCTION);
}

TEST_WITH(consumers, llvm_profgen_finds_the_hot_function, .iterations = COUNT_OF(recipes),
	  .needs_program = "llvm-profgen-19")
{
	must(run_shell("llvm-profgen-19 --binary='%s' --perfdata=out.data --format=text "
		       "--output=profile.txt",
		       convert_loops(iteration)));
	ck_assert_str_eq(dominant_in_llvm_text(), HOT_FUNCTION);
}

/* BOLT picks its job by the name it is called under, and does not know Debian's perf2bolt-19. */
static const char *perf2bolt_path(void)
{
	struct outcome config = run_shell("llvm-config-19 --bindir");
	const char *folder = config.status ? "/usr/lib/llvm-19/bin" : config.out;

	return rig_format("%.*s/perf2bolt", (int)strcspn(folder, "\n"), folder);
}

static const char *lacks_perf2bolt(void)
{
	return access(perf2bolt_path(), X_OK) ? "perf2bolt of LLVM 19" : NULL;
}

TEST_WITH(consumers, perf2bolt_finds_the_hot_function, .iterations = COUNT_OF(recipes),
	  .lacks = lacks_perf2bolt)
{
	struct outcome bolt = must(run_shell("'%s' -p out.data -o profile.fdata '%s'",
					     perf2bolt_path(), convert_loops(iteration)));

	assert_contains(bolt.out, "traces mismatching disassembled function contents: 0 ");
	/* A line is one branch. A local function has a number after its name. */
	ck_assert_str_eq(dominant_function("awk '{ sub(\"/.*\", \"\", $2); print $2, $8 }' "
					   "profile.fdata"),
			 HOT_FUNCTION);
}
