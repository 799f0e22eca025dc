/* The recipes of docs/recipes.md that lead to lines of source, up to their last step. */
#include <stdlib.h>

#include "tests/rig/check/recipe.h"
#include "tests/rig/emulate/encode_etm.h"
#include "tests/rig/emulate/encode_spe.h"
#include "tests/rig/emulate/go.h"
#include "tests/rig/emulate/linked.h"
#include "tests/rig/test.h"

TEST(source_recipes, the_load_that_waits_longest_comes_first)
{
	const char *lines;

	run_to_spe(run_program("matrix", NULL),
		   (struct run_spe_options){ .spe.scene = SPE_PER_CPU(1),
					     .accesses =
						     accesses_record(program_path("matrix"), "") });
	lines = recipe_follow("Loads that wait", 2);
	lines += strspn(lines, "0123456789");
	assert_contains(rig_format("^%s", lines),
			rig_format("^ cycles, 65536 L1D misses in 65536 samples: %s:13\n",
				   source_path("tests/programs/matrix.c")));
	assert_contains(lines, rig_format(" in 65536 samples: %s:22\n",
					  source_path("tests/programs/matrix.c")));
}

TEST_WITH(source_recipes, pprof_lists_a_function_with_its_source, .lacks = lacks_go)
{
	go_use();
	run_to_etm(run_program("matrix", NULL), (struct run_etm_options){ 0 });
	assert_contains(recipe_follow("pprof", 1), " 40: result = by_rows() + by_columns();\n");
	must(run_shell(
		"go tool pprof -list=main app.pprof | grep -E '^ +[.0-9]+ +85[0-9]{4} +40:'"));
}

TEST_WITH(source_recipes, pprof_shows_what_has_changed, .lacks = lacks_go)
{
	go_use();
	run_to_etm(run_program("loops", NULL),
		   (struct run_etm_options){ .scene.path = "before.data" });
	run_to_etm(run_program("loops", "10"),
		   (struct run_etm_options){ .scene.path = "after.data" });
	rig_write_text("report", recipe_follow("pprof", 2));

	/* Seven more rounds, of 20,342 instructions each. */
	const char *row = must(run_shell("sed -n '/flat%%/ { n; p }' report")).out;

	assert_contains(row, " count_primes\n");
	ck_assert_double_eq_tol(strtod(row, NULL), 7 * 20342, 5000);
}

static bool calls_mix(void)
{
	return !run_shell(
			"aarch64-linux-gnu-objdump --disassemble=main.main app | grep -q 'bl.*<main.mix>'")
			.status;
}

TEST_WITH(source_recipes, go_inlines_the_hot_call, .lacks = lacks_go)
{
	run_to_etm(go_run(), (struct run_etm_options){ .scene.virtual_time = true });
	ck_assert(calls_mix());
	/* With a profile, Go compiles its whole library anew, which is not worth keeping. */
	setenv("GOCACHE", rig_format("%s/cache", rig_absolute(".")), 1);
	setenv("GOARCH", "arm64", 1);
	recipe_follow("Go", 1);
	ck_assert(!calls_mix());
}

static const char *lacks_llvm(void)
{
	return first_absent((const char *[]){ "clang", "llvm-profgen-19", "perl", NULL });
}

static bool perf_prints_offsets(void)
{
	return !run_shell("{ \"${PERF:-perf}\" --version | cut -d ' ' -f 3; echo 6.4; } | sort -CV")
			.status;
}

TEST_WITH(source_recipes, clang_gets_a_profile_with_contexts_or_probes, .iterations = 2,
	  .lacks = lacks_llvm)
{
	const char *profile;

	setenv("PROBES", iteration ? "-fpseudo-probe-for-profiling" : "", 1);
	setenv("CCC_OVERRIDE_OPTIONS", "# ^--target=aarch64-linux-gnu", 1);
	must(run_shell("mkdir bin && ln -s \"$(command -v llvm-profgen-19)\" bin/llvm-profgen && "
		       "cp '%s' app.c && clang -O2 -g $PROBES -o app app.c",
		       source_path("tests/programs/contexts.c")));
	run_to_etm(run_record((const char *[]){ "./app", NULL }, UINT64_MAX),
		   (struct run_etm_options){ 0 });
	recipe_follow("A context-sensitive", perf_prints_offsets() ? 2 : 1);
	profile =
		must(run_shell(
			     "bin/llvm-profgen --binary=app --perfscript=app.script --output=- --format=text "
			     "--csspgo-preinliner=0 --gen-cs-nested-profile=0"))
			.out;
	assert_contains(profile, iteration ? "!CFGChecksum" : "[main:3 @ rise:2 @ step]");
	assert_contains(profile, iteration ? "step]:" : "[main:3 @ fall:2 @ step]");
	recipe_follow("A context-sensitive", 3);
	must(run_shell(
		"qemu-aarch64 -L \"${QEMU_LD_PREFIX:-/usr/aarch64-linux-gnu}\" app && "
		"clang -O2 -g $PROBES -fprofile-sample-use=app.prof -S -emit-llvm -o - app.c | "
		"grep -E 'function_entry_count\", i64 [0-9]{3}'"));
}
