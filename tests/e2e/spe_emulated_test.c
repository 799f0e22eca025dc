/* SPE sampled from emulated programs, against the run itself and against stock perf. */
#include <inttypes.h>

#include "tests/rig/check/expect.h"
#include "tests/rig/check/samples.h"
#include "tests/rig/check/truth.h"
#include "tests/rig/emulate/encode_brbe.h"
#include "tests/rig/emulate/encode_etm.h"
#include "tests/rig/emulate/encode_spe.h"
#include "tests/rig/test.h"

#define TIMED(count) .cpus = (count), .per_cpu = true, .timestamps = true

static const struct {
	const char *program;
	struct run_spe_options options;
} exhaustive[] = {
	{ "calls", { .spe.scene = { .cpus = 1 } } },
	{ "dynamic", { .spe.scene = SPE_PER_CPU(2) } },
	{ "threads", { .spe.scene = { TIMED(3) }, .switch_records = true, .turn_records = 1000 } },
	{ "threads",
	  { .spe = { .scene = SPE_PER_CPU(2), .version_2 = true }, .newer_core = true } },
	{ "calls", { .spe.scene = { TIMED(2), .vmids = true, .pipe = true } } },
};

TEST_LOOP(spe_emulated, sampling_every_instruction_gives_back_the_run, COUNT_OF(exhaustive))
{
	struct run *run = run_program(exhaustive[iteration].program, NULL);
	struct run_spe_options options = exhaustive[iteration].options;
	uint64_t records = run_to_spe(run, options);

	must(run_traceinject("-i perf.data -o out.data --itrace=i --strict"));
	/* A thread's samples are in file order only while it stays on one CPU. */
	if (options.spe.scene.cpus == 1) {
		ck_assert_uint_eq(check_instructions("out.data", run, 1), records);
		return;
	}
	must(run_perf("script -i out.data -F tid,ip | sort -s -n -k1,1 >samples.txt"));

	struct blob expected = { 0 };

	for (size_t i = 0; i < options.spe.scene.cpus * run->thread_count; i++) {
		struct truth truth = truth_of(run, i % run->thread_count);

		while (truth_next_instruction(&truth))
			blob_printf(&expected, "%zu %" PRIx64 "\n", RUN_FIRST_PID + i,
				    truth.address);
		truth_free(&truth);
	}
	expect_lines(squeeze((const char *)rig_read_file("samples.txt").data),
		     blob_to_text(&expected));
}

static void expect_next_branch(struct truth *truth, const struct rig_branch *entry)
{
	struct truth_branch branch;
	unsigned type = entry->flags >> RIG_BRANCH_TYPE & 15;

	do {
		if (!truth_next_branch(truth, &branch))
			ck_abort_msg("the run ends before the branch at %" PRIx64, entry->from);
	} while (branch.kind == RUN_SYSCALL);
	if (entry->from != branch.from || entry->to != branch.to ||
	    type != run_branch_type(branch.kind))
		ck_abort_msg("%" PRIx64 ">%" PRIx64 " of type %u is %" PRIx64 ">%" PRIx64
			     " of type %u in the run",
			     entry->from, entry->to, type, branch.from, branch.to,
			     run_branch_type(branch.kind));
}

TEST_LOOP(spe_emulated, branches_have_the_types_that_ran_on_old_and_new_cores, 2)
{
	struct run *run = run_program("dynamic", NULL);
	struct truth truth = truth_of(run, 0);
	struct truth_branch rest;
	struct rig_sample sample;

	run_to_spe(run, (struct run_spe_options){ .spe.scene = SPE_PER_CPU(1),
						  .newer_core = iteration });
	must(run_traceinject("-i perf.data -o out.data --itrace=il"));

	struct readback *file = readback_open("out.data");

	while (readback_next_sample(file, &sample))
		if (sample.branch_count && sample.branches->from &&
		    !(sample.branches->flags & RIG_BRANCH_FLAG(NOT_TAKEN, 1)))
			expect_next_branch(&truth, sample.branches);
	while (truth_next_branch(&truth, &rest))
		ck_assert_int_eq(rest.kind, RUN_SYSCALL);
	readback_close(file);
	truth_free(&truth);
}

static const struct run_spe_options version_1[] = {
	{ .spe.scene = SPE_PER_CPU(4), .interval = 16, .turn_records = 200 },
	{ .spe.scene = { TIMED(2) }, .switch_records = true, .interval = 16, .turn_records = 200 },
	{ .spe.scene = { TIMED(2), .vmids = true }, .interval = 5 },
};

TEST_LOOP(spe_emulated, memory_samples_equal_perfs, COUNT_OF(version_1))
{
	static const char fields[] = "time cpu pid tid mode ip addr phys_addr weight";

	run_to_spe(run_program("threads", NULL), version_1[iteration]);

	const char *expected = sort_lines(injected_by_perf("--itrace=M", fields));

	ck_assert_uint_gt(count_lines(expected), 1000);
	expect_lines(sort_lines(injected("--itrace=M", fields)), expected);
}

static void record_loops(void)
{
	run_to_spe(run_program("loops", "10"),
		   (struct run_spe_options){ .spe.scene = SPE_PER_CPU(2),
					     .newer_core = true,
					     .interval = 100,
					     .turn_records = 500 });
}

TEST(spe_emulated, perf_report_finds_the_hot_function)
{
	record_loops();
	must(run_traceinject("-i perf.data -o out.data"));

	const char *report = must(run_perf("report -i out.data --stdio --sort comm,dso,sym")).out;

	assert_contains(report, "of event 'l1d-miss");
	assert_contains(report, "of event 'branch-miss");
	assert_contains(report, "of event 'instructions");
	report = squeeze(strstr(report, "of event 'instructions"));
	ck_assert_ptr_eq(strstr(report, "% loops loops [.] count_primes\n"), strchr(report, '%'));
}

static const char *const repeatable[] = { "", "--itrace", "--itrace=M", "--itrace=i7ibl" };

TEST_LOOP(spe_emulated, a_second_run_changes_no_sample, COUNT_OF(repeatable))
{
	record_loops();
	must(run_traceinject("-i perf.data -o out.data %s", repeatable[iteration]));
	expect_second_run_changes_nothing("");
	expect_second_run_changes_nothing(repeatable[iteration]);
}

/* Changes about one byte in 5000, and cuts the last record short. */
static void scatter_damage(struct blob *bytes)
{
	for (size_t at = 777; at < bytes->size; at += 4999 + at % 61)
		bytes->data[at] ^= at >> 3 | 1;
	bytes->size -= 8;
}

static const struct {
	uint64_t turn_records;
	void (*damage)(struct blob *bytes);
	const char *itrace;
} large[] = {
	{ 1000, NULL, "Mbl" },
	{ 1000, scatter_damage, "i3iMes5" },
	{ 50000, scatter_damage, "Mbe" },
};

TEST_LOOP(spe_emulated, the_thread_count_changes_nothing, COUNT_OF(large))
{
	static const unsigned thread_counts[] = { 1, 2, 5 };

	run_to_spe(run_program("branchy", "300"),
		   (struct run_spe_options){ .spe.scene = SPE_PER_CPU(2),
					     .interval = 8,
					     .records = 100000,
					     .turn_records = large[iteration].turn_records,
					     .damage = large[iteration].damage });
	for (size_t i = 0; i < COUNT_OF(thread_counts); i++) {
		summary_after(rig_format("--itrace=%s --threads %u", large[iteration].itrace,
					 thread_counts[i]),
			      ".");
		if (!i)
			must(run_shell("cp out.data first.data && cp summary.json first.json"));
		must(run_shell("cmp out.data first.data >&2 && diff summary.json first.json >&2"));
	}
	ck_assert_str_eq(summary_says(large[iteration].damage
					      ? ".spe_records > 98000 and .gaps.bad_trace > 0"
					      : ".spe_records == 100000"),
			 "true");
}

TEST(spe_emulated, perf_decodes_what_mkspe_writes)
{
	must(run_shell("'%s' run -o loops.run '%s' 1", tool_path("mkcapture"),
		       program_path("loops")));
	must(run_shell("'%s' --records 20000 -o perf.data loops.run", tool_path("mkspe")));

	const char *cpus = must(run_perf("script --itrace=i1i -F comm,cpu | sort | uniq -c")).out;

	ck_assert_str_eq(squeeze(cpus), "4096 loops [000]\n7712 loops [001]\n"
					"4096 loops [002]\n4096 loops [003]\n");
}
