/* --format=pprof, as pprof reads it. */
#include <inttypes.h>
#include <stdlib.h>

#include "tests/rig/check/expect.h"
#include "tests/rig/check/truth.h"
#include "tests/rig/elf_facts.h"
#include "tests/rig/emulate/encode_etm.h"
#include "tests/rig/emulate/encode_spe.h"
#include "tests/rig/emulate/go.h"
#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"

#define DATED ((struct run_etm_options){ .scene.virtual_time = true, .timestamp_atoms = 2 })

static void convert(const char *options)
{
	must(run_traceinject("--format=pprof -o out.pprof --summary summary.json %s", options));
}

/* Its output for out.pprof, after `filter`. It must not complain. */
static const char *pprof(const char *options, const char *filter)
{
	struct outcome outcome;

	go_use();
	outcome = must(run_shell("go tool pprof %s out.pprof >report && { %s; } <report", options,
				 filter));
	ck_assert_str_eq(outcome.err, "");
	return squeeze(outcome.out);
}

static const char *hottest_line(const char *options)
{
	return pprof(rig_format("-top -lines %s", options),
		     "sed -n '/ flat%/ { n; s|.*% *||; s| /.*/| |; p }'");
}

static const char *sample_types(void)
{
	return pprof("-raw", "sed -n '/^Samples:/ { n; p }'");
}

static uint64_t total(const char *type)
{
	return strtoull(pprof(rig_format("-top -sample_index=%s %s", type,
					 strcmp(type, "cpu") ? "" : "-unit=ns"),
			      "sed -n 's/^Showing nodes.* of //p'"),
			NULL, 10);
}

static struct run *run_copy_of_matrix(void)
{
	must(run_shell("cp '%s' app", program_path("matrix")));
	return run_record((const char *[]){ "./app", NULL }, UINT64_MAX);
}

TEST_WITH(pprof, shows_the_hot_line_of_etm_with_the_binary_gone, .lacks = lacks_go)
{
	struct run_etm_totals totals = run_to_etm(run_copy_of_matrix(), DATED);
	const char *id = elf_facts_of("app").build_id;

	convert("-i perf.data --itrace=i1i");
	must(run_shell("rm app"));
	ck_assert_str_eq(sample_types(),
			 "samples/count instructions/count[dflt] cpu/nanoseconds\n");
	ck_assert_uint_eq(total("instructions"), totals.instructions);
	ck_assert_str_eq(hottest_line("-focus=cell"), "cell matrix.c:13 (inline)\n");
	assert_contains(
		pprof("-traces -lines -focus=cell", "sed 's| /.*/| |'"),
		"pid: 1000\ntid: 1000\nthread: app\n65536 cell matrix.c:13 (inline)\nby_columns matrix.c:33\nmain matrix.c:40\n__libc_start_call_main\n");
	assert_contains(pprof("-raw", "cat"), rig_format("/app %s [FN][FL][LN][IN]\n", id));
	assert_contains(pprof("-raw", "sed 's| /.*/| |'"), "by_columns matrix.c:33:0 s=27");
}

TEST_WITH(pprof, shows_the_line_that_misses_for_spe_with_the_binary_gone, .lacks = lacks_go)
{
	struct run *run = run_copy_of_matrix();
	uint64_t records = run_to_spe(
		run, (struct run_spe_options){ .spe.scene = SPE_PER_CPU(2),
					       .interval = 64,
					       .accesses = accesses_record("./app", "") });
	static const char *const types[] = { "mispredicts", "latency", "l1d_misses", "llc_misses",
					     "tlb_misses" };
	static const int columns[] = { 8, 9, 12, 13, 14 };

	convert("-i perf.data");
	must(run_traceinject("-i perf.data --format=instructions -o table.csv && rm app"));
	ck_assert_str_eq(
		sample_types(),
		"samples/count latency/cycles[dflt] l1d_misses/count llc_misses/count tlb_misses/count mispredicts/count\n");
	ck_assert_str_eq(hottest_line(""), "cell matrix.c:13 (inline)\n");
	ck_assert_uint_eq(total("samples"), records);
	for (size_t i = 0; i < COUNT_OF(types); i++)
		ck_assert_uint_eq(
			total(types[i]),
			strtoull(
				must(run_shell(
					     "awk -F, '{ sum += $%d } END { print sum }' table.csv",
					     columns[i]))
					.out,
				NULL, 10));
}

static size_t deepest_stack(const struct run *run)
{
	struct truth truth = truth_of(run, 0);
	size_t deepest = 0;

	while (truth_next_instruction(&truth))
		deepest = truth.depth > deepest ? truth.depth : deepest;
	truth_free(&truth);
	return deepest;
}

#define LONGEST_CHAIN \
	"awk -F: '/^Locations/ { exit } /^ *[0-9 ]+:/ { n = split($2, ids, \" \"); if (n > most) most = n } END { print most }'"

TEST_WITH(pprof, a_chain_is_whole_unless_g_gives_a_depth, .lacks = lacks_go)
{
	const struct run *run = run_program("calls", NULL);

	run_to_etm(run, DATED);
	ck_assert_uint_gt(deepest_stack(run), 16);
	convert("-i perf.data --itrace=i1i");
	ck_assert_str_eq(pprof("-raw", LONGEST_CHAIN), rig_format("%zu\n", deepest_stack(run) + 1));
	convert("-i perf.data --itrace=i1ig3");
	ck_assert_str_eq(pprof("-raw", LONGEST_CHAIN), "3\n");
}

/* The rig's instructions take 2 ns each. */
TEST_WITH(pprof, a_sample_is_worth_instructions_and_time_whatever_the_period_counts,
	  .iterations = 2, .lacks = lacks_go)
{
	uint64_t instructions = run_to_etm(run_program("loops", NULL), DATED).instructions;

	convert(iteration ? "-i perf.data --itrace=i100ns" : "-i perf.data --itrace=i50i");
	ck_assert_double_eq_tol(total("instructions"), instructions, instructions / 50.0);
	ck_assert_double_eq_tol(total("cpu"), 2.0 * instructions, instructions / 25.0);
}

/* 200,000 rounds of a nanosecond, and one that stalls for a millisecond. */
TEST_WITH(pprof, by_default_a_stall_has_its_time_and_no_more_instructions, .lacks = lacks_go)
{
	struct scene *scene = scene_with_app(TIMED, LOOP);
	uint64_t time = 2000;

	trace_between(scene, 0x1000, "E", 1000, time);
	for (unsigned i = 0; i < 200000; i++) {
		etm_atom(scene_etm(scene), true);
		etm_timestamp(scene_etm(scene), time += i == 1234 ? 1000000 : 1);
	}
	scene->now.time = time;
	scene_finish(scene);
	convert("-i perf.data");
	ck_assert_double_eq_tol(total("instructions"), 400002, 50);
	ck_assert_double_eq_tol(total("cpu"), time - 1000, 50);
}

TEST_WITH(pprof, an_earlier_conversion_gives_the_same_chains, .lacks = lacks_go)
{
	const char *traces;

	run_to_etm(run_program("dynamic", NULL), (struct run_etm_options){ 0 });
	convert("-i perf.data --itrace=i97i");
	ck_assert_str_eq(sample_types(), "samples/count instructions/count[dflt]\n");
	traces = pprof("-traces -addresses -sample_index=samples", "cat");
	assert_contains(traces, " main ");
	must(run_traceinject("-i perf.data -o out.data --itrace=i97ig1024"));
	convert("-i out.data");
	expect_lines(pprof("-traces -addresses -sample_index=samples", "cat"), traces);
}

TEST_WITH(pprof, recordings_of_different_kinds_add_up_in_any_order, .lacks = lacks_go)
{
	const struct run *run = run_program("loops", NULL);
	uint64_t records, instructions = run_to_etm(run, DATED).instructions;

	must(run_shell("cp perf.data a.data && mv perf.data b.data"));
	records = run_to_spe(run, (struct run_spe_options){ .spe.scene = SPE_PER_CPU(1) });
	convert("--itrace=i1i --threads 1 perf.data a.data b.data");
	ck_assert_uint_eq(total("instructions"), 2 * instructions);
	ck_assert_uint_eq(total("samples"), 2 * instructions + records);
	must(run_shell("mv out.pprof first.pprof && mv perf.data 0.data"));
	convert("--itrace=i1i --threads 1 0.data a.data b.data");
	must(run_shell("cmp first.pprof out.pprof"));
}

TEST_WITH(pprof, a_sample_has_the_name_that_its_thread_had_then, .lacks = lacks_go)
{
	struct scene *scene = spe_app();

	spe_sample(scene, (struct spe_op){ .pc = 0x1000 });
	scene->now.time += 10;
	capture_comm(scene->capture, scene->now, "new\033\xff");
	spe_sample(scene, (struct spe_op){ .pc = 0x1000 });
	spe_sample(scene, (struct spe_op){ .pc = 0x1000 });
	spe_finish(scene);
	convert("-i perf.data");
	ck_assert_str_eq(pprof("-tags -sample_index=samples",
			       "sed -n '/thread:/,/^$/ s/ *(.*)//p' | grep -v Total"),
			 "2: new\\x1b\\xff\n1: app\n");
}

TEST_WITH(pprof, frames_of_a_program_that_exec_has_replaced_are_not_the_new_ones, .lacks = lacks_go)
{
	struct scene_options options = SYSTEM_WIDE(1);
	struct scene *scene;

	options.kernel = true;
	scene = scene_with_app(options, named("old", APP(ASM_SVC, ASM_NOP)));
	scene_kernel(scene, "vmlinux", KERNEL(ASM_B(0)), 0);
	trace_between(scene, 0x1000, "", 1000, 1000);
	etm_exception(scene_etm(scene), EXC_CALL, 0x1004);
	etm_address_context(scene_etm(scene), KERNEL_TEXT, current_context(scene, 1));
	for (uint64_t time = 2000; time <= 4000; time += 1000) {
		etm_atom(scene_etm(scene), true);
		etm_timestamp(scene_etm(scene), time);
	}
	scene->now.time = 2500;
	scene_process(scene, APP_PID, "app");
	scene_map(scene, "next", named("new", APP(ASM_SVC, ASM_NOP)));
	scene->now.time = 5000;
	scene_finish(scene);
	convert("-i perf.data -k vmlinux --itrace=i1i");
	ck_assert_str_eq(
		pprof("-top -sample_index=samples", "awk '/%  / && NF == 6 { print $6, $4 }'"),
		"_text 3\nold 2\n");
}

TEST(pprof, a_recording_without_samples_gives_no_file)
{
	struct outcome outcome;

	scene_finish(scene_with_app(TIMELESS, LOOP));
	outcome = run_traceinject("-i perf.data --format=pprof -o out.pprof");
	ck_assert_int_eq(outcome.status, 1);
	assert_contains(outcome.err, "nothing to write");
	must(run_shell("test ! -e out.pprof"));
}

TEST(pprof, a_period_longer_than_the_trace_is_named_as_the_cause)
{
	struct scene *scene = scene_with_app(TIMELESS, LOOP);

	trace_at(scene, 0x1000, "EN");
	scene_finish(scene);
	assert_contains(
		run_traceinject("-i perf.data --format=pprof --itrace=i99i -o out.pprof").err,
		"the trace is shorter than the period");
}
