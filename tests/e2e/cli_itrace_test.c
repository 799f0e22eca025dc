/* The --itrace string: those in people's scripts, bad ones, and letters that do not apply. */
#include "tests/e2e/cli_captures.h"
#include "tests/rig/check/expect.h"
#include "tests/rig/emulate/encode_etm.h"
#include "tests/rig/test.h"

struct profile {
	uint64_t samples;
	uint64_t total_period;
	uint64_t longest_period;
	size_t deepest_stack;
};

static struct profile profile_of(const char *path)
{
	struct readback *file = readback_open(path);
	struct profile profile = { 0 };
	struct rig_sample sample;

	while (readback_next_sample(file, &sample)) {
		profile.samples++;
		profile.total_period += sample.period;
		if (sample.period > profile.longest_period)
			profile.longest_period = sample.period;
		if (sample.branch_count > profile.deepest_stack)
			profile.deepest_stack = sample.branch_count;
	}
	readback_close(file);
	return profile;
}

static const struct {
	const char *options;
	uint64_t period;
	size_t depth;
} counted[] = {
	{ "--itrace=i1000il64", 1000, 64 },   { "--itrace=i100000il --strip", 100000, 64 },
	{ "--itrace=i500009il", 500009, 64 }, { "--itrace=l64i1us", 1000, 64 },
	{ "--itrace=il64", 100000, 64 },      { "--itrace=Zi1000i", 1000, 0 },
	{ "'--itrace=i1000i, l8'", 1000, 8 },
};

TEST_LOOP(cli_itrace, strings_from_guides_count_instructions, COUNT_OF(counted))
{
	uint64_t period = counted[iteration].period;
	struct run_etm_totals ran = run_to_etm(
		run_program("loops", "25"), (struct run_etm_options){ .scene.virtual_time = true });

	ck_assert_str_eq(summary_after(counted[iteration].options, ".period | [.value, .unit]"),
			 rig_format("[%llu,\"instructions\"]", (unsigned long long)period));

	struct profile profile = profile_of("out.data");

	ck_assert_uint_eq(profile.longest_period, period);
	ck_assert_uint_eq(profile.deepest_stack, counted[iteration].depth);
	/* With a stack, the remainder gets a sample too. */
	ck_assert_uint_eq(profile.total_period,
			  ran.instructions -
				  (profile.deepest_stack ? 0 : ran.instructions % period));
	ck_assert_uint_eq(count_lines(must(run_perf("script -i out.data -F ip")).out),
			  profile.samples);
}

TEST(cli_itrace, bl_gives_each_branch_as_its_own_stack)
{
	record_etm_loop();
	assert_contains(injected("--itrace=bl", "event ip addr branches"),
			"branches 4a1004 4a1000 [4a1004>4a1000]\n");
}

TEST(cli_itrace, L64_adds_stacks_to_the_recordings_own_samples)
{
	struct scene *scene = scene_new((struct scene_options){
		.per_cpu = true, .virtual_time = true, .context_ids = true });
	struct rig_event cycles = { .name = "cycles" };
	struct etm_writer *etm = scene_etm(scene);

	cycles.attr.sample_type =
		capture_event(scene->capture, SCENE_DUMMY_EVENT)->attr.sample_type;
	cycles.attr.sample_id_all = 1;

	struct rig_sample own = { .event = capture_add_event(scene->capture, &cycles),
				  .cpumode = PERF_RECORD_MISC_USER,
				  .ip = 0x1000,
				  .pid = 100,
				  .tid = 100,
				  .time = 2500 };

	scene_process(scene, 100, "app");
	scene_map(scene, "app",
		  (struct tiny_elf){ .address = 0x1000, CODE(ASM_NOP, ASM_B_NE(-4)) });
	etm_start(etm, 0x1000, AT_EL_TID(0, 100));
	etm_timestamp(etm, 1000);
	etm_atoms(etm, "EE");
	etm_timestamp(etm, 2000);
	etm_atoms(etm, "N");
	etm_timestamp(etm, 4000);
	capture_sample(scene->capture, &own);
	scene->now.time = 5000;
	scene_finish(scene);
	must(try_options("--itrace=L64"));
	ck_assert_str_eq(render_event_samples("out.data", "cycles", "time branches"),
			 "2500 [1004>1000 1004>1000]\n");
}

TEST(cli_itrace, the_bare_option_means_what_it_does_in_perf)
{
	record_etm_loop();
	ck_assert_str_eq(summary_after("--itrace", ".period.value"), "100000");
	assert_contains(render_samples("out.data", "event ip addr"), "branches 4a1004 4a1000\n");
}

TEST(cli_itrace, without_the_option_a_tiny_trace_shows_every_instruction)
{
	record_etm_loop();
	ck_assert_str_eq(summary_after("", ".period.value"), "1");
	ck_assert_str_eq(render_samples("out.data", "ip"), LOOP_SAMPLES);
}

/* The caret may be anywhere from `first` to `last`: under the wrong word. */
static const struct {
	const char *string;
	int first;
	int last;
} bad[] = {
	{ "i1000k", 5, 5 },	{ "b?l", 1, 1 },    { "64bl", 0, 0 },
	{ "i1000il64#", 9, 9 }, { "i10nb", 3, 4 },  { "i10il2000", 5, 8 },
	{ "i10ig1025b", 5, 8 }, { "bli-5i", 3, 4 }, { "bi99999999999999999999999i", 2, 24 },
};

/* How far into the string, as the line above quotes it, the message's caret is. */
static int caret_position(const char *message, const char *string)
{
	const char *caret = strchr(message, '^');
	const char *line_end = memrchr(message, '\n', caret - message);

	ck_assert_msg(line_end, "no line above the caret:\n%s", message);

	const char *before = memrchr(message, '\n', line_end - message);
	const char *line = before ? before + 1 : message;
	const char *quoted = memmem(line, line_end - line, string, strlen(string));

	ck_assert_msg(quoted, "the string is not above the caret:\n%s", message);
	return (caret - line_end - 1) - (quoted - line);
}

TEST_LOOP(cli_itrace, a_bad_string_gets_a_caret_under_the_place, COUNT_OF(bad))
{
	const char *string = bad[iteration].string;
	const char *message = expect_usage_error(rig_format("'--itrace=%s'", string), "^");
	int position = caret_position(message, string);

	ck_assert_msg(position >= bad[iteration].first && position <= bad[iteration].last,
		      "the caret is at %d:\n%s", position, message);
}

static const struct {
	void (*record)(void);
	const char *useful;
	const char *with_idle_part;
} idle[] = {
	{ record_etm_loop, "i1i", "i1iM" }, { record_etm_loop, "i1i", "i1iw" },
	{ record_spe_load, "M", "Mg" },	    { record_spe_load, "M", "My" },
	{ record_spe_load, "i", "i10us" },  { record_brbe_stack, "b", "bf" },
	{ record_brbe_stack, "b", "bg" },
};

TEST_LOOP(cli_itrace, a_letter_that_does_not_apply_gets_one_line, COUNT_OF(idle))
{
	idle[iteration].record();

	const char *options = "--summary summary.json --itrace=";
	struct outcome plain =
		must(try_options(rig_format("%s%s", options, idle[iteration].useful)));
	const char *samples = render_samples("out.data", "event ip period chain");

	ck_assert_str_eq(summary_says(".notes"), "[]");

	struct outcome noted =
		must(try_options(rig_format("%s%s", options, idle[iteration].with_idle_part)));

	ck_assert_str_eq(summary_says(".notes | length"), "1");
	assert_contains(noted.err, summary_says(".notes[0]"));
	ck_assert_uint_eq(count_lines(noted.err), count_lines(plain.err) + 1);
	expect_lines(render_samples("out.data", "event ip period chain"), samples);
}
