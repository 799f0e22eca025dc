/* An option or letter that does nothing to this recording gets a line, and no other does. */
#include "tests/rig/check/expect.h"
#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"
#include "tests/rig/write/spe_scene.h"

enum recording {
	ETM_TIMELESS,
	ETM_TIMED,
	SPE,
	ETM_WITH_SAMPLES,
	ETM_WITH_CHAINS,
	ETM_UNVOUCHED
};

static const struct {
	enum recording recording;
	const char *options, *warning;
} cases[] = {
	{ ETM_TIMED, "--itrace=bg", "--itrace=g has no effect" },
	{ ETM_TIMELESS, "--itrace=iT", "--itrace=T has no effect" },
	{ ETM_TIMELESS, "--itrace=iZ", "--itrace=Z has no effect" },
	{ ETM_TIMED, "--itrace=iZT", "--itrace=T has no effect: Z" },
	{ SPE, "--itrace=iZ", "[]" },
	{ ETM_TIMED, "--itrace=iL", "--itrace=L has no effect" },
	{ ETM_TIMED, "--itrace=iG", "--itrace=G has no effect" },
	{ ETM_WITH_SAMPLES, "--itrace=iL --strip", "--strip drops the recording's own samples" },
	{ ETM_WITH_SAMPLES, "--itrace=L --strip", "--strip has no effect" },
	{ ETM_WITH_SAMPLES, "--itrace=G2", "give G a larger number" },
	{ ETM_UNVOUCHED, "--itrace=G", "does not vouch for (see T)" },
	{ ETM_WITH_SAMPLES, "--itrace=GZ", "need trace time, which Z turns off" },
	{ ETM_TIMED, "--brbe=keep", "--brbe has no effect" },
	{ SPE, "--itrace=iT", "--itrace=T does not apply" },
	{ SPE, "--decoder=opencsd", "--decoder has no effect" },
	{ SPE, "--no-code-check", "--no-code-check has no effect" },
	{ ETM_WITH_SAMPLES, "--itrace=igLGT --decoder=opencsd --no-code-check", "[]" },
	{ ETM_TIMELESS, "--itrace --strip", "[]" },
	{ SPE, "--itrace --strip", "[]" },
};

static void record(enum recording recording)
{
	struct scene *scene = recording == SPE
				      ? spe_app()
				      : scene_new(recording == ETM_TIMELESS ? TIMELESS : TIMED);
	unsigned event = 0;

	if (recording == SPE) {
		spe_sample(scene, (struct spe_op){ .pc = 0x10 });
		spe_finish(scene);
		return;
	}
	if (recording >= ETM_WITH_SAMPLES)
		event = add_sampling_event(
			scene, recording == ETM_WITH_CHAINS ? PERF_SAMPLE_CALLCHAIN : 0);
	if (recording == ETM_UNVOUCHED)
		scene->units[0].ts_source = -1;
	start_app(scene, APP(ASM_BL(4), ASM_BL(4), ASM_B_NE(0)));
	trace_between(scene, 0x1000, "EEEN", 1000, 1100);
	if (event) {
		struct rig_sample sample = sample_now(scene, event, 0x1008);

		sample.time = 1090;
		capture_sample(scene->capture, &sample);
	}
	scene_finish(scene);
}

TEST_LOOP(idle_options, get_a_line, COUNT_OF(cases))
{
	record(cases[iteration].recording);
	assert_contains(summary_after(cases[iteration].options, ".notes"),
			cases[iteration].warning);
}

static const struct {
	enum recording recording;
	const char *with, *without;
} idle[] = {
	{ ETM_WITH_CHAINS, "--itrace=iG2", "--itrace=i" },
	{ ETM_WITH_CHAINS, "--itrace=iLG2", "--itrace=iL" },
	{ ETM_WITH_SAMPLES, "--itrace=iG2 --strip", "--itrace=i --strip" },
	{ ETM_UNVOUCHED, "--itrace=iG2 --strip", "--itrace=i --strip" },
	{ ETM_WITH_SAMPLES, "--itrace=bg2G", "--itrace=bG" },
	{ ETM_TIMELESS, "--itrace=iTG", "--itrace=iG" },
};

TEST_LOOP(idle_options, change_no_other_message, COUNT_OF(idle))
{
	record(idle[iteration].recording);

	const char *others = summary_after(idle[iteration].without, ".notes");

	assert_contains(summary_after(idle[iteration].with, ".notes"), "has no effect");
	ck_assert_str_eq(summary_says(".notes | map(select(contains(\"has no effect\") | not))"),
			 others);
	ck_assert_ptr_null(strstr(others, "see T"));
}

static const struct {
	const char *options, *advice;
} names[] = {
	{ "-o x.json",
	  "x.json is written as perf.data, whatever its name; for a .json file, add --format=timeline" },
	{ "-o x.CSV", "add --format=functions" },
	{ "-o x.folded", "add --format=folded" },
	{ "-o x.json --format=timeline", NULL },
	{ "-o x.json.data", NULL },
};

TEST_LOOP(idle_options, a_name_does_not_choose_the_format, COUNT_OF(names))
{
	record(ETM_TIMED);

	const char *said = must(run_traceinject("-i perf.data %s", names[iteration].options)).err;

	if (names[iteration].advice)
		assert_contains(said, names[iteration].advice);
	else
		ck_assert_ptr_null(strstr(said, "as perf.data"));
}
