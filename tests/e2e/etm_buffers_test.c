/* From AUX buffers to trace sources: trace IDs, sinks, snapshots, and trace that was lost. */
#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"

/* Each N atom runs one instruction, so an address says where a sample came from. */
static struct tiny_elf only_branches(size_t count)
{
	uint32_t *code = rig_keep(rig_alloc(count * sizeof(*code)));

	for (size_t i = 0; i < count; i++)
		code[i] = ASM_B_NE(8);
	return (struct tiny_elf){ .address = APP_TEXT, .code = code, .code_count = count };
}

static struct scene *scene_of_cpus(unsigned cpus, struct scene_options options)
{
	options.cpus = cpus;
	options.per_cpu = options.context_ids = true;

	struct scene *scene = scene_with_app(options, only_branches(cpus + 8));

	scene->now.time = 1000;
	return scene;
}

static void run_own_instruction(struct scene *scene, unsigned cpu)
{
	scene->now.cpu = cpu;
	trace_at(scene, 0x1000 + 4 * cpu, "N");
}

static void finish_frames(struct scene *scene, struct formatter *formatter)
{
	formatter_pad(formatter);
	scene_aux_bytes(scene, formatter->frames.data, formatter->frames.size, 0);
	blob_free(&formatter->frames);
}

static void announce(struct scene *scene, unsigned cpu, uint8_t trace_id, int64_t sink)
{
	struct stamp stamp = { .time = 1, .cpu = cpu, .event = SCENE_TRACE_EVENT };

	capture_trace_id(scene->capture, stamp, trace_id, sink);
}

TEST(etm_buffers, that_are_raw_need_no_trace_id_record)
{
	struct scene *scene = scene_of_cpus(2, (struct scene_options){ .unit = UNIT_ETE,
								       .raw = true,
								       .metadata = METADATA_V2,
								       .no_trace_ids = true });

	announce(scene, 0, 1, 7);
	for (unsigned cpu = 0; cpu < 2; cpu++) {
		run_own_instruction(scene, cpu);
		scene_aux(scene, 0);
	}
	scene_finish(scene);
	assert_samples("--itrace=i1i", "cpu ip", "0 1000, 1 1004");
}

TEST(etm_buffers, of_128_cpus_reuse_trace_ids_across_sinks)
{
	struct scene *scene = scene_of_cpus(128, (struct scene_options){ .metadata = METADATA_V2 });
	struct blob lines = { 0 };

	for (unsigned cpu = 0; cpu < 128; cpu++) {
		run_own_instruction(scene, cpu);
		scene_aux(scene, 0);
		blob_printf(&lines, "%u %x\n", cpu, 0x1000 + 4 * cpu);
	}
	scene_finish(scene);

	const char *expected = one_line(blob_to_text(&lines));

	assert_samples("--itrace=i1i", "cpu ip", expected);
}

/* The records' IDs, 1 and 2 in each sink, override those of the metadata. */
TEST(etm_buffers, of_shared_sinks_hold_several_cpus_under_the_same_ids)
{
	struct scene *scene = scene_of_cpus(
		4, (struct scene_options){ .metadata = METADATA_V2, .no_trace_ids = true });

	for (unsigned cpu = 0; cpu < 4; cpu++)
		announce(scene, cpu, 1 + cpu % 2, 0xabc0 + cpu / 2);
	for (unsigned sink = 0; sink < 2; sink++) {
		struct formatter formatter = { 0 };

		for (unsigned member = 0; member < 2; member++) {
			run_own_instruction(scene, 2 * sink + member);
			move_to_frames(&formatter, 1 + member, scene_etm(scene));
		}
		finish_frames(scene, &formatter);
	}
	scene_finish(scene);
	assert_samples("--itrace=i1i", "cpu ip", "0 1000, 1 1004, 2 1008, 3 100c");
}

/* CPU 0 never traced, and the kernel gave the ID that the metadata has for it to CPU 2. */
TEST_LOOP(etm_buffers, belong_to_the_cpu_that_announced_their_id, 3)
{
	struct scene *scene = scene_with_app((struct scene_options){ .cpus = 3,
								     .per_cpu = iteration < 2,
								     .metadata = METADATA_V2,
								     .no_trace_ids = true },
					     only_branches(8));
	struct formatter formatter = { 0 };

	announce(scene, 1, 0x30, iteration % 2 ? 7 : -1);
	announce(scene, 2, scene->units[0].trace_id, iteration % 2 ? 7 : -1);
	run_own_instruction(scene, 2);
	move_to_frames(&formatter, scene->units[0].trace_id, scene_etm(scene));
	scene->now.cpu = 1;
	finish_frames(scene, &formatter);
	scene_finish(scene);
	assert_samples("--itrace=i1i", "cpu ip", "2 1008");
}

TEST(etm_buffers, can_change_source_at_any_byte)
{
	struct scene *scene = scene_of_cpus(3, TIMELESS);
	struct formatter formatter = { 0 };

	for (unsigned cpu = 0; cpu < 3; cpu++)
		run_own_instruction(scene, cpu);
	for (size_t at = 0, size = etm_bytes(scene_etm(scene))->size; at < size; at++)
		for (unsigned cpu = 0; cpu < 3; cpu++)
			formatter_put(&formatter, scene->units[cpu].trace_id,
				      etm_bytes(&scene->writers[cpu])->data + at, 1);
	for (unsigned cpu = 0; cpu < 3; cpu++)
		scene->writers[cpu].bytes.size = 0;
	finish_frames(scene, &formatter);
	scene_finish(scene);
	assert_samples("--itrace=i1i", "cpu ip", "0 1000, 1 1004, 2 1008");
}

/* A stream of two windows, whose AUX and AUXTRACE records the test writes itself. */
struct stream {
	struct scene *scene;
	struct blob bytes;
	size_t middle;
	size_t end;
	uint64_t reference;
};

#define BOTH_WINDOWS "1000, 1004, 1010, 1014"

static struct stream stream_of_two_windows(bool snapshot)
{
	struct stream stream = { .scene = scene_of_cpus(
					 1, (struct scene_options){ .snapshot = snapshot }) };
	struct formatter formatter = { 0 };

	for (unsigned window = 0; window < 2; window++) {
		stream.middle = formatter.frames.size;
		trace_at(stream.scene, 0x1000 + 16 * window, "NN");
		move_to_frames(&formatter, stream.scene->units[0].trace_id,
			       scene_etm(stream.scene));
		formatter_pad(&formatter);
	}
	stream.bytes = formatter.frames;
	stream.end = stream.bytes.size;
	return stream;
}

static void put_aux(struct stream *stream, size_t start, size_t end)
{
	struct scene *scene = stream->scene;
	bool snapshot = scene->options.snapshot;

	scene->now.time += 1000;
	scene->now.event = SCENE_TRACE_EVENT;
	capture_aux(scene->capture, scene->now, snapshot ? end : start, end - start,
		    snapshot ? PERF_AUX_FLAG_OVERWRITE : 0);
}

static void put_bytes(struct stream *stream, size_t start, size_t end)
{
	struct rig_auxtrace where = { .offset = start,
				      .reference = ++stream->reference,
				      .tid = -1 };

	capture_auxtrace(stream->scene->capture, where, stream->bytes.data + start, end - start);
	capture_finished_round(stream->scene->capture);
}

static void finish_stream(struct stream *stream)
{
	scene_finish(stream->scene);
	blob_free(&stream->bytes);
}

TEST_LOOP(etm_buffers, are_joined_when_an_aux_record_straddles_two, 2)
{
	struct stream stream = stream_of_two_windows(iteration);

	put_aux(&stream, 0, stream.middle);
	put_aux(&stream, stream.middle, stream.end);
	put_bytes(&stream, 0, stream.middle + 16);
	put_bytes(&stream, stream.middle + 16, stream.end);
	finish_stream(&stream);
	assert_samples("--itrace=i1i", "ip", BOTH_WINDOWS);
	ck_assert_uint_eq(summary_number(".trace.lost_bytes"), 0);
}

TEST(etm_buffers, can_arrive_before_their_aux_records)
{
	struct stream stream = stream_of_two_windows(false);

	put_bytes(&stream, 0, stream.end);
	put_aux(&stream, 0, stream.middle);
	put_aux(&stream, stream.middle, stream.end);
	finish_stream(&stream);
	assert_samples("--itrace=i1i", "ip time", "1000 2000, 1004 2000, 1010 3000, 1014 3000");
}

/* The second snapshot holds the first window again; in one variant its AUX record does too. */
TEST_LOOP(etm_buffers, of_overlapping_snapshots_are_decoded_once, 2)
{
	struct stream stream = stream_of_two_windows(true);

	put_aux(&stream, 0, stream.middle);
	put_bytes(&stream, 0, stream.middle);
	put_aux(&stream, iteration ? 0 : stream.middle, stream.end);
	put_bytes(&stream, 0, stream.end);
	finish_stream(&stream);
	assert_samples("--itrace=i1i", "ip", BOTH_WINDOWS);
}

TEST(etm_buffers, of_a_snapshot_may_have_lost_the_start_of_an_aux_record)
{
	struct stream stream = stream_of_two_windows(true);

	put_aux(&stream, 0, stream.end);
	put_bytes(&stream, 16, stream.end);
	finish_stream(&stream);
	assert_samples("--itrace=i1i", "ip", "1010, 1014");
}

TEST(etm_buffers, that_never_arrive_are_counted_as_lost)
{
	struct stream stream = stream_of_two_windows(false);

	put_aux(&stream, 0, stream.middle);
	put_bytes(&stream, 0, stream.middle);
	put_aux(&stream, stream.middle, stream.end);
	finish_stream(&stream);
	assert_samples("--itrace=i1i", "ip", "1000, 1004");
	ck_assert_uint_eq(summary_number(".trace.lost_bytes"), stream.end - stream.middle);
}

static struct scene *scene_after_first_window(bool raw)
{
	struct scene *scene = scene_with_app(
		(struct scene_options){ .unit = raw ? UNIT_ETE : UNIT_ETMV4, .raw = raw },
		only_branches(16));

	trace_at(scene, 0x1000, "NN");
	return scene;
}

static void put_half_an_address(struct etm_writer *etm)
{
	etm_address_as(etm, 0x1020, ADDRESS_LONG_64);
	etm_bytes(etm)->size -= 5;
}

static void finish_with_second_window(struct scene *scene)
{
	trace_at(scene, 0x1010, "NN");
	scene_finish(scene);
}

static void assert_both_windows_around_one_loss(void)
{
	assert_samples("--itrace=b", "ip addr", "0 1000, 1004 0, 0 1010, 1014 0");
	ck_assert_uint_eq(count_records("out.data", RIG_RECORD_AUXTRACE_ERROR), 0);
	assert_samples("--itrace=i1ie", "ip", BOTH_WINDOWS);
	ck_assert_uint_eq(summary_number(".gaps | del(.trace_on) | add"), 1);
	ck_assert_uint_eq(count_records("out.data", RIG_RECORD_AUXTRACE_ERROR), 1);
}

static const uint64_t cut_flags[] = { PERF_AUX_FLAG_TRUNCATED, PERF_AUX_FLAG_COLLISION,
				      PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_COLLISION, 0 };

TEST_LOOP(etm_losses, a_buffer_cut_inside_a_packet_is_one_gap, COUNT_OF(cut_flags))
{
	struct scene *scene = scene_after_first_window(true);

	put_half_an_address(scene_etm(scene));
	scene_aux(scene, cut_flags[iteration]);
	/* What would complete that packet, and atoms that have no address. */
	ETM_RAW(scene_etm(scene), 0, 0, 0, 0, 0, 0xf6, 0xf6);
	finish_with_second_window(scene);
	assert_both_windows_around_one_loss();
}

TEST(etm_losses, a_buffer_cut_between_packets_is_one_gap)
{
	struct scene *scene = scene_after_first_window(true);

	scene_aux(scene, PERF_AUX_FLAG_TRUNCATED);
	finish_with_second_window(scene);
	assert_both_windows_around_one_loss();
	ck_assert_str_eq(summary_losses(), "truncated=1");
}

TEST_LOOP(etm_losses, an_overflow_is_one_gap, 2)
{
	struct scene *scene = scene_after_first_window(iteration);

	etm_overflow(scene_etm(scene));
	finish_with_second_window(scene);
	assert_both_windows_around_one_loss();
	ck_assert_str_eq(summary_losses(), "overflow=1");
	assert_contains(perf_script_of_output("-F ip"), "trace error");
}

TEST_LOOP(etm_losses, bad_bytes_last_until_the_next_sync_point, 2)
{
	struct scene *scene = scene_after_first_window(iteration);

	ETM_RAW(scene_etm(scene), 0x84); /* a reserved header */
	etm_resume(scene_etm(scene), 0x1020, AT_EL(0));
	etm_atoms(scene_etm(scene), "NNN");
	finish_with_second_window(scene);
	assert_both_windows_around_one_loss();
	ck_assert_str_eq(summary_losses(), "bad_trace=1");
}

/* OpenCSD 1.3.3 would crash on these. */
TEST_LOOP(etm_losses, speculation_from_a_unit_that_does_not_speculate_is_bad_trace, 2)
{
	struct scene *scene = scene_after_first_window(false);

	if (iteration) {
		ETM_RAW(scene_etm(scene), 0x06, 0x1d, 0x2d, 0x01); /* an IRQ, then a commit */
	} else {
		for (unsigned i = 0; i < 3; i++)
			etm_address(scene_etm(scene), 0x1008);
		ETM_RAW(scene_etm(scene), 0x30); /* a mispredict */
	}
	finish_with_second_window(scene);
	assert_both_windows_around_one_loss();
	ck_assert_str_eq(summary_losses(), "bad_trace=1");
}

TEST(etm_losses, an_exception_after_a_return_to_an_unseen_call_is_survived)
{
	struct scene *scene = scene_with_app((struct scene_options){ .return_stack = true },
					     APP(ASM_NOP, ASM_RET));

	trace_at(scene, 0x1000, "E");
	ETM_RAW(scene_etm(scene), 0x06, 0x1d, 0x90); /* an IRQ */
	scene_finish(scene);
	ck_assert_str_eq(injected("--itrace=i1i", "ip"), "1000\n1004\n");
	ck_assert_str_eq(injected("--itrace=i1i --decoder=opencsd", "ip"), "1000\n1004\n");
}

TEST(etm_losses, a_barrier_parts_the_frames_around_it)
{
	struct scene *scene = scene_after_first_window(false);
	struct etm_writer *etm = scene_etm(scene);
	struct formatter formatter = { 0 };

	put_half_an_address(etm);
	move_to_frames(&formatter, scene->units[0].trace_id, etm);
	formatter_barrier(&formatter);
	ETM_RAW(etm, 0, 0, 0, 0, 0, 0xf6, 0xf6);
	trace_at(scene, 0x1010, "NN");
	move_to_frames(&formatter, scene->units[0].trace_id, etm);
	finish_frames(scene, &formatter);
	scene_finish(scene);
	assert_both_windows_around_one_loss();
}

/* Except in snapshot mode, the driver also flags the AUX record. */
TEST_LOOP(etm_losses, a_wrapped_sink_starts_with_a_barrier, 2)
{
	struct scene *scene = scene_after_first_window(false);
	struct formatter formatter = { 0 };

	scene_aux(scene, 0);
	formatter_barrier(&formatter);
	etm_atoms(scene_etm(scene), "NNN");
	trace_at(scene, 0x1010, "NN");
	move_to_frames(&formatter, scene->units[0].trace_id, scene_etm(scene));
	formatter_pad(&formatter);
	scene_aux_bytes(scene, formatter.frames.data, formatter.frames.size,
			iteration ? PERF_AUX_FLAG_TRUNCATED : 0);
	blob_free(&formatter.frames);
	scene_finish(scene);
	assert_both_windows_around_one_loss();
	ck_assert_str_eq(summary_losses(), "overflow=1");
}

TEST(etm_losses, a_pause_is_no_error)
{
	finish_with_second_window(scene_after_first_window(false));
	assert_samples("--itrace=i1ie --strict", "ip", BOTH_WINDOWS);
	ck_assert_uint_eq(count_records("out.data", RIG_RECORD_AUXTRACE_ERROR), 0);
	ck_assert_uint_eq(summary_number(".gaps.trace_on"), 1);
}

TEST(etm_losses, bytes_before_the_first_sync_point_are_skipped)
{
	struct scene *scene =
		scene_with_app((struct scene_options){ .raw = true }, only_branches(16));

	ETM_RAW(scene_etm(scene), 0xf6, 0x9d, 0x00, 0x80, 0x84, 0xf7, 0x04);
	finish_with_second_window(scene);
	assert_samples("--itrace=i1i", "ip", "1010, 1014");
	ck_assert_uint_eq(summary_number(".trace.unsynced_bytes"), 7);
	ck_assert_str_eq(summary_losses(), "");
}

TEST_LOOP(etm_losses, the_padding_of_trbe_is_none, 4)
{
	struct scene *scene =
		scene_with_app((struct scene_options){ .unit = UNIT_ETE,
						       .raw = true,
						       .alignment = iteration < 2 ? 64 : 4096,
						       .skipped = iteration < 2 ? 0 : 256 },
			       LOOP);
	size_t size = 0;

	for (unsigned i = 0; i < 40; i++) {
		trace_at(scene, 0x1000, "EEN");
		size += etm_bytes(scene_etm(scene))->size;
		scene_aux(scene, 0);
		if (iteration % 2)
			scene_drain(scene);
	}
	scene_finish(scene);
	must(try_decoding("--strict"));
	ck_assert_uint_eq(summary_number(".trace.unsynced_bytes"), 0);
	ck_assert_uint_eq(summary_number(".trace.bytes"), size);
	ck_assert_uint_eq(summary_number(".samples.total"), 240);
}

static struct scene *scene_that_speculates(struct tiny_elf code)
{
	struct scene *scene = scene_new(TIMED);

	scene->units[0].idr8 = 16;
	start_app(scene, code);
	return scene;
}

/* OpenCSD 1.3.3 would crash on these. Whether it calls them bad depends on its heap. */
TEST_LOOP(etm_losses, a_mispredict_that_finds_only_addresses_is_survived, 3)
{
	struct scene *scene = scene_that_speculates(only_branches(16));

	trace_at(scene, 0x1000, "NN");
	ETM_RAW(scene_etm(scene), 0x2d, 0x02); /* commits both */
	for (int i = 0; i <= iteration; i++)
		etm_address(scene_etm(scene), 0x1008);
	ETM_RAW(scene_etm(scene), 0x30);
	trace_at(scene, 0x1010, "NN");
	ETM_RAW(scene_etm(scene), 0x2d, 0x02);
	scene_finish(scene);
	assert_samples("--itrace=i1i", "ip", BOTH_WINDOWS);
}

TEST(etm_losses, a_mispredict_after_an_address_and_timestamps_is_none)
{
	struct scene *scene =
		scene_that_speculates(APP(ASM_RET, ASM_B_NE(8), ASM_B_NE(8), ASM_B_NE(8)));
	struct etm_writer *etm = scene_etm(scene);

	trace_at(scene, 0x1000, "E");
	ETM_RAW(etm, 0x2d, 0x01);
	etm_address(etm, 0x1004);
	etm_atom(etm, true);
	etm_address(etm, 0x100c);
	etm_timestamp(etm, 1000);
	etm_timestamp(etm, 1001);
	ETM_RAW(etm, 0x30); /* it was not taken */
	etm_atom(etm, false);
	ETM_RAW(etm, 0x2d, 0x02);
	scene_finish(scene);
	assert_samples("--itrace=i1i", "ip", "1000, 1004, 1008");
	ck_assert_str_eq(summary_losses(), "");
}

TEST(etm_losses, a_mispredict_that_takes_an_exceptions_address_is_bad_trace)
{
	struct scene *scene = scene_that_speculates(only_branches(16));

	trace_at(scene, 0x1000, "NNN");
	ETM_RAW(scene_etm(scene), 0x2d, 0x02);
	etm_exception(scene_etm(scene), EXC_IRQ, 0x100c);
	ETM_RAW(scene_etm(scene), 0x30, 0x2d, 0x01, 0x2d, 0x01);
	trace_at(scene, 0x1010, "NN");
	ETM_RAW(scene_etm(scene), 0x2d, 0x02);
	scene_finish(scene);
	assert_samples("--itrace=i1i", "ip", "1000, 1004, 1008, 1010, 1014");
	ck_assert_str_eq(summary_losses(), "bad_trace=1");
}

TEST(etm_losses, a_commit_between_a_q_and_its_address_is_bad_trace)
{
	struct scene *scene = scene_new(TIMED);

	scene->units[0].idr8 = 16;
	scene->units[0].idr0 |= 3 << 15; /* Q elements */
	start_app(scene, only_branches(16));
	trace_at(scene, 0x1000, "NN");
	ETM_RAW(scene_etm(scene), 0x2d, 0x02, 0xaf, 0x2d, 0x01);
	trace_at(scene, 0x1010, "NN");
	ETM_RAW(scene_etm(scene), 0x2d, 0x02);
	scene_finish(scene);
	assert_samples("--itrace=i1i", "ip", BOTH_WINDOWS);
	ck_assert_str_eq(summary_losses(), "bad_trace=1");
}
