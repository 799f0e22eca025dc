/* Trace as Linux records it stays in the fast loops, and loses nothing there. */
#include <stdlib.h>

#include "tests/rig/check/expect.h"
#include "tests/rig/check/samples.h"
#include "tests/rig/emulate/encode_etm.h"
#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"
#include "tests/rig/write/random_trace.h"

#define PER_CPU .unit = UNIT_ETE, .cpus = 2, .per_cpu = true
#define TRBE PER_CPU, .raw = true
#define DENSE .timestamp_atoms = 2

static const struct {
	struct run_etm_options options;
	bool has_kernel;
} shapes[] = {
	{ .options = { .scene = { TRBE, .virtual_time = true }, DENSE, .idle_records = 1 } },
	{ .options = { .scene = { TRBE, .virtual_time = true }, .timestamp_atoms = 4 } },
	{ .options = { .scene = { TRBE, .virtual_time = true }, DENSE, .timestamp_bytes = 3 } },
	{ .options = { .scene = { TRBE, .virtual_time = true }, DENSE, .timestamp_bytes = 8 } },
	{ .options = { .scene = { TRBE, .timestamps = true }, DENSE } },
	{ .options = { .scene = { PER_CPU, .virtual_time = true }, DENSE } },
	{ .options = { .scene = { TRBE } } },
	{ .options = { .scene = { TRBE, .branch_broadcast = true } } },
	{ .options = { .scene = { TRBE, .return_stack = true } } },
	{ .options = { .scene = { TRBE, .cycle_threshold = 4 } } },
	{ .options = { .scene = { TRBE, .virtual_time = true, .return_stack = true,
				  .cycle_threshold = 256 },
		       DENSE } },
	{ { .scene = { TRBE, .virtual_time = true }, DENSE, .processes = 2 }, true },
	{ { .scene = { .virtual_time = true, .return_stack = true }, DENSE }, true },
};

static struct run_etm_totals record_shape(const struct run *run, int index, unsigned copies)
{
	struct run_etm_options options = shapes[index].options;

	options.kernel = shapes[index].has_kernel ? run_program("kernel", NULL) : NULL;
	options.processes = options.processes ? options.processes : copies;
	options.aux_size = 128 << 10;
	options.turn_steps = 100000;
	return run_to_etm(run, options);
}

static void assert_same_output(const char *options, const char *other)
{
	must(run_traceinject("-i perf.data -o other.data %s %s", options, other));
	must(try_decoding(options));
	ck_assert_msg(!run_shell("cmp out.data other.data").status, "%s changes the output of %s",
		      other, options);
}

/* The program keeps calling the C library and being called back. */
TEST_LOOP(etm_fast_path, takes_nearly_all_of_each_shape_of_trace, COUNT_OF(shapes))
{
	const struct run *run = run_program("dynamic", "40");
	struct run_etm_totals totals = record_shape(run, iteration, 1);
	const char *kernel = shapes[iteration].has_kernel ? "-k vmlinux" : "";
	bool has_return_stack = shapes[iteration].options.scene.return_stack;
	uint64_t fast, general;

	assert_same_output(rig_format("--itrace=i4999il32 %s", kernel), "--decoder=opencsd");
	assert_same_output(rig_format("--itrace=i4999il32 %s", kernel), "--decoder=portable");
	ck_assert_uint_eq(summary_number(".instructions"), totals.instructions);
	ck_assert_str_eq(summary_losses(), "");

	fast = summary_number(has_return_stack ? ".trace.native_bytes.return_stack"
					       : ".trace.native_bytes.lanes");
	general = summary_number(".trace.native_bytes.general");
	/* Frames may pad a buffer with a byte. */
	ck_assert_uint_le(fast + general - totals.packet_bytes, totals.aux_records);
	ck_assert_uint_lt(general, totals.packet_bytes / (*kernel ? 12 : 20));
	ck_assert_uint_ge(summary_number(".trace.native_bytes.lexed"), fast);
	ck_assert_uint_lt(summary_number(".trace.native_bytes.lexed"), fast + fast / 3);
	if (*kernel)
		return;
	must(try_decoding("--itrace=i1i"));
	ck_assert_uint_eq(check_instructions("out.data", run, 1), totals.instructions);
}

TEST(etm_fast_path, goes_on_to_the_end_of_a_small_aux_record)
{
	struct run_etm_options options = { .scene = { TRBE }, .aux_size = 256 };
	struct run_etm_totals totals;

	totals = run_to_etm(run_program("dynamic", "40"), options);
	assert_same_output("--itrace=i4999il32", "--decoder=opencsd");
	ck_assert_uint_lt(summary_number(".trace.native_bytes.general"), 100 * totals.aux_records);
}

static const char *summary_counts(void)
{
	return rig_format("%s %s %s %s", summary_says(".instructions"),
			  summary_says(".gaps.trace_on"), summary_losses(), summary_says(".time"));
}

/* Branch samples need every mark, so with them none is skipped. */
static void assert_skipping_changes_nothing(const char *itrace)
{
	static const char fields[] = "tid mode time ip period branch_flags";

	must(try_decoding(rig_format("--itrace=b%s", itrace)));

	const char *expected = render_event_samples("out.data", "instructions", fields);
	const char *counts = summary_counts();

	ck_assert_uint_gt(strlen(expected), 100);
	must(try_decoding(rig_format("--itrace=%s", itrace)));
	expect_lines(render_event_samples("out.data", "instructions", fields), expected);
	ck_assert_str_eq(summary_counts(), counts);
}

/* The iteration is the seed. */
TEST_LOOP(etm_fast_path, reads_the_marks_that_each_sample_needs, 30)
{
	const char *walked = record_calm_trace(iteration, 25000);

	must(try_decoding("--itrace=i1i"));
	expect_lines(render_samples("out.data", "tid mode ip"), walked);
	ck_assert_uint_gt(summary_number(".trace.native_bytes.lanes") +
				  summary_number(".trace.native_bytes.return_stack"),
			  summary_number(".trace.native_bytes.general"));
	assert_same_output("--itrace=bl", "--decoder=opencsd");
	assert_skipping_changes_nothing("i997il8");
	assert_skipping_changes_nothing("i211i");
	assert_skipping_changes_nothing("i499ns");
	assert_skipping_changes_nothing("i61t");
}

/* A timestamp for every atom, each a tick later, but for one that is `jump` ticks ahead. */
static void record_jump(uint64_t jump)
{
	struct scene *scene = scene_with_app(TIMED, LOOP);

	trace_at(scene, 0x1000, "");
	for (uint64_t tick = 1000; tick <= 3000; tick++) {
		etm_timestamp(scene_etm(scene), tick + (tick == 1700 ? jump : 0));
		etm_atom(scene_etm(scene), true);
	}
	scene->now.time = 1000000;
	scene_finish(scene);
}

TEST(etm_fast_path, a_timestamp_far_from_any_sample_still_holds_the_clock)
{
	record_jump(0);
	assert_samples("--itrace=i1000i", "time", "1500, 2000, 2500, 3000");
	record_jump(900);
	assert_samples("--itrace=i1000i", "time", "1500, 2600, 2600, 3000");
}

TEST(etm_fast_path, a_direct_branch_cannot_lead_to_another_mapping_of_its_file)
{
	struct scene *scene = scene_with_app(TIMELESS, LOOP);
	struct etm_writer *etm = scene_etm(scene);

	scene_map(scene, "app", placed_at(0x9000, LOOP));
	trace_at(scene, 0x9000, "E");
	etm_resume(etm, 0x1000, AT_EL(0));
	for (unsigned i = 0; i < 10000; i++) {
		etm_atom(etm, true);
		etm_address(etm, i < 5000 ? 0x1000 : 0x9000);
	}
	scene_finish(scene);
	must(try_decoding("--itrace=i1000i"));
	ck_assert_str_eq(summary_losses(), "code_mismatch=1");
}

/* The shapes differ tenfold in their bytes for each instruction. */
TEST(etm_fast_path, the_automatic_period_makes_samples_as_large_as_the_trace)
{
	const struct run *run = run_program("branchy", "30000");

	for (int shape = 0; shape < (int)COUNT_OF(shapes); shape++) {
		if (shapes[shape].has_kernel)
			continue;
		record_shape(run, shape, 3);
		must(try_decoding(""));

		uint64_t fitting = summary_number(".trace.bytes") / 56;
		uint64_t wanted = fitting < 10000 ? 10000 : fitting;

		ck_assert_uint_ge(summary_number(".samples.total"), wanted * 2 / 3);
		ck_assert_uint_le(summary_number(".samples.total"), wanted * 4 / 3);
	}
}

TEST(etm_fast_path, more_blocks_than_have_names_are_refused)
{
	struct tiny_elf code = { .address = APP_TEXT, .code_count = (4 << 20) + 100 };
	uint32_t *jumps = rig_alloc(code.code_count * sizeof(*jumps));
	struct scene *scene;

	for (size_t i = 0; i < code.code_count; i++)
		jumps[i] = ASM_B(4);
	code.code = jumps;
	scene = scene_with_app((struct scene_options){ .raw = true }, code);
	trace_at(scene, APP_TEXT, "");
	for (size_t i = 1; i < code.code_count; i++)
		etm_atom(scene_etm(scene), true);
	scene_finish(scene);
	free(jumps);

	struct outcome outcome = try_decoding("--itrace=i100000i");

	ck_assert_int_eq(outcome.status, 1);
	assert_contains(outcome.err, "more than 4 million blocks");
	ck_assert_int_ne(run_shell("ls out.data*").status, 0);
}
