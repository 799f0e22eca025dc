/* Makes the inputs that the fuzz targets start from. */
#include "decode/etm/packet/frames.h"
#include "tests/fuzz/etm_case.h"
#include "tests/rig/check/readback.h"
#include "tests/rig/write/big_endian.h"
#include "tests/rig/write/full_sample.h"
#include "tests/rig/write/loop_recording.h"
#include "tests/rig/write/packer.h"
#include "tests/rig/write/random_trace.h"
#include "tests/rig/write/sched_switch.h"
#include "tests/rig/write/snapshot.h"

static const char usage_text[] =
	"usage: mkseeds recordings             writes small recordings of many kinds, as *.data\n"
	"       mkseeds random NUMBER STEPS    writes perf.data, a random program's trace\n"
	"       mkseeds snapshot FOLDER        writes perf.data, from a snapshot of OpenCSD's\n"
	"       mkseeds etm|frames|spe OUTPUT  makes that target's input out of perf.data\n";

enum {
	MAX_CODE = 2048,
	MAX_TRACE = 4096,
	SERIES = 0x5eed
};

static void write_sched_switches(const char *path, bool pipe)
{
	struct scene *scene =
		scene_new((struct scene_options){ .path = path, .pipe = pipe, .per_cpu = true });
	struct sched_switch tracepoint = scene_add_sched_switch(scene, 8);

	loop_start(scene);
	scene_sched_switch(scene, tracepoint, LOOP_PID + 1);
	scene_finish(scene);
}

static void write_full_samples(const char *path, enum capture_mode mode)
{
	struct rig_event event = full_sample_event(FULL_SAMPLE_FIELDS);
	struct rig_span sample = full_sample_record(FULL_SAMPLE_FIELDS);
	struct capture *capture = capture_create(path, mode);

	capture_add_event(capture, &event);
	for (int i = 0; i < 4; i++)
		capture_bytes(capture, sample.data, sample.size);
	capture_finish(capture);
}

static void write_recordings(void)
{
	loop_record((struct scene_options){ .path = "loop.data", .record_times = true }, 2, 3);
	loop_record((struct scene_options){ .path = "pipe.data", .pipe = true }, 2, 3);
	make_big_endian("loop.data", "big-endian.data", 8);
	make_big_endian("loop.data", "big-endian-32.data", 4);
	pack_recording("loop.data", "packed.data",
		       (struct packer){ .type = RIG_RECORD_COMPRESSED, .piece = 100 });
	pack_recording("pipe.data", "packed-pipe.data",
		       (struct packer){ .type = RIG_RECORD_COMPRESSED2, .piece = 50 });
	write_sched_switches("switches.data", false);
	write_sched_switches("switches-pipe.data", true);
	write_full_samples("samples.data", CAPTURE_FILE);
	write_full_samples("samples-pipe.data", CAPTURE_PIPE);
}

struct parts {
	struct rig_span metadata, trace;
	bool raw;
	struct blob mappings;
	uint8_t mapping_count;
};

static void add_mapping(struct parts *parts, const struct rig_record *record)
{
	const uint8_t *body = record->body.data;
	const char *path = (const char *)body + (record->type == PERF_RECORD_MMAP2 ? 64 : 32);
	uint64_t size = min64(rig_u64_at(body + 16), MAX_CODE), offset = rig_u64_at(body + 24);
	struct rig_span file = rig_map_file(path);

	span_take(&file, offset);
	size = min64(size, file.size);
	blob_u64(&parts->mappings, rig_u64_at(body + 8));
	blob_u16(&parts->mappings, (uint16_t)size);
	blob_put(&parts->mappings, file.data, size);
	parts->mapping_count++;
}

static struct parts read_parts(bool with_code)
{
	struct readback *file = rig_keep(readback_open("perf.data"));
	struct parts parts = { 0 };
	struct rig_record record;

	while (readback_next_record(file, &record)) {
		bool maps = record.type == PERF_RECORD_MMAP || record.type == PERF_RECORD_MMAP2;

		if (record.type == RIG_RECORD_AUXTRACE_INFO)
			parts.metadata = record.body;
		else if (record.type == RIG_RECORD_AUXTRACE && !parts.trace.size)
			parts.trace = record.payload;
		else if (record.type == PERF_RECORD_AUX)
			parts.raw = rig_u64_at(record.body.data + 16) & RIG_AUX_FLAG_RAW;
		else if (maps && with_code && parts.mapping_count < CASE_MAX_MAPPINGS)
			add_mapping(&parts, &record);
	}
	span_take(&parts.metadata, 8); /* the kind of trace */
	parts.trace.size = min64(parts.trace.size, MAX_TRACE);
	return parts;
}

static void put_first_source(struct blob *seed, struct rig_span frames)
{
	struct deformatter deformatter = { .id = TRACE_ID_UNKNOWN };
	uint8_t data[MAX_TRACE], id = 0;
	size_t size = frames_unpack(&deformatter, frames.data, frames.size / FRAME_SIZE, data);

	for (size_t i = 0; i < deformatter.run_count; i++) {
		const struct frame_run *run = &deformatter.runs[i];
		size_t end = i + 1 < deformatter.run_count ? run[1].start : size;

		if (!id && trace_id_is_source(run->id))
			id = run->id;
		if (id && run->id == id)
			blob_put(seed, data + run->start, end - run->start);
	}
	deformatter_free(&deformatter);
}

static void put_etm(struct blob *seed)
{
	struct parts parts = read_parts(true);

	/* Any flags will do, as long as they differ from seed to seed. */
	blob_u8(seed, (uint8_t)(parts.trace.size / 16));
	blob_u32(seed, SERIES);
	blob_u8(seed, (uint8_t)(parts.metadata.size / 8));
	blob_put(seed, parts.metadata.data, parts.metadata.size);
	blob_u8(seed, parts.mapping_count);
	blob_put(seed, parts.mappings.data, parts.mappings.size);
	if (parts.raw)
		blob_put(seed, parts.trace.data, parts.trace.size);
	else
		put_first_source(seed, parts.trace);
	blob_free(&parts.mappings);
}

static void put_trace(struct blob *seed, bool with_metadata)
{
	struct parts parts = read_parts(false);

	blob_u32(seed, SERIES);
	if (with_metadata) {
		blob_u16(seed, (uint16_t)(parts.metadata.size / 8));
		blob_put(seed, parts.metadata.data, parts.metadata.size);
	}
	blob_put(seed, parts.trace.data, parts.trace.size);
}

static bool write_seed(const char *target, const char *path)
{
	struct blob seed = { 0 };

	if (strcmp(target, "etm") == 0)
		put_etm(&seed);
	else if (strcmp(target, "frames") == 0 || strcmp(target, "spe") == 0)
		put_trace(&seed, strcmp(target, "spe") == 0);
	else
		return false;
	rig_write_file(path, seed.data, seed.size);
	blob_free(&seed);
	return true;
}

int main(int argc, char **argv)
{
	if (argc == 2 && strcmp(argv[1], "recordings") == 0) {
		write_recordings();
	} else if (argc == 4 && strcmp(argv[1], "random") == 0) {
		record_random_trace(strtoull(argv[2], NULL, 10),
				    (unsigned)strtoul(argv[3], NULL, 10));
	} else if (argc == 3 && strcmp(argv[1], "snapshot") == 0) {
		snapshot_to_perf_data(argv[2]);
	} else if (argc != 3 || !write_seed(argv[1], argv[2])) {
		fputs(usage_text, stderr);
		return 2;
	}
	return 0;
}
