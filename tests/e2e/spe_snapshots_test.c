/* `perf record -S -e arm_spe//`, whose offsets repeat on each lap of the ring. */
#include "tests/rig/check/expect.h"
#include "tests/rig/route.h"
#include "tests/rig/test.h"
#include "tests/rig/write/spe_ring.h"

enum {
	SLICE_RECORDS = 7,
	THREAD_STRIDE = 0x100000
};

/* How many slices come before each snapshot. A lap has about 20. */
static const unsigned schedules[][4] = {
	{ 5 }, { 30 }, { 107 }, { 5, 5, 20, 3 }, { 25, 2, 2 }, { 45, 45, 45 }, { 30, 0, 19 },
};

/* Each record has a PC of its own, which also tells its thread. */
static void run_slice(struct spe_ring *ring, unsigned slice)
{
	struct scene *scene = ring->scene;

	scene->now.pid = scene->now.tid = scene->options.per_cpu && slice % 3 ? 200 : 100;
	capture_itrace_start(scene->capture, scene->now);
	for (unsigned i = 0; i < SLICE_RECORDS; i++)
		spe_ring_sample(ring, (struct spe_op){ .pc = scene->now.tid * THREAD_STRIDE +
							     4 * (slice * SLICE_RECORDS + i),
						       .address = (slice + i) % 5 ? 0 : 0x7000 });
	scene->now.time += 10;
}

static void assert_each_has_its_thread(void)
{
	struct readback *output = readback_open("out.data");
	struct rig_sample sample;

	while (readback_next_sample(output, &sample))
		if (sample.ip / THREAD_STRIDE != (uint64_t)sample.tid)
			ck_abort_msg("%jx has thread %d", (uintmax_t)sample.ip, sample.tid);
	readback_close(output);
}

TEST_LOOP(spe_snapshots, give_each_record_once_with_its_thread, 8 * COUNT_OF(schedules))
{
	bool per_cpu = iteration & 1, pipe = iteration & 2, aux_is_late = iteration & 4;
	const unsigned *schedule = schedules[iteration / 8];
	struct spe_ring *ring = rig_keep(rig_alloc(sizeof(*ring)));
	struct blob expected = { 0 };
	unsigned slice = 0;

	ring->scene = spe_scene_new((struct spe_options){
		.scene = { .per_cpu = per_cpu, .timestamps = per_cpu, .pipe = pipe } });
	scene_process(ring->scene, 200, "two");
	scene_process(ring->scene, 100, "one");
	for (unsigned i = 0; i < 4; i++) {
		for (unsigned left = schedule[i]; left; left--) {
			run_slice(ring, slice++);
			/* perf may take the snapshot just after it has read the records. */
			if (left > 1 || !aux_is_late) {
				spe_ring_aux(ring);
				capture_finished_round(ring->scene->capture);
			}
		}
		spe_ring_snapshot(ring, &expected);
		spe_ring_aux(ring);
	}
	scene_finish(ring->scene);
	assert_contains(must(convert_by(pipe ? FROM_PIPE : 0, "perf.data", "--itrace=i")).err,
			"Lost     nothing");
	expect_lines(render_samples("out.data", "ip"), blob_to_text(&expected));
	assert_each_has_its_thread();
}
