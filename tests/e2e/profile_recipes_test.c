/* The recipes for compilers and BOLT, from the recording to a run of the result. */
#include "tests/rig/elf_facts.h"
#include "tests/rig/emulate/encode_etm.h"
#include "tests/rig/emulate/encode_spe.h"
#include "tests/rig/emulate/linked.h"
#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"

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

/* Whether GCC's debug information leaves the NOPs out depends on its release. */
TEST_WITH(profile_recipes, the_summary_says_if_patchable_entries_spoil_the_entry_counts,
	  .iterations = 4, .lacks = lacks_llvm)
{
	bool is_clang = iteration % 2;

	record(rig_format("%s -fpatchable-function-entry=2 -mbranch-protection=%s",
			  is_clang ? CROSS_CLANG : CROSS_GCC, iteration / 2 ? "bti" : "none"),
	       0);

	const char *said =
		must(run_traceinject("-i perf.data --format=llvm --binary app -o c")).err;
	bool is_spoilt = !strstr(llvm_entry_counts("app"), "rare:680");

	ck_assert(!is_spoilt || !is_clang);
	ck_assert_int_eq(strstr(said, "Caution  llvm-profgen will give") != NULL, is_spoilt);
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

TEST_WITH(profile_recipes, create_gcov_reads_spe_as_ranges_and_as_addresses, .iterations = 2,
	  .lacks = lacks_gcc)
{
	run_to_spe(linked_run(OLD_GCC, 3), (struct run_spe_options){ .spe.scene = SPE_PER_CPU(1) });
	follow_summary(OLD_AUTOFDO, "app", iteration ? "--use_lbr=false" : "");

	const char *rare =
		must(run_shell("dump_gcov --gcov_version=1 app.gcov | grep -A2 ^rare")).out;

	assert_contains(rare, " head:680\n");
	assert_contains(rare, ": 680\n");
}

TEST_WITH(profile_recipes, the_summary_says_when_releases_of_autofdo_differ,
	  .iterations = LINKAGE_COUNT, .needs_program = "ld.lld")
{
	bool differ = iteration / 2; /* with lld */
	const char *options = "-i perf.data --format=autofdo --binary app";

	record(CROSS_GCC, iteration);
	must(run_traceinject("%s -o old --autofdo=0.19", options));

	const char *summary = must(run_traceinject("%s -o current", options)).err;

	assert_contains(summary, "--profile=current --gcov=app.gcov --gcov_version=2\n");
	ck_assert_int_eq(strstr(summary, "add --autofdo=0.19") != NULL, differ);
	ck_assert_int_eq(run_shell("cmp old current").status, differ);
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

/* The C library is stripped, and the busiest. The program is only in the cache. */
TEST_WITH(profile_recipes, the_next_command_names_the_file_that_was_found, .lacks = lacks_llvm)
{
	record(CROSS_GCC, 0);
	must(run_shell("id=%s && entry=cache/.build-id/$(echo $id | sed 's|..|&/|') && "
		       "mkdir -p $entry && mv app $entry/elf && rm libeach.so",
		       elf_facts_of("app").build_id));
	must(run_traceinject(
		"-i perf.data --format=llvm --buildid-dir cache -o 'my profiles' 2>summary"));
	assert_contains(must(run_shell("grep ^Unusable summary")).out, "no debug information");
	must(run_shell(
		"sed -n 's/^Next *llvm-profgen/llvm-profgen-19 --format=text/p' summary | sh"));
	assert_contains(must(run_shell("grep ^rare: app.prof")).out, ":680\n");
}

TEST_WITH(profile_recipes, the_next_command_spares_the_profile, .lacks = lacks_bolt)
{
	record(CROSS_GCC, 0);
	must(run_shell("mv app ./-app"));
	must(run_traceinject("-i perf.data --format=bolt --binary=-app -o ./-app.bolt 2>&1 | "
			     "sed -n 's/^Next *llvm-bolt/llvm-bolt-19/p' | sh"));
	expect_right_answer("./-app.out.bolt");
	must(run_shell("grep -q '^B ' ./-app.bolt"));
}

static void expect_no_command(const char *options, const char *cause)
{
	const char *summary = must(run_traceinject("-i perf.data -o counts %s", options)).err;

	assert_contains(summary, cause);
	ck_assert_ptr_null(strstr(summary, "Next "));
}

TEST_WITH(profile_recipes, a_file_that_the_tool_cannot_read_gets_no_command,
	  .needs_program = "ld.lld")
{
	record(CROSS_GCC, 0);
	must(run_shell("aarch64-linux-gnu-strip -o stripped app && gzip -k app"));
	expect_no_command("--format=bolt --binary stripped", "it is stripped");
	expect_no_command("--format=llvm --binary stripped", "it has no debug information");
	expect_no_command("--format=autofdo --binary stripped", "it has no debug information");
	expect_no_command("--format=llvm --binary app.gz", "not in a plain ELF file");
}

TEST_WITH(profile_recipes, a_module_has_offsets_and_no_command, .needs_program = CROSS_GCC)
{
	struct scene *scene = scene_with_app(WITH_KERNEL, LOOP);

	rig_write_text("demo.s", "entry: nop; b.ne entry\n");
	must(run_shell(CROSS_GCC " -g -c -o demo.ko demo.s"));
	capture_mmap(scene->capture, (struct stamp){ .pid = -1, .event = SCENE_DUMMY_EVENT },
		     (struct rig_mapping){ .start = KERNEL_TEXT,
					   .size = 0x1000,
					   .path = rig_absolute("demo.ko"),
					   .cpumode = PERF_RECORD_MISC_KERNEL });
	trace_in_kernel(scene, KERNEL_TEXT, 1, "N");
	scene_finish(scene);
	expect_no_command("--format=bolt --binary demo.ko", "it is a kernel module");
	expect_no_command("--format=llvm --binary demo.ko", "it is a kernel module");
	expect_no_command("--format=autofdo --binary demo.ko", "it is a kernel module");
	/* The assembler puts .text right after the ELF header. */
	ck_assert_str_eq(must(run_shell("cat counts")).out, "1\n40-44:1\n0\n0\n");
}
