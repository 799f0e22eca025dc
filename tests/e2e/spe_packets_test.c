/* From SPE bytes to records: packet forms, metadata, damage, and the ends of buffers. */
#include "tests/rig/check/expect.h"
#include "tests/rig/test.h"
#include "tests/rig/write/spe_scene.h"

#define LOSSES "[.spe_records, .gaps.bad_trace, .gaps.truncated]"
#define RECORD_SIZE ((size_t)64)

static struct spe_op load_at(struct scene *scene, uint64_t pc)
{
	return spe_now(scene, (struct spe_op){ .pc = pc, .operation = SPE_LOAD, .address = 0x80 });
}

/* Records of RECORD_SIZE bytes, at 0x1000, 0x2000 and so on. */
static struct blob *put_loads(struct scene *scene, unsigned first, unsigned last)
{
	for (unsigned number = first; number <= last; number++) {
		struct spe_op op = load_at(scene, number * 0x1000);

		spe_record(spe_bytes(scene), &op, (struct spe_style){ .alignment = RECORD_SIZE });
	}
	return spe_bytes(scene);
}

static const struct spe_style styles[] = {
	{ 0 },
	{ .extended = true },
	{ .wide = true },
	{ .alignment = 64 },
	{ .extended = true, .wide = true, .alignment = 2048 },
};

TEST_LOOP(spe_packets, every_form_gives_the_same_record, COUNT_OF(styles))
{
	struct scene *scene = spe_app();
	const struct spe_op ops[] = {
		{ .pc = 0xaaaa00001000,
		  .operation = SPE_LOAD,
		  .events = SPE_L1_ACCESS | SPE_L1_MISS,
		  .latency = 300,
		  .issue_latency = 7,
		  .translation_latency = 9,
		  .address = 0xffff12345678,
		  .physical = 0x8012345678,
		  .source = SPE_SOURCE(0x8) },
		{ .pc = 0x2000,
		  .operation = SPE_BRANCH | SPE_CONDITIONAL,
		  .latency = 2,
		  .target = 0x3000,
		  .previous_target = 0x1ff0 },
	};

	for (size_t i = 0; i < COUNT_OF(ops); i++) {
		struct spe_op op = spe_now(scene, ops[i]);

		spe_record(spe_bytes(scene), &op, styles[iteration]);
	}
	spe_finish(scene);
	ck_assert_str_eq(injected("--itrace=il", "time ip addr phys_addr weight data_src branches"),
			 "1000 aaaa00001000 ffff12345678 8012345678 300 400100442 []\n"
			 "2000 2000 3000 0 2 0 [2000>3000 0>1ff0]\n");
}

TEST(spe_packets, unknown_indexes_are_skipped)
{
	struct scene *scene = spe_app();
	struct blob *bytes = spe_bytes(scene);
	struct spe_op op = load_at(scene, 0x1000);

	op.latency = 42;
	spe_record_body(bytes, &op, (struct spe_style){ 0 });
	/* From 8 on, the low bits of an index are those of a known one. */
	for (unsigned index = 5; index < 32; index++)
		spe_indexed(bytes, SPE_HEADER_ADDRESS, index, 0x7171717101010101, false);
	for (unsigned index = 3; index < 32; index++)
		spe_indexed(bytes, SPE_HEADER_COUNTER, index, 0x0171, false);
	spe_packet(bytes, SPE_HEADER_CONTEXT | 2, 777);
	spe_packet(bytes, SPE_HEADER_CONTEXT | 3, 888);
	spe_packet(bytes, SPE_HEADER_TIMESTAMP, op.ticks);
	spe_finish(scene);
	ck_assert_str_eq(summary_after("--itrace=i", LOSSES), "[1,0,0]");
	ck_assert_str_eq(render_samples("out.data", "tid time ip addr phys_addr weight"),
			 "100 1000 1000 80 0 42\n");
}

TEST(spe_packets, padding_is_no_record_and_no_loss)
{
	struct scene *scene = spe_app();

	blob_zeros(spe_bytes(scene), 100);
	blob_zeros(put_loads(scene, 1, 1), 4000);
	spe_aux(scene, 0);
	blob_zeros(spe_bytes(scene), 256);
	spe_finish(scene);
	ck_assert_str_eq(summary_after("--itrace=i --strict", LOSSES), "[1,0,0]");
}

TEST(spe_packets, a_data_address_loses_its_tag_and_keeps_its_half)
{
	struct scene *scene = spe_app();
	const uint64_t addresses[] = { 0x0b00aaaa00000010, 0xffff000012345678, 0xf3ff800012345678 };

	for (size_t i = 0; i < COUNT_OF(addresses); i++)
		spe_sample(scene, (struct spe_op){ .pc = 0x1000,
						   .operation = SPE_LOAD,
						   .address = addresses[i],
						   .physical = 0x4b00000080000040 });
	spe_finish(scene);
	ck_assert_str_eq(injected("--itrace=M", "addr phys_addr"), "aaaa00000010 80000040\n"
								   "ffff000012345678 80000040\n"
								   "ffff800012345678 80000040\n");
}

static const unsigned block_words[] = { 3, 4, 9 };

TEST_LOOP(spe_packets, metadata_version_2_gives_samples, COUNT_OF(block_words))
{
	const struct spe_cpu cpus[] = { { 0, MIDR_NEOVERSE_N1, false, 0 },
					{ 1, MIDR_NEOVERSE_N1, false, 0 } };
	struct scene *scene =
		spe_scene_without_info((struct spe_options){ .scene = SPE_PER_CPU(2) });

	capture_spe_info_v2(scene->capture, cpus, COUNT_OF(cpus), block_words[iteration]);
	scene_process(scene, 100, "app");
	put_loads(scene, 1, 1);
	scene->now.cpu = 1;
	put_loads(scene, 2, 2);
	spe_finish(scene);
	ck_assert_str_eq(sort_lines(injected("--itrace=M", "cpu tid time ip addr")),
			 "0 100 1000 1000 80\n1 100 2000 2000 80\n");
	ck_assert_str_eq(squeeze(must(run_perf("script -i out.data -F comm,ip")).out),
			 "app 1000\napp 2000\n");
}

static const struct {
	uint64_t words[8];
	size_t count;
} bad_metadata[] = {
	{ { 2 }, 1 },
	{ { 2, 4, SPE_PMU_TYPE, 1000000 }, 4 },
	{ { 2, 1000000, SPE_PMU_TYPE, 1 }, 4 },
	{ { 2, 4, SPE_PMU_TYPE, 1, 0x1010101010101010, 0, UINT64_MAX, 0 }, 8 },
};

TEST_LOOP(spe_packets, metadata_that_overruns_its_record_is_refused, COUNT_OF(bad_metadata))
{
	struct scene *scene =
		spe_scene_without_info((struct spe_options){ .scene = SPE_PER_CPU(1) });

	capture_auxtrace_info(scene->capture, 4, bad_metadata[iteration].words,
			      bad_metadata[iteration].count);
	put_loads(scene, 1, 1);
	spe_finish(scene);

	struct outcome outcome = run_traceinject("-i perf.data -o out.data");

	ck_assert_int_eq(outcome.status, 1);
	assert_contains(outcome.err, "perf.data");
	assert_contains(outcome.err, "SPE");
}

TEST(spe_packets, a_record_with_a_bad_byte_is_dropped_and_counted)
{
	struct scene *scene = spe_app();

	/* The first byte after the second record's PC packet. */
	put_loads(scene, 1, 4)->data[RECORD_SIZE + 9] = 0xff;
	spe_finish(scene);
	ck_assert_str_eq(summary_after("--itrace=ie", LOSSES), "[3,1,0]");
	ck_assert_str_eq(render_samples("out.data", "time ip"),
			 "1000 1000\n3000 3000\n4000 4000\n");
	ck_assert_uint_eq(count_records("out.data", RIG_RECORD_AUXTRACE_ERROR), 1);
}

TEST(spe_packets, rubbish_between_records_is_one_gap)
{
	struct scene *scene = spe_app();

	blob_hex(put_loads(scene, 1, 1), "fffefdfcfffefdfc");
	put_loads(scene, 2, 3);
	spe_finish(scene);
	ck_assert_str_eq(summary_after("--itrace=i", LOSSES), "[3,1,0]");
	ck_assert_str_eq(render_samples("out.data", "ip"), "1000\n2000\n3000\n");
	ck_assert_uint_eq(count_records("out.data", RIG_RECORD_AUXTRACE_ERROR), 0);
}

TEST(spe_packets, a_record_that_lost_its_end_lends_nothing_to_the_next)
{
	struct scene *scene = spe_app();
	struct spe_op endless = load_at(scene, 0x1000);

	spe_record_body(spe_bytes(scene), &endless, (struct spe_style){ 0 });
	spe_sample(scene, (struct spe_op){ .pc = 0x2000 });
	spe_finish(scene);
	ck_assert_str_eq(injected("--itrace=i", "ip addr"), "2000 0\n");
}

TEST(spe_packets, nothing_but_rubbish_fails)
{
	struct scene *scene = spe_app();

	blob_hex(spe_bytes(scene), "ffffffffffffffffffffffffffffffff");
	spe_finish(scene);
	ck_assert_int_eq(run_traceinject("-i perf.data -o out.data").status, 1);
	ck_assert_int_ne(run_shell("test -e out.data").status, 0);
}

/* In the PC packet, between two packets, in the padding, and in the timestamp. */
static const size_t cuts[] = { 4, 9, 48, 60 };

TEST_LOOP(spe_packets, a_record_cut_by_a_full_buffer_is_counted, COUNT_OF(cuts))
{
	struct scene *scene = spe_app();

	put_loads(scene, 1, 2)->size = RECORD_SIZE + cuts[iteration];
	spe_aux(scene, PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL);
	put_loads(scene, 3, 3);
	spe_finish(scene);
	ck_assert_str_eq(summary_after("--itrace=i", LOSSES), "[2,0,1]");
	ck_assert_str_eq(render_samples("out.data", "time ip"), "1000 1000\n3000 3000\n");
}

TEST(spe_packets, a_sampling_collision_loses_no_record)
{
	struct scene *scene = spe_app();

	put_loads(scene, 1, 2);
	spe_aux(scene, PERF_AUX_FLAG_COLLISION);
	put_loads(scene, 3, 3);
	spe_finish(scene);
	ck_assert_str_eq(summary_after("--itrace=i", LOSSES), "[3,0,0]");
}

/* Writes part of spe_bytes() as an AUXTRACE record, past the scene's own buffer. */
static void copy_out(struct scene *scene, size_t start, size_t end)
{
	capture_auxtrace(scene->capture, (struct rig_auxtrace){ .offset = start, .tid = -1 },
			 spe_bytes(scene)->data + start, end - start);
	capture_finished_round(scene->capture);
}

static void announce(struct scene *scene, size_t offset, size_t size, uint64_t flags)
{
	struct stamp stamp = scene->now;

	stamp.event = SCENE_TRACE_EVENT;
	capture_aux(scene->capture, stamp, offset, size, flags);
}

static const char *finish_copied(struct scene *scene)
{
	spe_bytes(scene)->size = 0;
	spe_finish(scene);
	return injected("--itrace=i --summary summary.json", "ip");
}

TEST_LOOP(spe_packets, a_record_across_two_auxtrace_records_is_joined, RECORD_SIZE / 8 - 1)
{
	struct scene *scene = spe_app();
	size_t size = put_loads(scene, 1, 3)->size;
	size_t cut = RECORD_SIZE + 8 * (iteration + 1);

	copy_out(scene, 0, cut);
	announce(scene, 0, size, 0);
	copy_out(scene, cut, size);
	ck_assert_str_eq(finish_copied(scene), "1000\n2000\n3000\n");
	ck_assert_str_eq(summary_says(LOSSES), "[3,0,0]");
}

TEST_LOOP(spe_packets, a_record_across_two_aux_records_is_joined_or_counted, COUNT_OF(cuts))
{
	struct scene *scene = spe_app();
	size_t size = put_loads(scene, 1, 3)->size;
	size_t cut = RECORD_SIZE + cuts[iteration];

	announce(scene, 0, cut, 0);
	announce(scene, cut, size - cut, 0);
	copy_out(scene, 0, size);

	const char *samples = finish_copied(scene);
	bool is_counted = !strcmp(summary_says(".gaps.truncated"), "1");

	ck_assert_str_eq(samples, is_counted ? "1000\n3000\n" : "1000\n2000\n3000\n");
}

TEST(spe_packets, records_decode_although_their_aux_record_was_lost)
{
	struct scene *scene = spe_app();

	copy_out(scene, 0, put_loads(scene, 1, 2)->size);
	ck_assert_str_eq(finish_copied(scene), "1000\n2000\n");
}

static struct scene *start_snapshot(void)
{
	struct spe_options options = { .scene = SPE_PER_CPU(1) };

	options.scene.snapshot = true;
	return spe_scene_new(options);
}

TEST(spe_packets, overlapping_snapshots_give_each_record_once)
{
	struct scene *scene = start_snapshot();

	announce(scene, put_loads(scene, 1, 4)->size, 4 * RECORD_SIZE, PERF_AUX_FLAG_OVERWRITE);
	copy_out(scene, 0, 4 * RECORD_SIZE);
	announce(scene, put_loads(scene, 5, 6)->size, 2 * RECORD_SIZE, PERF_AUX_FLAG_OVERWRITE);
	copy_out(scene, 2 * RECORD_SIZE, 6 * RECORD_SIZE);
	ck_assert_str_eq(finish_copied(scene), "1000\n2000\n3000\n4000\n5000\n6000\n");
}

TEST_LOOP(spe_packets, a_snapshot_that_begins_inside_a_record_skips_it, RECORD_SIZE / 8 - 1)
{
	struct scene *scene = start_snapshot();
	size_t size = put_loads(scene, 1, 4)->size;

	announce(scene, size, size, PERF_AUX_FLAG_OVERWRITE);
	copy_out(scene, RECORD_SIZE + 8 * (iteration + 1), size);
	ck_assert_str_eq(finish_copied(scene), "3000\n4000\n");
}

TEST(spe_packets, collisions_are_reported_and_are_no_loss)
{
	struct scene *scene = spe_app();

	for (unsigned i = 0; i < 4; i++) {
		spe_sample(scene, (struct spe_op){ .pc = 0x10 });
		spe_aux(scene, i ? PERF_AUX_FLAG_COLLISION : 0);
	}
	spe_finish(scene);
	assert_contains(summary_after("--itrace=i --strict", ".notes"),
			"3 of 4 AUX records report SPE collisions");
	ck_assert_str_eq(summary_says(".spe_collisions"), "3");
}

TEST(spe_packets, the_dump_has_every_counter)
{
	struct scene *scene = spe_app();
	struct spe_op op = { .pc = 0x10, .latency = 30, .translation_latency = 4 };

	for (op.issue_latency = 1; op.issue_latency <= 20; op.issue_latency++) {
		spe_record_body(spe_bytes(scene), &op, (struct spe_style){ 0 });
		spe_indexed(spe_bytes(scene), SPE_HEADER_COUNTER, 6, 0, false);
		spe_indexed(spe_bytes(scene), SPE_HEADER_COUNTER, 31, 65535, true);
		blob_u8(spe_bytes(scene), SPE_HEADER_END);
	}
	spe_finish(scene);

	const char *dump = must(run_traceinject("-i perf.data --dump=packets")).out;

	for (unsigned issue = 1; issue <= 20; issue++)
		assert_contains(dump,
				rig_format("latency=30 issue-latency=%u translation-latency=4 "
					   "counter-6=0 counter-31=65535\n",
					   issue));
}

TEST(spe_packets, the_dump_has_all_64_event_bits)
{
	struct scene *scene = spe_app();

	spe_sample(scene, (struct spe_op){ .pc = 0x10, .events = 0x8001000100000004 });
	spe_finish(scene);
	assert_contains(must(run_traceinject("-i perf.data --dump=packets")).out,
			" events=0x8001000100000006 ");
}

/* The buffer's bytes are used up but for perf's padding, which the next record takes back. */
TEST(spe_packets, a_cpu_that_idles_for_some_rounds_loses_nothing)
{
	struct scene *scene = spe_app();

	for (unsigned i = 0; i < 3; i++) {
		spe_sample(scene, (struct spe_op){ .pc = 0x10 });
		while (spe_bytes(scene)->size % 8 != 3)
			blob_u8(spe_bytes(scene), 0);
		spe_aux(scene, 0);
		for (unsigned round = 0; round < 4; round++)
			scene_drain(scene);
	}
	spe_finish(scene);
	ck_assert_str_eq(injected("--itrace=i --strict", "ip"), "10\n10\n10\n");
}
