/* What the callbacks receive must be what the emulator ran. */
#include <inttypes.h>
#include <stdlib.h>

#include "tests/library/convert.h"
#include "tests/rig/check/truth.h"
#include "tests/rig/emulate/encode_brbe.h"
#include "tests/rig/emulate/encode_etm.h"
#include "tests/rig/emulate/encode_spe.h"
#include "tests/rig/write/etm_script.h"

/* A callback may not fail a test from its thread, so the calls are kept and checked afterwards. */
struct calls {
	struct ti_range *ranges;
	struct ti_branch *branches;
	struct ti_spe_record *records;
	size_t range_count, branch_count, record_count;
	size_t cancel_at; /* the number of the call that returns 1, or 0 */
};

static size_t call_count(const struct calls *calls)
{
	return calls->range_count + calls->branch_count + calls->record_count;
}

static int keep_range(void *context, const struct ti_range *range)
{
	struct calls *calls = context;

	*RIG_APPEND(calls->ranges, calls->range_count) = *range;
	calls->ranges[calls->range_count - 1].locator = NULL; /* which differs from run to run */
	return call_count(calls) == calls->cancel_at;
}

static int keep_branch(void *context, const struct ti_branch *branch)
{
	struct calls *calls = context;

	*RIG_APPEND(calls->branches, calls->branch_count) = *branch;
	calls->branches[calls->branch_count - 1].locator = NULL;
	return call_count(calls) == calls->cancel_at;
}

static int keep_record(void *context, const struct ti_spe_record *record)
{
	struct calls *calls = context;

	*RIG_APPEND(calls->records, calls->record_count) = *record;
	return call_count(calls) == calls->cancel_at;
}

static void calls_free(struct calls *calls)
{
	free(calls->ranges);
	free(calls->branches);
	free(calls->records);
}

#define INTO(calls) .input = "perf.data", .context = &(calls)
#define ALL_CALLBACKS .on_range = keep_range, .on_branch = keep_branch, .on_spe_record = keep_record
#define MANY_CPUS .cpus = 3, .per_cpu = true, .virtual_time = true

static const struct {
	const char *program;
	struct run_etm_options options;
	enum ti_decoder decoder;
} encodings[] = {
	{ "calls", { .scene = { .return_stack = true }, .aux_size = 500 }, TI_DECODER_AUTO },
	{ "dynamic", { .scene = { .virtual_time = true }, .timestamp_atoms = 2 }, TI_DECODER_AUTO },
	{ "branchy", { .scene = { .unit = UNIT_ETE, .raw = true } }, TI_DECODER_AUTO },
	{ "branchy", { .scene = { .virtual_time = true } }, TI_DECODER_OPENCSD },
	{ "threads", { .scene = { MANY_CPUS }, .turn_steps = 500 }, TI_DECODER_AUTO },
};

static void expect_range(struct truth *truth, const struct ti_range *range)
{
	if (!range->instructions || range->last != range->first + 4 * (range->instructions - 1) ||
	    range->pid != RUN_FIRST_PID || range->mode != TI_MODE_USER)
		ck_abort_msg(
			"%" PRIx64 "-%" PRIx64 " has %" PRIu64 " instructions, pid %u, mode %u",
			range->first, range->last, range->instructions, range->pid, range->mode);
	for (uint64_t address = range->first; address <= range->last; address += 4) {
		if (!truth_next_instruction(truth) || truth->address != address)
			ck_abort_msg("a range has %" PRIx64 " where the run has %" PRIx64, address,
				     truth->address);
	}
}

static void expect_ranges_of_thread(const struct calls *calls, const struct run *run, size_t thread)
{
	struct truth truth = truth_of(run, thread);
	uint64_t time = 0;

	for (size_t i = 0; i < calls->range_count; i++) {
		const struct ti_range *range = &calls->ranges[i];

		if (range->tid != RUN_FIRST_PID + thread)
			continue;
		expect_range(&truth, range);
		if (range->time < time)
			ck_abort_msg("time runs back from %" PRIu64 " to %" PRIu64, time,
				     range->time);
		time = range->time;
	}
	ck_assert(!truth_next_instruction(&truth));
	truth_free(&truth);
}

TEST_LOOP(library_callbacks, the_ranges_are_the_instructions_that_ran, 2 * COUNT_OF(encodings))
{
	const struct run *run = run_program(encodings[iteration / 2].program, NULL);
	struct run_etm_totals totals = run_to_etm(run, encodings[iteration / 2].options);
	struct calls calls = { 0 };
	struct ti_stats stats =
		convert((struct ti_settings){ INTO(calls), .on_range = keep_range, .threads = 3,
					      .on_branch = iteration % 2 ? keep_branch : NULL,
					      .decoder = encodings[iteration / 2].decoder });
	uint64_t sum = 0;

	for (size_t i = 0; i < calls.range_count; i++)
		sum += calls.ranges[i].instructions;
	ck_assert_uint_eq(sum, totals.instructions);
	ck_assert_uint_eq(stats.instructions, totals.instructions);
	for (size_t thread = 0; thread < run->thread_count; thread++)
		expect_ranges_of_thread(&calls, run, thread);
	calls_free(&calls);
}

/* The trace is of user code, so it shows only one end of a system call. */
static bool next_whole_branch(struct truth *truth, struct truth_branch *branch)
{
	while (truth_next_branch(truth, branch)) {
		if (branch->kind != RUN_SYSCALL)
			return true;
	}
	return false;
}

static void expect_branches_of_thread(const struct calls *calls, const struct run *run,
				      size_t thread)
{
	struct truth truth = truth_of(run, thread);
	struct truth_branch ran = { 0 };

	for (size_t i = 0; i < calls->branch_count; i++) {
		const struct ti_branch *branch = &calls->branches[i];

		if (branch->tid != RUN_FIRST_PID + thread || !branch->from || !branch->to)
			continue;
		if (!next_whole_branch(&truth, &ran) || branch->from != ran.from ||
		    branch->to != ran.to || branch->type != run_branch_type(ran.kind))
			ck_abort_msg("%" PRIx64 ">%" PRIx64 " of type %u is %" PRIx64 ">%" PRIx64
				     " of type %u in the run",
				     branch->from, branch->to, branch->type, ran.from, ran.to,
				     run_branch_type(ran.kind));
	}
	ck_assert(!next_whole_branch(&truth, &ran));
	truth_free(&truth);
}

TEST_LOOP(library_callbacks, the_branches_are_those_that_were_taken, COUNT_OF(encodings))
{
	const struct run *run = run_program(encodings[iteration].program, NULL);
	struct calls calls = { 0 };

	run_to_etm(run, encodings[iteration].options);
	convert((struct ti_settings){ INTO(calls), .on_branch = keep_branch, .threads = 3,
				      .decoder = encodings[iteration].decoder });
	ck_assert_uint_gt(calls.branch_count, 1000);
	for (size_t thread = 0; thread < run->thread_count; thread++)
		expect_branches_of_thread(&calls, run, thread);
	calls_free(&calls);
}

TEST(library_callbacks, an_exception_and_its_return_are_branches_between_modes)
{
	struct scene *scene = scene_with_app(WITH_KERNEL, LOOP);
	struct calls calls = { 0 };
	struct blob text = { 0 };

	scene_kernel(scene, "vmlinux", HANDLER, 0);
	trace_at(scene, APP_TEXT, "E");
	handle_exception(scene, EXC_IRQ, APP_TEXT + 4, APP_TEXT + 4);
	etm_atoms(scene_etm(scene), "E");
	scene_finish(scene);
	convert((struct ti_settings){ INTO(calls), ALL_CALLBACKS, .vmlinux = "vmlinux" });
	for (size_t i = 0; i < calls.range_count; i++)
		blob_printf(&text, "%" PRIx64 " %" PRIx64 " %s\n", calls.ranges[i].first,
			    calls.ranges[i].last,
			    calls.ranges[i].mode == TI_MODE_KERNEL ? "kernel" : "user");
	ck_assert_str_eq(one_line(blob_to_text(&text)),
			 "1000 1004 user, 1000 1000 user, K+00 K+04 kernel, 1004 1004 user");
	for (size_t i = 0; i < calls.branch_count; i++) {
		if (calls.branches[i].type == TI_BRANCH_IRQ)
			blob_printf(&text, "irq to %" PRIx64 "\n", calls.branches[i].to);
		if (calls.branches[i].type == TI_BRANCH_EXCEPTION_RETURN)
			blob_printf(&text, "return to %" PRIx64 "\n", calls.branches[i].to);
	}
	ck_assert_str_eq(one_line(blob_to_text(&text)), "irq to K+00, return to 1004");
	calls_free(&calls);
}

TEST(library_callbacks, the_calls_do_not_depend_on_the_thread_count)
{
	struct calls one = { 0 }, many = { 0 };

	run_to_etm(run_program("calls", NULL), (struct run_etm_options){ .scene = { MANY_CPUS },
									 .processes = 5,
									 .turn_steps = 1000 });
	convert((struct ti_settings){ INTO(one), ALL_CALLBACKS, .threads = 1 });
	convert((struct ti_settings){ INTO(many), ALL_CALLBACKS, .threads = 7 });
	ck_assert_uint_gt(one.range_count, 1000);
	ck_assert_uint_eq(many.range_count, one.range_count);
	ck_assert_uint_eq(many.branch_count, one.branch_count);
	ck_assert(!memcmp(many.ranges, one.ranges, one.range_count * sizeof(*one.ranges)));
	ck_assert(!memcmp(many.branches, one.branches, one.branch_count * sizeof(*one.branches)));
	calls_free(&one);
	calls_free(&many);
}

TEST(library_callbacks, filters_apply_and_itrace_does_not)
{
	const struct run *run = run_program("threads", NULL);
	struct calls calls = { 0 };
	size_t others = 0;

	run_to_etm(run, (struct run_etm_options){ .scene = { MANY_CPUS }, .turn_steps = 500 });
	convert((struct ti_settings){ INTO(calls), ALL_CALLBACKS, .itrace = "i100ics50",
				      .tid = rig_format("%d", RUN_FIRST_PID) });
	expect_ranges_of_thread(&calls, run, 0);
	expect_branches_of_thread(&calls, run, 0);
	for (size_t i = 0; i < calls.range_count; i++)
		others += calls.ranges[i].tid != RUN_FIRST_PID;
	for (size_t i = 0; i < calls.branch_count; i++)
		others += calls.branches[i].tid != RUN_FIRST_PID;
	ck_assert_uint_eq(others, 0);
	calls_free(&calls);
}

TEST(library_callbacks, spe_that_samples_every_instruction_gives_back_the_run)
{
	const struct run *run = run_program("calls", NULL);
	uint64_t count = run_to_spe(run, (struct run_spe_options){ .spe.scene = SPE_PER_CPU(1) });
	struct truth truth = truth_of(run, 0);
	struct calls calls = { 0 };
	struct ti_stats stats =
		convert((struct ti_settings){ INTO(calls), ALL_CALLBACKS, .threads = 3 });

	ck_assert_uint_eq(stats.spe_records, count);
	ck_assert_uint_eq(calls.record_count, count);
	ck_assert_uint_eq(call_count(&calls), count);
	for (size_t i = 0; i < calls.record_count; i++) {
		if (!truth_next_instruction(&truth) || calls.records[i].pc != truth.address ||
		    calls.records[i].tid != RUN_FIRST_PID)
			ck_abort_msg("record %zu has %" PRIx64 " where the run has %" PRIx64, i,
				     calls.records[i].pc, truth.address);
	}
	truth_free(&truth);
	calls_free(&calls);
}

TEST(library_callbacks, an_spe_record_has_the_fields_of_its_packets)
{
	static const struct ti_spe_record expected[] = {
		{ .pc = 0x1000,
		  .data_address = 0x7f0040,
		  .physical_address = 0x80040,
		  .events = SPE_RETIRED | SPE_L1_ACCESS | SPE_L1_MISS,
		  .time = 1000,
		  .pid = 100,
		  .tid = 100,
		  .mode = TI_MODE_USER,
		  .operation = TI_SPE_LOAD,
		  .total_latency = 90,
		  .issue_latency = 7 },
		{ .pc = 0x1004,
		  .data_address = 0x7f0048,
		  .events = SPE_RETIRED,
		  .time = 2000,
		  .pid = 100,
		  .tid = 100,
		  .mode = TI_MODE_USER,
		  .operation = TI_SPE_STORE },
		{ .pc = 0x1008,
		  .branch_target = 0x2000,
		  .events = SPE_RETIRED | SPE_MISPREDICTED,
		  .time = 3000,
		  .pid = 100,
		  .tid = 100,
		  .mode = TI_MODE_USER,
		  .operation = TI_SPE_BRANCH },
		{ .pc = KERNEL_TEXT,
		  .events = SPE_RETIRED,
		  .time = 4000,
		  .pid = 100,
		  .tid = 100,
		  .mode = TI_MODE_KERNEL },
	};
	static const unsigned operations[] = { SPE_LOAD, SPE_STORE, SPE_BRANCH, SPE_OTHER };
	struct scene *scene = spe_app();
	struct calls calls = { 0 };

	for (size_t i = 0; i < COUNT_OF(expected); i++)
		spe_sample(scene, (struct spe_op){ .pc = expected[i].pc,
						   .el = expected[i].mode == TI_MODE_KERNEL,
						   .operation = operations[i],
						   .events = expected[i].events,
						   .latency = expected[i].total_latency,
						   .issue_latency = expected[i].issue_latency,
						   .target = expected[i].branch_target,
						   .address = expected[i].data_address,
						   .physical = expected[i].physical_address });
	spe_finish(scene);
	convert((struct ti_settings){ INTO(calls), .on_spe_record = keep_record });
	ck_assert_uint_eq(calls.record_count, COUNT_OF(expected));
	for (size_t i = 0; i < COUNT_OF(expected); i++)
		ck_assert_mem_eq(&calls.records[i], &expected[i],
				 offsetof(struct ti_spe_record, issue_latency) + sizeof(uint32_t));
	calls_free(&calls);
}

/* There are enough for most to come by a layout that is known. */
TEST(library_callbacks, spe_records_have_all_64_event_bits)
{
	struct scene *scene = spe_app();
	struct calls calls = { 0 };

	for (unsigned bit = 32; bit < 64; bit++)
		spe_sample(scene, (struct spe_op){ .pc = 0x10, .events = UINT64_C(1) << bit });
	spe_finish(scene);
	convert((struct ti_settings){ INTO(calls), .on_spe_record = keep_record });
	ck_assert_uint_eq(calls.record_count, 32);
	for (unsigned i = 0; i < 32; i++)
		ck_assert_uint_eq(calls.records[i].events, UINT64_C(1) << (32 + i) | SPE_RETIRED);
	calls_free(&calls);
}

/* By each of the three callbacks, on one thread and on three. */
TEST_LOOP(library_callbacks, a_result_other_than_0_is_the_last_call, 3 * 2)
{
	const struct run *run = run_program("calls", NULL);
	struct calls calls = { .cancel_at = 1000 };
	int kind = iteration / 2;

	if (kind == 2)
		run_to_spe(run, (struct run_spe_options){ .spe.scene = SPE_PER_CPU(2) });
	else
		run_to_etm(run, (struct run_etm_options){ .aux_size = 500 });
	expect_failure(conversion_of((struct ti_settings){
			       INTO(calls), .on_range = kind == 0 ? keep_range : NULL,
			       .on_branch = kind == 1 ? keep_branch : NULL,
			       .on_spe_record = keep_record, .threads = iteration % 2 ? 3 : 1 }),
		       TI_ERROR_CANCELLED, "cancelled");
	ck_assert_uint_eq(call_count(&calls), calls.cancel_at);
	calls_free(&calls);
}
