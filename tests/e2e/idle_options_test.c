/* An option or letter that does nothing to this recording gets a line, and no other does. */
#include "tests/rig/check/expect.h"
#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"
#include "tests/rig/write/spe_scene.h"

enum recording {
	ETM_TIMELESS,
	ETM_TIMED,
	ETM_WITH_SAMPLES,
	SPE
};

static const struct {
	enum recording recording;
	const char *options, *warning;
} cases[] = {
	{ ETM_TIMED, "--itrace=bg", "--itrace=g has no effect" },
	{ ETM_TIMELESS, "--itrace=iT", "--itrace=T has no effect" },
	{ ETM_TIMELESS, "--itrace=iZ", "--itrace=Z has no effect" },
	{ SPE, "--itrace=iZ", "[]" },
	{ ETM_TIMED, "--itrace=iL", "--itrace=L has no effect" },
	{ ETM_TIMED, "--itrace=iG", "--itrace=G has no effect" },
	{ ETM_WITH_SAMPLES, "--itrace=iL --strip", "--strip drops the recording's own samples" },
	{ ETM_WITH_SAMPLES, "--itrace=L --strip", "--strip has no effect" },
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

	if (recording == SPE) {
		spe_sample(scene, (struct spe_op){ .pc = 0x10 });
		spe_finish(scene);
		return;
	}
	if (recording == ETM_WITH_SAMPLES)
		add_sampling_event(scene, 0);
	start_app(scene, LOOP);
	trace_between(scene, 0x1000, "EN", 1000, 1100);
	scene_finish(scene);
}

TEST_LOOP(idle_options, get_a_line, COUNT_OF(cases))
{
	record(cases[iteration].recording);
	assert_contains(summary_after(cases[iteration].options, ".notes"),
			cases[iteration].warning);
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
