/* Real programs, run under an emulator and encoded as trace, must come back as they ran. */
#include <stdlib.h>

#include "tests/rig/check/history.h"
#include "tests/rig/check/samples.h"
#include "tests/rig/emulate/encode_etm.h"
#include "tests/rig/random.h"
#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"

struct recording {
	const char *program;
	const char *argument;
	struct run_etm_options options;
};

struct recorded {
	const struct run *run;
	unsigned processes;
	struct run_etm_totals totals;
};

static struct recorded record(const struct recording *recording)
{
	const struct run *run = run_program(recording->program, recording->argument);
	unsigned processes = recording->options.processes;

	return (struct recorded){ run, processes ? processes : 1,
				  run_to_etm(run, recording->options) };
}

/* Converts perf.data to out.data, and again with one more option, to the same bytes. */
static void assert_same_output(const char *options, const char *other)
{
	must(try_decoding(options));
	must(run_traceinject("-i perf.data -o other.data %s %s", options, other));
	ck_assert_msg(!run_shell("cmp out.data other.data").status, "%s changes the output of %s",
		      other, options);
}

#define MANY_CPUS .cpus = 3, .per_cpu = true, .virtual_time = true

static const struct recording encodings[] = {
	{ "loops", "1", { .scene = { .unit = UNIT_ETMV4 } } },
	{ "loops", "1", { .scene = { .unit = UNIT_ETE, .raw = true }, .aux_size = 100 } },
	{ "loops", "1", { .scene = { .branch_broadcast = true, .metadata = METADATA_V0 } } },
	{ "loops", "1", { .scene = { .snapshot = true }, .aux_size = 1000 } },
	{ "dynamic", NULL, { .build_ids = BUILD_IDS_IN_MMAP2, .scene = { .virtual_time = true } } },
	{ "dynamic", NULL, { .scene = { .return_stack = true, .cycle_threshold = 4 } } },
	{ "calls", NULL, { .scene = { .return_stack = true }, .aux_size = 500 } },
	{ "calls", NULL, { .scene = { .timestamps = true }, .build_ids = BUILD_IDS_NOWHERE } },
	{ "calls", NULL, { .scene = { MANY_CPUS }, .processes = 5, .turn_steps = 1000 } },
	{ "calls",
	  NULL,
	  { .scene = { MANY_CPUS, .metadata = METADATA_V2, .cycle_threshold = 16 },
	    .switch_records = true,
	    .processes = 4,
	    .turn_steps = 300,
	    .aux_size = 2000 } },
	{ "branchy", NULL, { .scene = { .return_stack = true } } },
	{ "branchy", NULL, { .scene = { .branch_broadcast = true, .virtual_time = true } } },
	{ "branchy",
	  NULL,
	  { .scene = { MANY_CPUS, .unit = UNIT_ETE, .raw = true, .metadata = METADATA_V2 },
	    .turn_steps = 3000 } },
	{ "threads", NULL, { .scene = { MANY_CPUS, .vmids = true }, .turn_steps = 500 } },
	{ "threads", NULL, { .scene = { .cpus = 2, .per_cpu = true }, .turn_steps = 500 } },
	{ "threads", NULL, { .scene = { .cpus = 2 }, .turn_steps = 500 } },
};

TEST_LOOP(etm_truth, both_decoders_give_back_the_run, COUNT_OF(encodings))
{
	struct recorded recorded = record(&encodings[iteration]);

	assert_same_output("--itrace=i1i", "--decoder=opencsd");
	ck_assert_uint_eq(check_instructions("out.data", recorded.run, recorded.processes),
			  recorded.totals.instructions);
	ck_assert_str_eq(summary_losses(), "");
	ck_assert_uint_eq(summary_number(".trace.opencsd_bytes"), 0);

	assert_same_output("--itrace=b", "--decoder=opencsd");
	ck_assert_uint_gt(check_branches("out.data", recorded.run, recorded.processes), 1000);
}

TEST_LOOP(etm_truth, stacks_and_chains_are_those_of_the_run, COUNT_OF(encodings))
{
	struct recorded recorded = record(&encodings[iteration]);

	assert_same_output("--itrace=i7il32g32", "--decoder=opencsd");

	struct history_totals totals =
		check_histories("out.data", recorded.run, recorded.processes, 32);

	ck_assert_uint_eq(totals.instructions, recorded.totals.instructions);
	/* A branch stack starts again with each AUX record, and a chain does not. */
	if (recorded.totals.aux_records == 1)
		ck_assert_uint_eq(totals.whole_stacks, totals.samples);
	ck_assert_uint_gt(totals.whole_stacks, totals.samples / 2);
	ck_assert_uint_ge(totals.whole_chains, totals.samples - totals.samples / 200);
}

/* At such a period the native decoder only counts most of the trace. */
TEST_LOOP(etm_truth, sparse_samples_are_those_of_the_reference_decoder, COUNT_OF(encodings))
{
	struct recorded recorded = record(&encodings[iteration]);

	assert_same_output("--itrace=i8009il32", "--decoder=opencsd");
	ck_assert_uint_eq(summary_number(".instructions"), recorded.totals.instructions);
}

TEST(etm_truth, every_instruction_has_its_chain_to_the_full_depth)
{
	struct recorded recorded = record(&(struct recording){ .program = "calls" });

	must(try_decoding("--itrace=i1ig1024"));

	struct history_totals totals = check_histories("out.data", recorded.run, 1, 1024);

	ck_assert_uint_eq(totals.samples, recorded.totals.instructions);
	/* Each of the three signals ends in two instructions that no call led to. */
	ck_assert_uint_ge(totals.whole_chains, totals.samples - 3 * 2);
}

static const char *const compared_programs[] = { "loops", "dynamic", "branchy" };

TEST_LOOP(etm_truth, a_period_samples_the_same_addresses_as_perf, COUNT_OF(compared_programs))
{
	struct recorded recorded =
		record(&(struct recording){ .program = compared_programs[iteration] });

	ck_assert_str_eq(injected("--itrace=i1000i", "tid ip period"),
			 injected_by_perf("--itrace=i1000i", "tid ip period"));
	ck_assert_uint_eq(count_records("out.data", PERF_RECORD_SAMPLE),
			  recorded.totals.instructions / 1000);
}

TEST(etm_truth, perf_reads_several_cpus_in_order_and_by_name)
{
	struct recorded recorded = record(&(struct recording){
		"dynamic",
		NULL,
		{ .scene = { MANY_CPUS }, .processes = 7, .turn_steps = 700, .aux_size = 3000 } });

	must(try_decoding("--itrace=i101i"));

	struct outcome report = must(run_perf("report -i out.data --stdio --sort comm,dso"));

	ck_assert_ptr_null(strstr(report.err, "out of order"));
	ck_assert_ptr_null(strstr(report.out, "out of order"));
	ck_assert_uint_gt(count_records("out.data", RIG_RECORD_FINISHED_ROUND), 2);

	const char *names = must(run_perf("script -i out.data -F comm,ip,dso | "
					  "awk '{ sub(\".*/\", \"\", $3); print $1, $3 }' | "
					  "LC_ALL=C sort -u"))
				    .out;

	ck_assert_uint_eq(recorded.run->mapping_count, 3);
	ck_assert_str_eq(one_line(names), "dynamic dynamic), dynamic ld-linux-aarch64.so.1), "
					  "dynamic libc.so.6)");
}

TEST(etm_truth, perf_finds_main_among_the_callers_across_migrations)
{
	record(&(struct recording){
		"loops", NULL, { .scene = { MANY_CPUS }, .processes = 2, .turn_steps = 200 } });
	must(try_decoding("--itrace=i101ig"));

	/* How much runs before main() depends on the compiler, so only one callee is counted. */
	const char *share = must(run_perf("script -i out.data -F ip,sym | awk -v RS= "
					  "'/ count_primes/ { all++; called += / main(\\n|$)/ } "
					  "END { print 100 * called / all }'"))
				    .out;

	ck_assert_double_gt(strtod(share, NULL), 99);
}

static const struct recording large[] = {
	{ "branchy", "30000", { .scene = { .return_stack = true }, .size = 3 << 20 } },
	{ "branchy", "30000", { .size = 3 << 20 } },
	{ "branchy",
	  "30000",
	  { .scene = { MANY_CPUS, .unit = UNIT_ETE, .raw = true, .cycle_threshold = 64 },
	    .processes = 3,
	    .turn_steps = 150000,
	    .size = 3 << 20 } },
};

TEST_LOOP(etm_workers, do_not_change_the_output, COUNT_OF(large))
{
	static const char *const options[] = { "--itrace=i997i", "--itrace=i9973il16g",
					       "--itrace=i5usy7919", "--itrace=i20011il" };
	struct recorded recorded = record(&large[iteration]);

	for (size_t i = 0; i < COUNT_OF(options); i++) {
		const char *one_worker = rig_format("%s --threads 1", options[i]);

		assert_same_output(one_worker, "--threads 2");
		assert_same_output(one_worker, "--threads 5");
		ck_assert_uint_eq(summary_number(".instructions"), recorded.totals.instructions);
	}
}

TEST_LOOP(etm_workers, lose_no_history_between_the_pieces_of_one_aux_record, 2)
{
	struct recorded recorded = record(&(struct recording){
		"branchy",
		"30000",
		{ .scene = {
			  .return_stack = true, .raw = iteration, .virtual_time = iteration } } });

	ck_assert_uint_eq(recorded.totals.aux_records, 1);
	ck_assert_uint_gt(recorded.totals.packet_bytes, 3 << 16);
	must(try_decoding("--itrace=i23il16g16 --threads 5"));

	struct history_totals totals = check_histories("out.data", recorded.run, 1, 16);

	ck_assert_uint_eq(totals.instructions, recorded.totals.instructions);
	ck_assert_uint_eq(totals.whole_stacks, totals.samples);
	ck_assert_uint_eq(totals.whole_chains, totals.samples);
	must(try_decoding("--itrace=b --threads 5"));
	ck_assert_uint_gt(check_branches("out.data", recorded.run, 1), 100000);
}

TEST_LOOP(etm_workers, decode_a_long_trace_with_no_periodic_sync, 3)
{
	static const unsigned workers[] = { 1, 2, 5 };
	struct scene *scene = scene_with_app((struct scene_options){ .return_stack = true },
					     APP(ASM_BL(8), ASM_B(-4), ASM_NOP, ASM_NOP, ASM_RET));

	/* Five instructions and one byte at a time. */
	trace_at(scene, 0x1000, "");
	for (unsigned i = 0; i < 1000000; i++)
		etm_atoms(scene_etm(scene), "EEE ");
	scene_finish(scene);
	assert_native_samples(rig_format("--itrace=i1500001il2g --threads %u", workers[iteration]),
			      "period chain branches",
			      "1500001 [user 1000] [1004>1000 1010>1004], "
			      "1500001 [user 1008 1004] [1000>1008 1004>1000], "
			      "1500001 [user 100c 1004] [1000>1008 1004>1000], "
			      "499997 [user 1004] [1010>1004 1000>1008]");
}

#define SKIP_NOP ASM_B_NE(8), ASM_NOP
#define SKIP_6_NOPS SKIP_NOP, SKIP_NOP, SKIP_NOP, SKIP_NOP, SKIP_NOP, SKIP_NOP

/* 2^24 ways through the code, each of more than one path. */
TEST(etm_workers, share_a_table_of_paths_that_fills_up)
{
	struct scene *scene =
		scene_with_app((struct scene_options){ .raw = true },
			       APP(SKIP_6_NOPS, SKIP_6_NOPS, SKIP_6_NOPS, SKIP_6_NOPS, ASM_RET));
	uint64_t random_state = 1, instructions = 0;

	trace_at(scene, 0x1000, "");
	for (unsigned round = 1; round <= 500000; round++) {
		uint32_t atoms = random_below(&random_state, 1 << 24);

		for (unsigned bit = 0; bit < 24; bit++)
			etm_atom(scene_etm(scene), atoms >> bit & 1);
		instructions += 49 - (unsigned)__builtin_popcount(atoms);
		etm_atom(scene_etm(scene), true);
		etm_address(scene_etm(scene), 0x1000);
		if (round % 500 == 0)
			etm_sync(scene_etm(scene), 0x1000, current_context(scene, 0));
	}
	scene_finish(scene);
	assert_same_output("--itrace=i20011il --threads 5", "--threads 1");
	ck_assert_uint_eq(summary_number(".instructions"), instructions);
	assert_same_output("--itrace=i20011il --threads 5", "--decoder=opencsd");
}
