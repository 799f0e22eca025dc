/* Trace that belongs to the recording's own samples: L, G and PERF_SAMPLE_AUX. */
#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"

/* 1000 calls 1008, which calls 1010. Seven instructions lead back to 1004. */
#define NESTED_CALLS APP(ASM_BL(8), ASM_B_NE(-4), ASM_BL(8), ASM_RET, ASM_NOP, ASM_NOP, ASM_RET)

static void record_sample(struct scene *scene, unsigned event, uint64_t ip, uint64_t time)
{
	scene->now.time = time;

	struct rig_sample sample = sample_now(scene, event, ip);

	capture_sample(scene_capture(scene), &sample);
}

static const char *own_samples(const char *options, const char *fields)
{
	must(try_decoding(options));
	return one_line(render_event_samples("out.data", "cpu-cycles", fields));
}

/* Each instruction takes 100 ns, from 1000 on. */
static void record_sampled_calls(struct scene_options options)
{
	struct scene *scene = scene_new(options);
	unsigned event = add_sampling_event(scene, 0);
	struct etm_writer *etm = scene_etm(scene);

	start_app(scene, NESTED_CALLS);
	trace_at(scene, 0x1000, "");
	etm_timestamp(etm, 1000);
	etm_atoms(etm, "EEE");
	etm_address(etm, 0x100c);
	etm_atom(etm, true);
	etm_address(etm, 0x1004);
	etm_atom(etm, false);
	etm_timestamp(etm, 1700);
	record_sample(scene, event, 0x1014, 1350);
	record_sample(scene, event, 0x1004, 1650);
	scene->now.time = 2000;
	scene_finish(scene);
}

TEST_LOOP(etm_own_samples, get_the_branches_before_them, 2)
{
	record_sampled_calls(iteration ? SYSTEM_WIDE(2) : TIMED);
	ck_assert_str_eq(own_samples("--itrace=L", "time ip branches"),
			 "1350 1014 [1008>1010 1000>1008], "
			 "1650 1004 [100c>1004 1018>100c 1008>1010 1000>1008]");
	assert_contains(perf_script_of_output("-F ip,brstack"), "1014 0x1008/0x1010/");
	ck_assert_str_eq(own_samples("--itrace=L1", "branches"), "[1008>1010], [100c>1004]");
}

TEST_LOOP(etm_own_samples, get_the_call_chain_of_their_time, 2)
{
	record_sampled_calls(iteration ? SYSTEM_WIDE(2) : TIMED);
	ck_assert_str_eq(own_samples("--itrace=G", "chain"), "[user 1014 100c 1004], [user 1004]");
	assert_contains(perf_script_of_output("-F ip,sym"), "main");
	ck_assert_str_eq(own_samples("--itrace=G2", "chain"), "[user 1014 100c], [user 1004]");
}

TEST(etm_own_samples, get_both_beside_synthesized_samples)
{
	record_sampled_calls(TIMED);
	ck_assert_str_eq(own_samples("--itrace=i7iL1G", "chain branches"),
			 "[user 1014 100c 1004] [1008>1010], [user 1004] [100c>1004]");
	ck_assert_str_eq(render_event_samples("out.data", "instructions", "ip chain branches"),
			 "1004 [] []\n");
}

/* K+00 loops, K+08 calls K+10, which loops and returns, and K+0c is the `eret`. */
#define LONG_HANDLER KERNEL(ASM_NOP, ASM_B_NE(-4), ASM_BL(8), ASM_ERET, ASM_B_NE(0), ASM_RET)

static void spin(struct etm_writer *etm, unsigned turns)
{
	while (turns--)
		etm_atom(etm, true);
	etm_atom(etm, false);
}

/* The sample is dated late in the second loop of the handler, after so many turns of each. */
static void record_interrupt(bool traces_user, unsigned turns, uint64_t ip)
{
	struct scene_options options = SYSTEM_WIDE(1);

	options.kernel = true;

	struct scene *scene = scene_new(options);
	unsigned event = add_sampling_event(scene, 0);
	struct etm_writer *etm = scene_etm(scene);
	struct rig_sample sample;

	scene_kernel(scene, "vmlinux", LONG_HANDLER, 0);
	start_app(scene, LOOP_OF_3);
	if (traces_user) {
		trace_between(scene, 0x1000, "EE", 1000, 1100);
		etm_exception(etm, EXC_IRQ, 0x1004);
		etm_address_context(etm, KERNEL_TEXT, current_context(scene, 1));
	} else {
		trace_in_kernel(scene, KERNEL_TEXT, 1, "");
	}
	etm_timestamp(etm, 1200);
	spin(etm, turns);
	etm_atom(etm, true);
	spin(etm, turns);
	etm_timestamp(etm, 1300);
	etm_atom(etm, true);
	etm_address(etm, KERNEL_TEXT + 0xc);
	etm_timestamp(etm, 1400);
	scene->now.time = 1300;
	sample = sample_now(scene, event, ip);
	sample.cpumode = ip < KERNEL_TEXT ? PERF_RECORD_MISC_USER : PERF_RECORD_MISC_KERNEL;
	capture_sample(scene->capture, &sample);
	scene->now.time = 2000;
	scene_finish(scene);
}

TEST_LOOP(etm_own_samples, get_the_branches_before_their_interrupt, 2)
{
	record_interrupt(true, iteration ? 5000 : 1, 0x1004);
	ck_assert_str_eq(own_samples("--itrace=L8 -k vmlinux", "branches"),
			 "[1008>1000 1008>1000]");
	ck_assert_str_eq(own_samples("--itrace=i1iblL1G -k vmlinux", "branches"), "[1008>1000]");
}

TEST(etm_own_samples, get_no_branches_of_the_handler_if_only_that_was_traced)
{
	record_interrupt(false, 1, 0x1004);
	ck_assert_str_eq(own_samples("--itrace=L -k vmlinux", "branches"), "[]");
}

TEST(etm_own_samples, of_a_tracepoint_get_the_branches_up_to_its_call)
{
	record_interrupt(false, 2, KERNEL_TEXT + 0xc);
	ck_assert_str_eq(own_samples("--itrace=L -k vmlinux", "branches"),
			 "[K+08>K+10 K+04>K+00 K+04>K+00]");
}

TEST(etm_own_samples, stay_as_they_are_without_trace_time)
{
	record_sampled_calls((struct scene_options){ .record_times = true });
	ck_assert_str_eq(own_samples("--itrace=i7iL", "ip branches"), "1014 [], 1004 []");
	assert_contains(summary_value(".notes"), "time");
}

TEST(etm_own_samples, get_nothing_from_another_thread_or_cpu)
{
	struct scene *scene = scene_new(SYSTEM_WIDE(2));
	unsigned event = add_sampling_event(scene, 0);

	start_app(scene, NESTED_CALLS);
	scene_thread(scene, 101, "worker");
	trace_between(scene, 0x1000, "EE", 1000, 1200);
	scene->now.time = 2000;
	scene_aux(scene, 0);
	scene->now.tid = 101;
	record_sample(scene, event, 0x1004, 1250);
	scene->now.cpu = 1;
	record_sample(scene, event, 0x1004, 1260);
	scene_finish(scene);
	ck_assert_str_eq(own_samples("--itrace=LG", "chain branches"),
			 "[user 1004] [], [user 1004] []");
}

/*
 * The sampling event pauses the trace, so each sample comes just after a window. A pause ends the
 * AUX record with a shared sink, but not with TRBE.
 */
TEST_LOOP(etm_own_samples, get_the_window_that_they_paused, 2)
{
	enum {
		AUX_ACTION_OFFSET = 116,
		AUX_PAUSE = 2
	};
	bool is_trbe = iteration;
	struct scene_options options = SYSTEM_WIDE(1);

	options.raw = is_trbe;

	struct scene *scene = scene_new(options);
	unsigned event = add_sampling_event(scene, 0);

	capture_event(scene->capture, event)->attr_bytes[AUX_ACTION_OFFSET] = AUX_PAUSE;
	start_app(scene, LOOP);
	scene_map(scene, "lib", placed_at(0x2000, APP(ASM_BL(8), ASM_NOP, ASM_B_NE(0))));
	trace_between(scene, 0x1000, "EEN", 1000, 1600);
	if (!is_trbe)
		scene_aux(scene, 0);
	record_sample(scene, event, 0x1008, 1650);
	trace_between(scene, 0x2000, "EN", 50000, 50200);
	scene_aux(scene, 0);
	record_sample(scene, event, 0x200c, 50250);
	scene_finish(scene);
	ck_assert_str_eq(own_samples("--itrace=L", "branches"),
			 "[1004>1000 1004>1000], [2000>2008]");
	ck_assert_str_eq(own_samples("--itrace=G", "chain"), "[user 1008], [user 200c 2004]");
}

static void record_sample_with_trace(struct scene *scene, unsigned event, uint64_t ip)
{
	struct rig_sample sample = sample_now(scene, event, ip);
	struct formatter formatter = { 0 };

	move_to_frames(&formatter, scene->units[scene->now.cpu].trace_id, scene_etm(scene));
	formatter_pad(&formatter);
	sample.aux = formatter.frames.data;
	sample.aux_size = formatter.frames.size;
	capture_sample(scene->capture, &sample);
	blob_free(&formatter.frames);
}

TEST(etm_own_samples, can_hold_the_trace_themselves)
{
	struct scene *scene = scene_new((struct scene_options){ .per_cpu = true, .cpus = 2 });
	unsigned event = add_sampling_event(scene, PERF_SAMPLE_AUX);

	start_app(scene, LOOP);
	scene->now.time = 1000;
	trace_at(scene, 0x1000, "N");
	record_sample_with_trace(scene, event, 0x1008);
	scene->now.cpu = 1;
	scene->now.time = 2000;
	trace_at(scene, 0x1004, "EN");
	record_sample_with_trace(scene, event, 0x100c);
	scene_finish(scene);
	ck_assert_str_eq(own_samples("--itrace=i1i", "ip"), "1008, 100c");
	assert_samples("--itrace=i1i --strip", "cpu tid time ip",
		       "0 100 1000 1000, 0 100 1000 1004, 1 100 2000 1004, 1 100 2000 1000, "
		       "1 100 2000 1004");
	ck_assert_str_eq(perf_script_of_output("-F comm"), "app, app, app, app, app");
}

/* With --call-graph dwarf,65528 the kernel fills the record, however little stack is in use. */
static size_t record_largest_sample(struct scene *scene, unsigned event, size_t used)
{
	enum {
		LARGEST_BODY = 65528 - 8
	};
	struct blob body = { 0 };

	blob_u64(&body, capture_event_id(scene->capture, event, 0));
	blob_u64(&body, 0x1014);
	blob_u32(&body, APP_PID);
	blob_u32(&body, APP_PID);
	blob_u64(&body, 1350);
	blob_zeros(&body, 16); /* the CPU and the period */

	size_t size = LARGEST_BODY - body.size - 16;

	blob_u64(&body, size);
	for (size_t i = 0; i < size; i++)
		blob_u8(&body, i % 251);
	blob_u64(&body, used < size ? used : size);
	capture_record(scene->capture, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, body.data,
		       body.size);
	blob_free(&body);
	return size;
}

TEST_LOOP(etm_own_samples, of_the_largest_size_give_up_unused_stack_for_branches, 2)
{
	struct scene *scene = scene_new(TIMED);
	unsigned event = add_sampling_event(scene, PERF_SAMPLE_PERIOD | PERF_SAMPLE_STACK_USER);
	size_t branches = iteration ? 0 : 2;
	struct rig_record record = { 0 };

	start_app(scene, NESTED_CALLS);
	trace_between(scene, 0x1000, "EE", 1000, 1200);
	etm_atom(scene_etm(scene), true);
	etm_timestamp(scene_etm(scene), 1500);

	size_t size = record_largest_sample(scene, event, iteration ? SIZE_MAX : 512);

	scene->now.time = 2000;
	scene_finish(scene);
	ck_assert_int_eq(strstr(must(try_decoding("--itrace=L")).err, "no room") != NULL,
			 iteration);

	struct readback *output = readback_open("out.data");

	while (record.type != PERF_RECORD_SAMPLE)
		ck_assert(readback_next_record(output, &record));
	span_take(&record.body, 48);
	ck_assert_uint_eq(rig_u64_at(span_take(&record.body, 8).data), branches);
	span_take(&record.body, branches * sizeof(struct rig_branch));
	size -= 8 + branches * sizeof(struct rig_branch);
	ck_assert_uint_eq(rig_u64_at(span_take(&record.body, 8).data), size);
	ck_assert_uint_eq(span_take(&record.body, size).data[511], 511 % 251);
	ck_assert_uint_eq(rig_u64_at(span_take(&record.body, 8).data), iteration ? size : 512);
	ck_assert_uint_eq(record.body.size, 0);
	readback_close(output);
	assert_contains(perf_script_of_output("-F ip,brstack"),
			iteration ? "1014" : "1014 0x1008/0x1010/");
}
