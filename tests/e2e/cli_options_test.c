/* Input and output, usage, and the options that choose how trace is decoded. */
#include <unistd.h>

#include "tests/e2e/cli_captures.h"
#include "tests/rig/check/expect.h"
#include "tests/rig/test.h"

#define BUILD_ID "00112233445566778899aabbccddeeff00112233"
#define KERNEL_TEXT 0xffff800008000000

static const char *const routes[] = {
	"-i perf.data -o out.data",
	"--input perf.data --output out.data",
	"--input=perf.data --output=out.data",
	"-iperf.data -oout.data",
	"-i perf.data -o - | cat >out.data",
	"-i perf.data | cat >out.data",
	"-i - -o out.data <perf.data",
	"-o out.data <perf.data",
	"<perf.data >out.data",
};

TEST_LOOP(cli_options, input_and_output_are_files_or_standard_streams, 2 * COUNT_OF(routes))
{
	scene_finish(start_etm_loop((struct scene_options){ .pipe = iteration % 2 }));
	must(run_traceinject("--itrace=i1i %s", routes[iteration / 2]));
	ck_assert_str_eq(render_samples("out.data", "ip"), LOOP_SAMPLES);
}

TEST(cli_options, a_missing_input_is_named)
{
	struct outcome outcome = try_options("");

	ck_assert_int_eq(outcome.status, 1);
	assert_contains(outcome.err, "perf.data");
	assert_contains(outcome.err, "No such file");
}

TEST(cli_options, an_output_that_cannot_be_made_is_named)
{
	record_etm_loop();

	struct outcome outcome = run_traceinject("-i perf.data -o absent/out.data");

	ck_assert_int_eq(outcome.status, 1);
	assert_contains(outcome.err, "absent/out.data");
}

static const struct {
	const char *options;
	const char *named;
} misuses[] = {
	{ "--frobnicate", "--frobnicate" }, { "-Y", "Y" },
	{ "stray.data", "stray.data" },	    { "--summary", "--summary" },
	{ "--threads 0", "--threads" },	    { "--threads many", "--threads" },
	{ "--threads=-1", "--threads" },    { "--decoder=fast", "--decoder" },
	{ "--brbe=drop", "--brbe" },	    { "--dump=all", "--dump" },
};

TEST_LOOP(cli_options, wrong_usage_exits_with_2_and_names_the_argument, COUNT_OF(misuses))
{
	expect_usage_error(misuses[iteration].options, misuses[iteration].named);
}

static const char *const coloured[] = { "'a\033[31m'", "--threads 'a\033[31m'",
					"'--itrace=a\033[31m'", "'--a\033[31m'" };

TEST_LOOP(cli_options, an_argument_in_a_complaint_is_escaped, COUNT_OF(coloured))
{
	ck_assert_ptr_null(strchr(expect_usage_error(coloured[iteration], "a\\x1b[31m"), '\033'));
}

TEST(cli_options, the_compression_level_may_be_a_word_of_its_own)
{
	record_etm_loop();
	must(run_traceinject("-z 3 -i perf.data -o apart.data"));
	must(run_traceinject("-z3 -i perf.data -o joined.data"));
	must(run_shell("cmp apart.data joined.data"));
	expect_usage_error("-z 23", "-z takes");
}

static const char *const other_jobs[] = {
	"-j", "--jit", "-s", "--sched-stat", "--vm-time-correlation", "--guest-data=guest.data,1",
};

TEST_LOOP(cli_options, other_jobs_of_perf_inject_are_left_to_it, COUNT_OF(other_jobs))
{
	assert_contains(expect_usage_error(other_jobs[iteration], "perf inject"), "first");
}

TEST(cli_options, version_is_one_line)
{
	struct outcome outcome = must(run_traceinject("--version"));

	ck_assert_str_eq(outcome.out, "traceinject " TRACEINJECT_VERSION "\n");
	ck_assert_str_eq(outcome.err, "");
}

TEST(cli_options, help_has_examples)
{
	struct outcome outcome = must(run_traceinject("--help"));

	assert_contains(outcome.out, "traceinject -i perf.data");
	ck_assert_str_eq(outcome.err, "");
	ck_assert_str_eq(must(run_traceinject("-h")).out, outcome.out);
}

static const char *const harmless[] = { "-f",	       "--force",     "-b",	     "--build-ids",
					"--threads 1", "--threads=7", "--brbe=keep", "-fbq" };

TEST_LOOP(cli_options, these_leave_the_samples_of_etm_alone, COUNT_OF(harmless))
{
	record_etm_loop();
	ck_assert_str_eq(injected(harmless[iteration], "ip"), LOOP_SAMPLES);
}

TEST(cli_options, b_lists_a_build_id_that_the_recording_lacked)
{
	struct scene *scene = start_etm_loop((struct scene_options){ 0 });

	tiny_elf_write("app", &(struct tiny_elf){ .address = 0x4a1000,
						  CODE(ASM_NOP, ASM_B_NE(-4), ASM_NOP, ASM_NOP),
						  .build_id = BUILD_ID });
	scene_finish(scene);
	must(try_options("-b"));
	must(run_shell("rm app"));
	assert_contains(must(run_perf("buildid-list -i out.data")).out, BUILD_ID " /");
}

TEST(cli_options, ignore_vmlinux_leaves_the_kernel_undecoded)
{
	struct scene *scene = start_etm_loop((struct scene_options){ .kernel = true });

	scene_kernel(scene, "vmlinux", (struct tiny_elf){ .address = KERNEL_TEXT, CODE(ASM_B(0)) },
		     0);
	etm_resume(scene_etm(scene), KERNEL_TEXT, AT_EL(1));
	etm_atoms(scene_etm(scene), "E");
	scene_finish(scene);
	ck_assert_str_eq(injected("-k vmlinux", "ip"), LOOP_SAMPLES "ffff800008000000\n");
	ck_assert_str_eq(summary_after("-k vmlinux --ignore-vmlinux", ".gaps.missing_code"), "1");
	ck_assert_str_eq(render_samples("out.data", "ip"), LOOP_SAMPLES);
}

TEST(cli_options, decoder_chooses_who_decodes)
{
	record_etm_loop();
	ck_assert_str_eq(summary_after("--decoder=auto", ".trace.opencsd_bytes"), "0");
	ck_assert_str_eq(render_samples("out.data", "ip"), LOOP_SAMPLES);
	ck_assert_str_eq(summary_after("--decoder=opencsd", ".trace.opencsd_bytes > 0"), "true");
	ck_assert_str_eq(render_samples("out.data", "ip"), LOOP_SAMPLES);
}

TEST(cli_options, no_code_check_follows_a_trace_that_contradicts_the_code)
{
	struct scene *scene = start_etm_loop((struct scene_options){ 0 });

	/* The first of these is for an unconditional branch. */
	etm_atoms(scene_etm(scene), "NN");
	scene_finish(scene);
	ck_assert_str_eq(summary_after("", ".gaps.code_mismatch"), "1");
	ck_assert_ptr_null(strstr(render_samples("out.data", "ip"), "4a100c"));
	ck_assert_str_eq(summary_after("--no-code-check", ".gaps.code_mismatch"), "0");
	ck_assert_str_eq(render_samples("out.data", "ip"), LOOP_SAMPLES "4a1008\n4a100c\n");
}

static const struct {
	void (*record)(void);
	const char *level;
	const char *parts[2];
} dumps[] = {
	{ record_etm_loop, "packets", { "4a1000", "EN" } },
	{ record_etm_loop, "flow", { "4a1000", "4a100" } },
	{ record_spe_load, "packets", { "4a1000", "7f0040" } },
	{ record_spe_load, "flow", { "4a1000", "7f0040" } },
};

TEST_LOOP(cli_options, dump_prints_text_and_writes_no_recording, COUNT_OF(dumps))
{
	dumps[iteration].record();

	const char *dump =
		must(run_traceinject("-i perf.data --dump=%s", dumps[iteration].level)).out;

	for (size_t i = 0; i < COUNT_OF(dumps[0].parts); i++)
		assert_contains(dump, dumps[iteration].parts[i]);
	ck_assert_ptr_null(strstr(dump, "PERFILE2"));
	ck_assert_str_eq(must(run_shell("ls | grep -v '^app$'")).out, "perf.data\n");
}

TEST(cli_options, packets_can_be_dumped_without_the_code)
{
	record_etm_loop();

	const char *with_code = must(run_traceinject("-i perf.data --dump=packets")).out;

	ck_assert_int_eq(unlink("app"), 0);
	expect_lines(must(run_traceinject("-i perf.data --dump=packets")).out, with_code);
}
