/* The time of samples, and periods in time and in cycles. */
#include "tests/rig/check/expect.h"
#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"

enum {
	AUX_TIME = 90000
};

/* Runs the loop twice between two timestamps. */
static void finish_with_loop(struct scene *scene, uint64_t first, uint64_t last)
{
	start_app(scene, LOOP);
	trace_between(scene, 0x1000, "EN", first, last);
	scene->now.time = AUX_TIME;
	scene_finish(scene);
}

#define TRACE_TIMES "1250, 1500, 1750, 2000"
#define AUX_TIMES "90000, 90000, 90000, 90000"

TEST(etm_time, rises_evenly_between_each_pair_of_timestamps)
{
	struct scene *scene = scene_with_app(TIMED, LOOP);

	trace_between(scene, 0x1000, "EE", 1000, 2000);
	etm_atoms(scene_etm(scene), "EN");
	etm_timestamp(scene_etm(scene), 9000);
	scene->now.time = AUX_TIME;
	scene_finish(scene);
	assert_samples("--itrace=i1i", "time", TRACE_TIMES ", 3750, 5500, 7250, 9000");
	ck_assert_str_eq(summary_value(".time"), "trace");
	assert_contains(decoded("--itrace=b", "ip addr time"),
			"1004 1000 1500, 1004 1000 2000, 1004 1000 5500, 1004 0 9000");
}

static struct scene *start_with_markers(enum unit_kind unit, unsigned cycle_threshold)
{
	struct scene *scene =
		scene_new((struct scene_options){ .unit = unit,
						  .raw = true,
						  .virtual_time = true,
						  .cycle_threshold = cycle_threshold });

	use_timestamp_markers(scene);
	start_app(scene, LOOP);
	trace_at(scene, 0x1000, "");
	etm_timestamp(scene_etm(scene), 1000);
	return scene;
}

/* E is an atom, M a marker, T a timestamp 1200 ticks on, C a cycle count and G a gap. */
static const struct {
	const char *trace, *times; /* of each atom */
} marked[] = {
	{ "EEMTEMT", "1600, 2200, 3400" },
	{ "EMETEMT", "2200, 2800, 3400" },
	{ "MEETEMT", "2600, 3000, 3400" },
	{ "EMEMETEMT", "1600, 2200, 2800, 3400" }, /* the later marker counts */
	{ "EMETETEMT", "2200, 2800, 3400, 4600" }, /* and only once */
	{ "EMEGETEMT", "1000, 1000, 2200, 3400" },
	{ "EMECETEMT", "1600, 2200, 2800, 3400" },
};

TEST_LOOP(etm_time, of_a_timestamp_is_at_its_marker, 2 * COUNT_OF(marked))
{
	const char *trace = marked[iteration / 2].trace;
	struct scene *scene = start_with_markers(iteration % 2 ? UNIT_ETE : UNIT_ETMV4,
						 strchr(trace, 'C') ? 4 : 0);
	struct etm_writer *etm = scene_etm(scene);

	for (; *trace; trace++) {
		if (*trace == 'E')
			etm_atom(etm, true);
		else if (*trace == 'M')
			etm_timestamp_marker(etm);
		else if (*trace == 'T')
			etm_timestamp(etm, etm->timestamp + 1200);
		else if (*trace == 'C')
			etm_cycles(etm, 8);
		else
			etm_resume(etm, 0x1000, AT_EL(0));
	}
	scene->now.time = AUX_TIME;
	scene_finish(scene);
	assert_samples("--itrace=i2i", "time", marked[iteration / 2].times);
}

/* Each instruction takes a tick, and each timestamp is late by a different number of packets. */
static void record_late_timestamps(unsigned atoms)
{
	struct scene *scene = start_with_markers(UNIT_ETE, 0);
	struct etm_writer *etm = scene_etm(scene);
	uint64_t taken = 0;

	for (unsigned atom = 1, due = 0; atom <= atoms; atom++) {
		etm_atoms(etm, "E ");
		if (atom % 1500 == 0)
			etm_sync(etm, 0x1000, AT_EL(0));
		if (!taken || atom == atoms) {
			etm_timestamp_marker(etm);
			taken = 1000 + 2 * (uint64_t)atom;
			due = atom + atom * atom % (atom % 64 ? 7 : 150);
		}
		if (atom == due || atom == atoms) {
			etm_timestamp(etm, taken);
			taken = 0;
		}
	}
	scene->now.time = 2000 + 2 * (uint64_t)atoms;
	scene_finish(scene);
}

TEST(etm_time, finds_a_marker_across_chunks_scans_and_pieces)
{
	enum {
		ATOMS = 200000
	};
	static const char *const decoders[] = { "auto", "portable", "opencsd" };

	record_late_timestamps(ATOMS);
	for (unsigned period = 2; period <= 2000; period *= 1000) {
		struct blob times = { 0 };
		const char *expected;

		for (unsigned count = period; count <= 2 * ATOMS; count += period)
			blob_printf(&times, "%u\n", 1000 + count);
		expected = blob_to_text(&times);
		for (size_t i = 0; i < COUNT_OF(decoders); i++)
			expect_lines(injected(rig_format("--itrace=i%ui --decoder=%s", period,
							 decoders[i]),
					      "time"),
				     expected);
	}
}

TEST(etm_time, never_goes_backwards)
{
	struct scene *scene = scene_with_app(TIMED, LOOP);

	trace_between(scene, 0x1000, "EE", 1000, 2000);
	etm_atoms(scene_etm(scene), "N");
	etm_timestamp(scene_etm(scene), 1900);
	scene->now.time = AUX_TIME;
	scene_finish(scene);
	assert_samples("--itrace=i1i", "time", TRACE_TIMES ", 2000, 2000");
}

TEST(etm_time, goes_through_the_recorded_clock)
{
	struct scene_options options = TIMED;

	options.clock = (struct rig_clock){ .shift = 21, .multiplier = 5 << 20, .zero = 70000 };
	finish_with_loop(scene_new(options), 1000, 2600);
	assert_samples("--itrace=i1i", "time", "73500, 74500, 75500, 76500");
}

TEST(etm_time, keeps_all_64_bits_of_a_timestamp)
{
	const uint64_t base = 9000000000000000000U;
	struct scene *scene = scene_with_app(TIMED, LOOP);

	trace_between(scene, 0x1000, "N", base, base + 200);
	scene_finish(scene);
	assert_samples("--itrace=i1i", "time", "9000000000000000100, 9000000000000000200");
}

TEST(etm_time, is_the_aux_records_when_all_timestamps_are_zero)
{
	finish_with_loop(scene_new(SYSTEM_WIDE(2)), 0, 0);
	assert_samples("--itrace=i1i", "time", AUX_TIMES);
}

TEST(etm_time, is_enabled_by_the_metadata_and_not_by_the_old_config_bit)
{
	struct scene *scene = scene_new(TIMED);

	capture_event(scene->capture, SCENE_TRACE_EVENT)->attr.config = 9 << 4;
	finish_with_loop(scene, 1000, 2000);
	assert_samples("--itrace=i1i", "time", TRACE_TIMES);
}

TEST(etm_time, is_ignored_on_request)
{
	finish_with_loop(scene_new(TIMED), 1000, 2000);
	assert_samples("--itrace=i1iZ", "time", AUX_TIMES);
	ck_assert_str_eq(summary_value(".time"), "aux_record");
}

TEST_LOOP(etm_time, that_is_not_known_to_be_virtual_is_trusted_only_on_request, 2)
{
	struct scene_options options = { .timestamps = true,
					 .metadata = iteration ? METADATA_V0 : METADATA_V1 };

	finish_with_loop(scene_new(options), 1000, 2000);
	assert_samples("--itrace=i1i", "time", AUX_TIMES);
	assert_samples("--itrace=i1iT", "time", TRACE_TIMES);
}

TEST(etm_time, is_absent_when_records_have_none)
{
	finish_with_loop(scene_new(TIMELESS), 1000, 2000);
	assert_samples("--itrace=i2iT", "ip time", "1004 0, 1004 0");
	ck_assert_str_eq(summary_value(".time"), "none");
}

TEST(etm_time, drops_nothing_from_a_very_long_run_of_atoms)
{
	struct scene *scene = scene_with_app(TIMED, LOOP);

	trace_at(scene, 0x1000, "");
	etm_timestamp(scene_etm(scene), 1000);
	for (unsigned left = 3000000; left--;)
		etm_atom(scene_etm(scene), left);
	etm_timestamp(scene_etm(scene), 6001000);
	scene->now.time = 7000000;
	scene_finish(scene);
	assert_native_samples("--itrace=i1500001i", "ip time",
			      "1000 1501001, 1004 3001002, 1000 4501003");
	ck_assert_uint_eq(summary_number(".instructions"), 6000000);
}

/* The thread sleeps in a system call between the timestamps 2000 and 80000. */
static void record_sleep(void)
{
	struct scene *scene = scene_with_app(TIMED, APP(ASM_NOP, ASM_B_NE(-4), ASM_SVC));
	struct etm_writer *etm = scene_etm(scene);

	trace_between(scene, 0x1000, "EN", 1000, 2000);
	etm_exception(etm, EXC_CALL, 0x100c);
	etm_resume(etm, 0x1000, AT_EL(0));
	etm_atom(etm, false);
	etm_timestamp(etm, 80000);
	scene->now.time = AUX_TIME;
	scene_finish(scene);
}

TEST(etm_time, in_a_gap_is_not_spread_over_instructions)
{
	record_sleep();
	assert_samples("--itrace=i1i", "time", TRACE_TIMES ", 2000, 80000, 80000");
}

TEST(etm_time, in_a_gap_gives_no_samples)
{
	record_sleep();
	must(try_decoding("--itrace=i333ns"));
	ck_assert_uint_eq(count_records("out.data", PERF_RECORD_SAMPLE), 3);
}

static unsigned occurrences(const char *text, const char *part)
{
	unsigned count = 0;

	for (; (text = strstr(text, part)); text++)
		count++;
	return count;
}

/* The same work twice: first in 10.5 microseconds, then in 70. A tick is 2 ns. */
static void record_fast_and_slow(void)
{
	struct scene_options options = TIMED;

	options.clock.multiplier = 2;

	struct scene *scene = scene_with_app(options, named("fast", long_loop(10)));

	scene_map(scene, "lib", named("slow", placed_at(0x1028, long_loop(10))));
	trace_between(scene, 0x1000, "N", 50000, 55250);
	etm_atom(scene_etm(scene), false);
	etm_timestamp(scene_etm(scene), 90250);
	scene->now.time = 200000;
	scene_finish(scene);
}

static const struct {
	const char *option;
	const char *period;
	const char *unit;
} intervals[] = {
	{ "--itrace=i1us", "1000", "ns" },
	{ "--itrace=i1000ns", "1000", "ns" },
	{ "--itrace=i500t", "500", "ticks" },
};

TEST_LOOP(etm_time, periods_show_where_time_went, COUNT_OF(intervals))
{
	const char *period = intervals[iteration].period;

	record_fast_and_slow();
	must(try_decoding(intervals[iteration].option));

	const char *script = perf_script_of_output("-F period,ip,sym");

	ck_assert_uint_eq(occurrences(script, "fast"), 10);
	ck_assert_uint_eq(occurrences(script, "slow"), 70);
	ck_assert_uint_eq(occurrences(render_samples("out.data", "period event"),
				      rig_format("%s instructions", period)),
			  80);
	ck_assert_str_eq(summary_value(".period.value"), period);
	ck_assert_str_eq(summary_value(".period.unit"), intervals[iteration].unit);
}

TEST(etm_time, periods_fall_on_the_instruction_that_was_running)
{
	finish_with_loop(scene_new(TIMED), 2000, 3000);
	assert_samples("--itrace=i400ns", "ip period", "1004 400, 1004 400");
}

TEST(etm_time, periods_are_summed_when_one_instruction_spans_many)
{
	struct scene *scene = scene_with_app(TIMED, APP(ASM_B_NE(0)));

	trace_between(scene, 0x1000, "N", 1000, 11050);
	scene_finish(scene);
	assert_samples("--itrace=i100ns", "ip period", "1000 10000");
}

TEST(etm_time, periods_count_instructions_with_a_branch_stack_or_without_time)
{
	finish_with_loop(scene_new(TIMED), 1000, 2000);
	assert_samples("--itrace=i3nsl", "ip period", "1000 3, 1004 1");
	ck_assert_str_eq(summary_value(".period.unit"), "instructions");
	assert_samples("--itrace=i3nsZ", "ip period", "1000 3");
	ck_assert_str_eq(summary_value(".period.unit"), "instructions");
}

/* Two blocks of four instructions, which take 44 and 8 cycles. */
static void record_cycles(void)
{
	struct scene *scene = scene_with_app(
		(struct scene_options){ .virtual_time = true, .cycle_threshold = 4 }, long_loop(4));
	struct etm_writer *etm = scene_etm(scene);

	trace_at(scene, 0x1000, "");
	etm_timestamp(etm, 1000);
	etm_atom(etm, true);
	etm_cycles(etm, 44);
	etm_atom(etm, false);
	etm_cycles(etm, 8);
	etm_timestamp(etm, 1520);
	scene->now.time = AUX_TIME;
	scene_finish(scene);
}

TEST(etm_time, rises_by_cycles_when_they_are_traced)
{
	record_cycles();
	assert_samples("--itrace=i1i", "time", "1110, 1220, 1330, 1440, 1460, 1480, 1500, 1520");
}

TEST(etm_time, periods_can_be_in_cycles)
{
	record_cycles();
	assert_samples("--itrace=y17", "event ip period",
		       "cycles 1004 17, cycles 100c 17, cycles 100c 17");
	assert_samples("--itrace=y17g", "chain", "[user 1004], [user 100c], [user 100c]");
}

TEST(etm_time, periods_in_cycles_need_cycle_counts)
{
	finish_with_loop(scene_new(TIMED), 1000, 2000);
	must(try_decoding("--itrace=i4iy1"));
	ck_assert_str_eq(render_event_samples("out.data", "cycles", "ip"), "");
	assert_contains(summary_value(".notes"), "cycle");
}

TEST(etm_time, stays_before_the_exit_of_the_thread)
{
	struct scene *scene = scene_with_app(TIMED, LOOP);
	struct rig_sample sample;

	trace_between(scene, 0x1000, "EN", 1000, 2000);
	scene->now.time = 1590;
	scene_aux(scene, 0);
	scene->now.time = 1600;
	capture_exit(scene->capture, scene->now);
	scene_finish(scene);
	assert_samples("--itrace=i1i", "ip", "1000, 1004, 1000, 1004");

	struct readback *file = readback_open("out.data");

	while (readback_next_sample(file, &sample))
		ck_assert_uint_le(sample.time, 1600);
	readback_close(file);
	ck_assert_str_eq(perf_script_of_output("-F comm"), "app, app, app, app");
}
