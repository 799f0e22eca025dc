/* Real programs that switch stacks, jump between frames or never return from a tail call. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/rig/check/agreement.h"
#include "tests/rig/check/callers.h"
#include "tests/rig/emulate/linked.h"
#include "tests/rig/test.h"

#define SYSROOT "TRACEINJECT_TASKS_SYSROOT"
#define CROSS_CXX "aarch64-linux-gnu-g++"
/* Nothing tells two tasks apart while both stop again and again in one function. */
#define UNSHARED_UNKNOWN "/unknown]/ && !/unknown];(wait_for_input|main.compute)/"

static const char *lacks_sysroot(void)
{
	return getenv(SYSROOT) ? NULL : "what scripts/check-tasks sets up";
}

/* Of the instructions whose stacks match that pattern of awk's, in percent. */
static double share_of(const char *pattern)
{
	return strtod(must(run_shell("awk '{ all += $NF } %s { some += $NF } "
				     "END { print 100 * some / all }' instructions",
				     pattern))
			      .out,
		      NULL);
}

/* The command builds ./app from what lies in $tasks. */
static void check_program(const char *name, const char *command, const char *environment)
{
	must(run_shell("top='%s' && tasks=$top/tests/programs/tasks && %s", source_path(""),
		       command));

	struct watched_run watched = watch_program("app", environment);

	/* As if perf had attached to it, when the stacks of some tasks were parked already. */
	watched_to_etm(&watched, watched.step_count / 2);
	expect_formats_agree("--strict -i perf.data");
	expect_no_false_callers(&watched);
	watched_to_etm(&watched, 1);
	expect_formats_agree("--strict -i perf.data --threads 1");
	expect_no_false_callers(&watched);
	must(run_traceinject(
		"-i perf.data --threads 7 --format=folded --weight=wall | cmp - wall"));
	must(run_traceinject("-i perf.data --threads 7 --format=functions | cmp - functions"));
	must(run_traceinject(
		"-i perf.data --threads 7 --format=timeline --min-duration 0 | cmp - timeline"));
	if (getenv(SYSROOT))
		fprintf(stderr,
			"%s: %.2f%% under [unknown], %.2f%% outside shared code; %zu blocks\n",
			name, share_of("/unknown]/"), share_of(UNSHARED_UNKNOWN),
			watched.step_count);
	ck_assert_double_lt(share_of(UNSHARED_UNKNOWN), 5);
}

#define FLAGS " -O2 -static -I\"$top\" -o app "

TEST(tasks_truth, swapcontext)
{
	check_program("swapcontext", CROSS_GCC FLAGS "\"$tasks/ucontext.c\"", "");
	ck_assert_double_gt(share_of("/;run_job;parse;compute /"), 20);
}

TEST(tasks_truth, an_interpreter_of_tail_calls)
{
	check_program("interpreter", CROSS_GCC FLAGS "\"$tasks/interpreter.c\"", "");
	ck_assert_int_lt(atoi(must(run_shell("grep -c ';interpret;' instructions")).out), 40);
}

TEST_WITH(tasks_truth, cpp_coroutines, .needs_program = CROSS_CXX)
{
	check_program("C++20 coroutines", CROSS_CXX " -std=c++20" FLAGS "\"$tasks/coroutines.cc\"",
		      "");
}

TEST_WITH(tasks_truth, basic_block_sections, .needs_program = "clang-19")
{
	check_program("-fbasic-block-sections",
		      "clang-19 --target=aarch64-linux-gnu -Xclang -fbasic-block-sections=all" FLAGS
		      "\"$tasks/ucontext.c\" && aarch64-linux-gnu-nm app | grep -q '[.]__part[.]'",
		      "");
	ck_assert_double_eq(share_of("/__part/"), 0);
	ck_assert_double_gt(share_of("/;run_job;parse;compute /"), 10);
}

TEST_WITH(tasks_truth, boost_context, .lacks = lacks_sysroot)
{
	check_program("Boost.Context",
		      CROSS_CXX FLAGS "-idirafter \"$" SYSROOT "/usr/include\" \"$tasks/boost.cc\" "
				      "\"$" SYSROOT
				      "/usr/lib/aarch64-linux-gnu/libboost_context.a\"",
		      "");
	ck_assert_double_gt(share_of("/;parse[(][)];compute/"), 10);
}

TEST_WITH(tasks_truth, ocaml, .lacks = lacks_sysroot)
{
	check_program("OCaml",
		      "cp \"$tasks/raises.ml\" . && OCAMLLIB=$" SYSROOT
		      "/usr/lib/ocaml qemu-aarch64 -L "
		      "\"$" SYSROOT "\" \"$" SYSROOT
		      "/usr/bin/ocamlopt.opt\" -ccopt -static -o app raises.ml",
		      "");
}

TEST_WITH(tasks_truth, goroutines, .lacks = lacks_sysroot, .needs_program = "go")
{
	check_program("Go", "GOARCH=arm64 go build -o app \"$tasks/goroutines.go\"",
		      "GOMAXPROCS=2");
	ck_assert_double_lt(share_of("/main.waiter/"), 1);
	ck_assert_double_gt(share_of("/main.spinner;main.compute;runtime.asyncPreempt/"), 0);
	ck_assert_double_gt(share_of("/main.descend;.*runtime.morestack/"), 0);
}
