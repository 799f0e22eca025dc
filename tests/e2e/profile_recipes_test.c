/* The recipes for compilers and BOLT, from the recording to a run of the result. */
#include "tests/rig/etm_script.h"
#include "tests/rig/linked.h"
#include "tests/rig/run_etm.h"
#include "tests/rig/run_spe.h"
#include "tests/rig/test.h"

#define OLD_GCC CROSS_GCC "-11"
#define OLD_AUTOFDO "autofdo --autofdo=0.19"

static void record(const char *compiler, int linkage)
{
	run_to_etm(linked_run(compiler, linkage),
		   (struct run_etm_options){ .scene = { .per_cpu = true, .virtual_time = true } });
}

/* Makes the profile, and runs the command that the summary suggests, under Debian's name. */
static void follow_summary(const char *format, const char *binary, const char *more)
{
	must(run_traceinject(
		"-i perf.data --format=%s --binary %s -o counts 2>&1 | "
		"sed -n 's/^Next *//; T; s/^llvm-[a-z]*/&-19/; s/$/ %s/p' > next && sh next",
		format, binary, more));
}

static void expect_right_answer(const char *program)
{
	ck_assert_str_eq(
		must(run_shell("qemu-aarch64 -L \"${QEMU_LD_PREFIX:-/usr/aarch64-linux-gnu}\" %s",
			       program))
			.out,
		"301640 680\n");
}

static const char *first_absent(const char *const *programs)
{
	while (*programs && program_is_installed(*programs))
		programs++;
	return *programs;
}

static const char *lacks_llvm(void)
{
	return first_absent((const char *[]){ "clang", "ld.lld", "llvm-profgen-19", NULL });
}

static const char *lacks_gcc(void)
{
	return first_absent((const char *[]){ OLD_GCC, "ld.lld", "create_gcov", NULL });
}

static const char *lacks_bolt(void)
{
	return first_absent((const char *[]){ "ld.lld", "llvm-bolt-19", NULL });
}

static const char *llvm_entry_counts(const char *binary)
{
	follow_summary("llvm", binary, "--format=text");
	return one_line(must(run_shell("grep -v '^ ' %s.prof | cut -d: -f1,3 | sort", binary)).out);
}

TEST_WITH(profile_recipes, clang_gets_the_true_entry_counts, .iterations = LINKAGE_COUNT,
	  .lacks = lacks_llvm)
{
	record(CROSS_CLANG, iteration);
	ck_assert_str_eq(llvm_entry_counts("libeach.so"), "for_each:20");
	ck_assert_str_eq(llvm_entry_counts("app"), "classify:2000, main:1, rare:680");
	follow_summary("llvm", "app", "");
	linked_rebuild(CROSS_CLANG, iteration, "-fprofile-sample-use=app.prof -save-temps");
	expect_right_answer("./app");
	/* LLVM adds one to each. */
	assert_contains(
		must(run_shell(CROSS_CLANG " -O2 -g -I'%s' -fprofile-sample-use=app.prof "
					   "-S -emit-llvm -o - '%s'",
			       source_path(""), source_path("tests/programs/linked/program.c")))
			.out,
		"\"function_entry_count\", i64 681}");
}

TEST_WITH(profile_recipes, gcc_gets_the_true_entry_count, .iterations = LINKAGE_COUNT,
	  .lacks = lacks_gcc)
{
	record(OLD_GCC, iteration);
	follow_summary(OLD_AUTOFDO, "app", "");
	assert_contains(must(run_shell("dump_gcov --gcov_version=1 app.gcov | grep ^rare")).out,
			" head:680\n");
	linked_rebuild(OLD_GCC, iteration, "-fauto-profile=app.gcov -fdump-ipa-afdo-all=afdo.txt");
	assert_contains((const char *)rig_read_file("afdo.txt").data, "count 680");
	expect_right_answer("./app");
}

TEST_WITH(profile_recipes, create_llvm_prof_gets_the_true_entry_count, .lacks = lacks_gcc)
{
	record(OLD_GCC, 0);
	must(run_traceinject("-i perf.data --format=autofdo --binary app -o counts"));
	must(run_shell("create_llvm_prof --binary=app --profiler=text --profile=counts "
		       "--format=text --out=app.prof"));
	ck_assert_str_eq(must(run_shell("grep ^rare: app.prof | cut -d: -f3")).out, "680\n");
}

TEST_WITH(profile_recipes, create_gcov_reads_spe_addresses, .lacks = lacks_gcc)
{
	run_to_spe(linked_run(OLD_GCC, 3), (struct run_spe_options){ .spe.scene = SPE_PER_CPU(1) });
	follow_summary(OLD_AUTOFDO, "app", "");
	assert_contains(must(run_shell("dump_gcov --gcov_version=1 app.gcov | grep -A2 ^rare")).out,
			": 680\n");
}

static const char *bolt_entries(const char *binary, const char *function)
{
	follow_summary("bolt", binary, "-w counts.yaml");
	return must(run_shell("sed -n '/name: *%s$/,/exec:/s/ *exec: *//p' counts.yaml", function))
		.out;
}

TEST_WITH(profile_recipes, bolt_gets_the_true_entry_counts, .iterations = LINKAGE_COUNT,
	  .lacks = lacks_bolt)
{
	record(CROSS_GCC, iteration);
	ck_assert_str_eq(bolt_entries("app", "rare"), "680\n");
	ck_assert_str_eq(bolt_entries("app", "classify"), "2000\n");
	ck_assert_str_eq(bolt_entries("libeach.so", "for_each"), "20\n");
	must(run_shell("mv libeach.so.bolt libeach.so"));
	expect_right_answer("./app.bolt");
}
