/* Long system-wide recordings, in which many processes come and go. */
#include "tests/rig/route.h"
#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"

enum {
	FIRST_CHILD = 1000,
	CHILD_SPACING = 10000000, /* nanoseconds */
	CALLS = 200
};

static void start_child(struct scene *scene, int pid)
{
	scene->now.pid = scene->now.tid = pid;
	scene->now.time += CHILD_SPACING;
	capture_fork(scene_capture(scene), scene->now, APP_PID, APP_PID);
}

static void run_and_exit(struct scene *scene)
{
	static char atoms[CALLS + 1];
	uint64_t now = scene->now.time;

	memset(atoms, 'E', CALLS);
	trace_between(scene, APP_TEXT, atoms, now + 10, now + 1000);
	capture_exit(scene->capture, scene->now);
}

/* With two CPUs, the trace of the first child stays in the second one's buffer until the end. */
static void record_children(int count, int ids, unsigned cpus, bool pipe)
{
	struct scene_options options = SYSTEM_WIDE(cpus);
	struct scene *scene;

	options.pipe = pipe;
	scene = scene_with_app(options, APP(ASM_NOP, ASM_BL(-4)));
	for (int i = 0; i < count; i++) {
		scene->now.cpu = i ? 0 : (int)cpus - 1;
		start_child(scene, FIRST_CHILD + i % ids);
		run_and_exit(scene);
		if (i % 50 == 49) {
			scene_aux(scene, 0);
			scene_drain(scene);
		}
	}
	scene->now.cpu = (int)cpus - 1;
	scene_finish(scene);
}

TEST_LOOP(etm_long_run, loses_no_code_however_late_a_dead_process_s_trace_comes, 4)
{
	const int count = 6000;
	const bool pipe = iteration & 1;

	record_children(count, 2500, 1 + iteration / 2, pipe);
	must(convert_by(pipe ? FROM_PIPE : 0, "perf.data", "--itrace=i1000ig --threads 1"));
	must(run_shell("mv out.data first.data"));
	must(convert_by(pipe ? FROM_PIPE : 0, "perf.data",
			"--itrace=i1000ig --threads 7 --summary summary.json"));
	must(run_shell("cmp out.data first.data"));
	ck_assert_uint_eq(summary_number(".instructions"), 2 * CALLS * count);
}

/* The highest of so many runs. How far one decodes ahead depends on how its threads are run. */
static long peak_kib(int children, const char *letters, int runs)
{
	long peak = 0;

	record_children(children, children, 1, false);
	while (runs--) {
		long kib = must(run_traceinject("-i perf.data -o out.data --threads 2 --itrace=%s",
						letters))
				   .peak_kib;

		peak = kib > peak ? kib : peak;
	}
	return peak;
}

TEST_WITH(etm_long_run, takes_no_memory_for_processes_that_have_exited, .iterations = 2,
	  .lacks = lacks_unsanitized_product)
{
	const char *letters = iteration ? "i100000ig" : "i100000i";
	/* Enough to fill what is decoded ahead. */
	long few = peak_kib(15000, letters, 5);

	ck_assert_int_lt(peak_kib(60000, letters, 1), few + (8 << 10));
}
