/* Properties of random recordings. The iteration is the seed. */
#include <stdlib.h>

#include "tests/rig/feeder.h"
#include "tests/rig/random.h"
#include "tests/rig/route.h"
#include "tests/rig/test.h"
#include "tests/rig/write/loop_recording.h"
#include "tests/rig/write/packer.h"

enum {
	RECORDS = 120,
	SEEDS = 16
};

/* Kernel records that mean nothing to the product. The last three are newer than perf 6.1. */
static const uint32_t foreign_types[] = {
	PERF_RECORD_LOST,
	PERF_RECORD_THROTTLE,
	PERF_RECORD_LOST_SAMPLES,
	PERF_RECORD_NAMESPACES,
	PERF_RECORD_CGROUP,
	22,
	40,
	63,
};

struct random_recording {
	uint64_t random_state;
	struct scene *scene;
	unsigned clock_event;
	unsigned laps;
};

static unsigned below(struct random_recording *recording, unsigned limit)
{
	return random_below(&recording->random_state, limit);
}

static void add_foreign_record(struct random_recording *recording)
{
	uint32_t type = foreign_types[below(recording, COUNT_OF(foreign_types))];
	size_t size = 32 + below(recording, below(recording, 30) ? 100 : 65000);
	struct blob body = { 0 };

	while (body.size < size)
		blob_u8(&body, below(recording, 256));
	capture_stamped(recording->scene->capture, recording->scene->now, type,
			below(recording, 1 << 16), body.data, body.size);
	blob_free(&body);
}

static void add_random_record(struct random_recording *recording)
{
	struct scene *scene = recording->scene;
	unsigned laps = 1 + below(recording, 40);

	scene->now.time += 1 + below(recording, 100);
	switch (below(recording, 6)) {
	case 0:
		loop_run(scene, laps);
		recording->laps += laps;
		break;
	case 1:
		scene_drain(scene);
		break;
	case 2:
		clock_sample(scene->capture, recording->clock_event, scene->now.time,
			     below(recording, 1 << 30));
		break;
	case 3:
		scene_thread(scene, 200 + below(recording, 1000), rig_format("t%u", laps));
		break;
	default:
		add_foreign_record(recording);
	}
}

/* The seed's low bits choose the mode and the buffers. Returns the laps traced. */
static unsigned record_at_random(unsigned seed)
{
	struct random_recording recording = {
		.random_state = seed,
		.scene = scene_new((struct scene_options){
			.record_times = true, .pipe = seed & 1, .per_cpu = seed & 2 }),
	};

	recording.clock_event = clock_event_add(recording.scene->capture);
	loop_start(recording.scene);
	for (int i = 0; i < RECORDS; i++)
		add_random_record(&recording);
	capture_exit(recording.scene->capture, recording.scene->now);
	scene_finish(recording.scene);
	return recording.laps;
}

static bool must_survive(struct readback *file, const struct rig_record *record)
{
	if (record->type == PERF_RECORD_SAMPLE)
		return !strcmp(readback_parse_sample(file, record).name, "cpu-clock");
	return record->type < RIG_RECORD_ATTR && record->type != PERF_RECORD_AUX;
}

static struct blob surviving_bytes(const char *path)
{
	struct readback *file = readback_open(path);
	struct blob bytes = { 0 };
	struct rig_record record;

	while (readback_next_record(file, &record))
		if (must_survive(file, &record))
			blob_put(&bytes, file->file.data + record.offset,
				 sizeof(struct perf_event_header) + record.body.size);
	readback_close(file);
	if (!bytes.data)
		rig_fail("%s has no such records", path);
	rig_keep(bytes.data);
	return bytes;
}

static void assert_output_is_faithful(unsigned laps)
{
	struct blob before = surviving_bytes("perf.data"), after = surviving_bytes("out.data");

	ck_assert_uint_eq(after.size, before.size);
	ck_assert_msg(!memcmp(after.data, before.data, before.size), "the records have changed");
	ck_assert_str_eq(render_event_samples("out.data", "instructions", "ip"),
			 loop_addresses(laps));
}

TEST_LOOP(stream_properties, other_records_survive_byte_for_byte, SEEDS)
{
	unsigned laps = record_at_random(iteration);

	must(convert_by(iteration / 4, "perf.data", "--itrace=i1i"));
	assert_output_is_faithful(laps);
}

/* The seed's next bits choose the compression. */
static const char *compress_by(unsigned seed)
{
	struct packer packer = { .type = seed & 4 ? RIG_RECORD_COMPRESSED : RIG_RECORD_COMPRESSED2,
				 .piece = 100 + seed };

	if (seed / 4 == 0)
		return "perf.data";
	if (seed / 4 == 3)
		must(run_shell("zstd -q perf.data -o packed.data"));
	else
		pack_recording("perf.data", "packed.data", packer);
	return "packed.data";
}

TEST_LOOP(stream_properties, read_size_never_changes_the_output, SEEDS)
{
	const size_t pieces[] = { 4096, iteration % 5 ? 3 + 29 * iteration : 1 };
	unsigned laps = record_at_random(SEEDS + iteration);
	struct blob input = rig_read_file(compress_by(iteration));

	for (size_t i = 0; i < COUNT_OF(pieces); i++) {
		struct feeder feeder = feeder_start("--itrace=i1i -o out.data");

		feeder_give(&feeder, input.data, input.size, pieces[i]);
		ck_assert_int_eq(feeder_finish(&feeder), 0);
		assert_output_is_faithful(laps);
		must(run_shell("mv out.data out-%zu.data", i));
	}
	must(run_shell("cmp out-0.data out-1.data >&2"));
}
