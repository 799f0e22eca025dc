/* Which instructions get a sample: periods, defaults, skipping and stripping. */
#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"

static void record_loop(struct scene_options options, const char *atoms)
{
	struct scene *scene = scene_with_app(options, LOOP);

	trace_at(scene, 0x1000, atoms);
	scene_finish(scene);
}

static void record_long_loop(struct scene_options options, size_t length, unsigned rounds)
{
	struct scene *scene = scene_with_app(options, long_loop(length));

	trace_at(scene, 0x1000, "");
	while (rounds--)
		etm_atom(scene_etm(scene), rounds);
	scene_finish(scene);
}

static const struct scene_options containers[] = {
	{ .unit = UNIT_ETMV4 },	     { .unit = UNIT_ETMV4, .raw = true },
	{ .unit = UNIT_ETE },	     { .unit = UNIT_ETE, .raw = true },
	{ .metadata = METADATA_V0 }, { .metadata = METADATA_V2 },
	{ .snapshot = true },	     { .per_cpu = true, .cpus = 2, .context_ids = true },
	{ .attr_size = 144 },
};

TEST_LOOP(etm_instructions, come_out_of_every_container, COUNT_OF(containers))
{
	record_loop(containers[iteration], "EN");
	assert_samples("--itrace=i1i", "event pid mode ip period",
		       "instructions 100 user 1000 1, instructions 100 user 1004 1, "
		       "instructions 100 user 1000 1, instructions 100 user 1004 1");
	ck_assert_str_eq(summary_value("[.instructions, .samples.total, .trace.fragments]"),
			 "[4,4,1]");
	ck_assert_str_eq(summary_losses(), "");
	ck_assert_uint_eq(summary_number(".trace.opencsd_bytes"), 0);
}

TEST(etm_instructions, are_counted_across_gaps_and_aux_records)
{
	struct scene *scene = scene_with_app(TIMELESS, LOOP);

	trace_at(scene, 0x1000, "EN");
	etm_resume(scene_etm(scene), 0x1000, AT_EL(0));
	etm_atoms(scene_etm(scene), "EN");
	scene_aux(scene, 0);
	trace_at(scene, 0x1000, "EN");
	scene_finish(scene);
	assert_samples("--itrace=i3i", "ip period", "1000 3, 1004 3, 1000 3, 1004 3");
}

TEST(etm_instructions, are_counted_for_each_cpu)
{
	struct scene *scene = scene_with_app(SYSTEM_WIDE(2), LOOP);

	for (unsigned turn = 0; turn < 4; turn++) {
		scene->now.cpu = turn % 2;
		trace_between(scene, 0x1000, "N", 1000 * turn + 100, 1000 * turn + 200);
		scene_aux(scene, 0);
	}
	scene_finish(scene);
	assert_samples("--itrace=i3i", "cpu ip time", "0 1000 2150, 1 1000 3150");
}

TEST(etm_instructions, are_counted_for_each_thread_of_a_per_thread_recording)
{
	struct scene *scene = scene_with_app(TIMELESS, LOOP);

	scene_thread(scene, 101, "worker");
	for (unsigned turn = 0; turn < 4; turn++) {
		scene->now.tid = APP_PID + turn % 2;
		trace_at(scene, 0x1000, "N");
		scene_aux(scene, 0);
	}
	scene_finish(scene);
	assert_samples("--itrace=i3i", "tid ip", "100 1000, 101 1000");
}

TEST(etm_instructions, skip_the_first_samples)
{
	record_long_loop(TIMELESS, 10, 1);
	assert_samples("--itrace=i2is3", "ip", "101c, 1024");
}

TEST(etm_instructions, are_all_sampled_by_default_in_a_tiny_trace)
{
	record_loop(TIMELESS, "N");
	assert_samples("", "event ip period", "instructions 1000 1, instructions 1004 1");
	ck_assert_str_eq(summary_value(".period.value, .period.unit"), "1, instructions");
}

static bool is_prime(uint64_t number)
{
	for (uint64_t divisor = 2; divisor * divisor <= number; divisor++)
		if (number % divisor == 0)
			return false;
	return number > 1;
}

TEST(etm_instructions, have_a_prime_period_by_default_in_a_large_trace)
{
	struct scene *scene =
		scene_with_app(TIMELESS, APP(ASM_NOP, ASM_NOP, ASM_B_NE(-8), ASM_B(-12)));

	/* About as many instructions to a byte as real programs have. */
	trace_at(scene, 0x1000, "");
	for (unsigned i = 0; i < 2000000; i++)
		etm_atoms(scene_etm(scene), "ENE");
	scene_finish(scene);
	must(try_decoding(""));

	uint64_t period = summary_number(".period.value");
	uint64_t samples = count_records("out.data", PERF_RECORD_SAMPLE);

	ck_assert(is_prime(period));
	ck_assert_uint_eq(samples, 14000000 / period);
	ck_assert_uint_ge(samples, 10000);
	must(run_shell("test $(wc -c <out.data) -le $(wc -c <perf.data)"));
}

TEST(etm_instructions, have_a_fixed_period_by_default_in_a_pipe)
{
	record_long_loop((struct scene_options){ .pipe = true }, 10, 2002);
	must(run_shell("cat perf.data | '%s' -o out.data", traceinject_path()));
	ck_assert_str_eq(one_line(render_samples("out.data", "ip period")),
			 "1018 10007, 100c 10007");
}

TEST(etm_instructions, take_modifiers_with_the_default_period)
{
	record_loop(TIMELESS, "EN");
	assert_samples("--itrace=l", "ip branches",
		       "1000 [], 1004 [], 1000 [1004>1000], 1004 [1004>1000]");
}

TEST(etm_instructions, come_with_branches_under_a_bare_itrace)
{
	record_long_loop(TIMELESS, 1000, 250);
	must(try_decoding("--itrace"));
	ck_assert_str_eq(one_line(render_event_samples("out.data", "instructions", "ip period")),
			 "1f9c 100000, 1f9c 100000");
	ck_assert_uint_eq(summary_number(".samples.by_event.branches"), 249 + 2);
}

TEST(etm_instructions, ignore_a_letter_that_does_not_apply)
{
	record_loop(TIMELESS, "N");
	assert_native_samples("--itrace=i1iM", "ip", "1000, 1004");
	ck_assert_uint_eq(summary_number(".notes | length"), 1);
}

TEST(etm_instructions, replace_the_recorded_samples_only_when_stripping)
{
	struct scene *scene = scene_new(TIMELESS);
	unsigned event = add_sampling_event(scene, 0);

	start_app(scene, LOOP);

	struct rig_sample own = sample_now(scene, event, 0x1004);

	capture_sample(scene->capture, &own);
	trace_at(scene, 0x1000, "N");
	scene_finish(scene);
	assert_samples("--itrace=i2i", "event ip", "cpu-cycles 1004, instructions 1004");
	assert_samples("--itrace=i2i --strip", "event ip", "instructions 1004");
	ck_assert_str_eq(perf_script_of_output("-F comm,ip,sym,dso"), "app 1004 main (app)");
}
