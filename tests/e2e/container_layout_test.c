/* The many shapes of an ordinary perf.data. */
#include <elf.h>

#include "tests/rig/check/expect.h"
#include "tests/rig/route.h"
#include "tests/rig/test.h"
#include "tests/rig/write/big_endian.h"
#include "tests/rig/write/full_sample.h"
#include "tests/rig/write/loop_recording.h"

static const unsigned attr_sizes[] = { 64, 72, 96, 112, 136, 144, 176, 256 };

TEST_LOOP(container, any_attr_size_comes_out_as_one_that_perf_opens, 2 * COUNT_OF(attr_sizes))
{
	bool pipe = iteration % 2;

	loop_record((struct scene_options){ .attr_size = attr_sizes[iteration / 2], .pipe = pipe },
		    1, 2);
	must(convert_by(pipe ? FROM_PIPE | TO_PIPE : 0, "perf.data", "--itrace=i1i"));
	ck_assert_str_eq(script_of("out.data", "-F ip"), loop_addresses(2));

	struct readback *output = readback_open("out.data");

	/* In a pipe, perf 6.1 reads only attrs of its own size. */
	for (size_t i = 0; i < output->event_count; i++)
		ck_assert_uint_eq(output->events[i].attr.size, pipe ? 128 : 64);
	readback_close(output);
}

TEST(container, a_new_attr_field_that_is_in_use_is_kept)
{
	enum {
		AT_CONFIG3 = 128
	};
	struct capture *capture = capture_create("perf.data", CAPTURE_FILE);
	struct rig_event *event = capture_event(capture, clock_event_add(capture));

	event->attr.size = 176;
	event->attr_bytes[AT_CONFIG3] = 7;
	clock_sample(capture, 0, 1, 0x1000);
	capture_finish(capture);
	ck_assert_str_eq(injected("", "ip"), "1000\n");

	struct readback *output = readback_open("out.data");

	ck_assert_uint_eq(output->events[0].attr.size, 136);
	ck_assert_uint_eq(output->events[0].attr_bytes[AT_CONFIG3], 7);
	readback_close(output);
}

/* As simpleperf does: the ID is in the middle of a sample, and all events must agree on where. */
TEST(container, events_without_an_identifier_get_samples_that_perf_can_match)
{
	struct scene *scene = scene_new((struct scene_options){ .per_cpu = true });

	for (unsigned event = 0; event <= SCENE_DUMMY_EVENT; event++)
		capture_event(scene->capture, event)->attr.sample_type ^=
			PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID | PERF_SAMPLE_PERIOD;
	loop_start(scene);
	loop_run(scene, 2);
	scene_finish(scene);
	must(convert_by(0, "perf.data", "--itrace=i4ibl"));
	assert_contains(script_of("out.data", "-F comm,event,ip,sym"),
			"app instructions:u: 1004 main\n");
	assert_contains(script_of("out.data", "-F comm,event,ip,sym"),
			"app branches:u: 1004 main\n");
}

TEST_WITH(container, perf_opens_a_simpleperf_recording_with_branch_stacks, .needs_corpus = true)
{
	uint32_t code[60];

	/* The traced program is not in the corpus. Any atoms fit this stand-in. */
	for (size_t i = 0; i < COUNT_OF(code); i++)
		code[i] = ASM_B_NE(0);
	tiny_elf_write("data/local/tmp/etm_test_loop",
		       &(struct tiny_elf){ .address = 0x1000,
					   .code = code,
					   .code_count = COUNT_OF(code),
					   .type = ET_DYN,
					   .build_id = "0c9a20bf9c009d0e4e8bbf9fad0300ae" });
	must(convert_by(0, corpus_path("simpleperf/perf_etm.data"), "--itrace=i1il --symfs ."));
	ck_assert_str_eq(script_of("out.data", "-F ip"), render_samples("out.data", "ip"));
	assert_contains(script_of("out.data", "-F brstack"), "/COND");
}

static struct rig_span first_sample_in(const char *path)
{
	struct readback *file = rig_keep(readback_open(path));
	struct rig_record record;

	while (readback_next_record(file, &record))
		if (record.type == PERF_RECORD_SAMPLE &&
		    rig_u64_at(record.body.data) == FULL_SAMPLE_ID)
			return (struct rig_span){ file->file.data + record.offset,
						  sizeof(struct perf_event_header) +
							  record.body.size };
	rig_fail("%s has lost the sample", path);
}

static void assert_has_full_sample(uint64_t fields)
{
	struct rig_span expected = full_sample_record(fields), found = first_sample_in("out.data");

	ck_assert_uint_eq(found.size, expected.size);
	ck_assert_mem_eq(found.data, expected.data, found.size);
}

static const uint64_t field_sets[] = {
	FULL_SAMPLE_FIELDS,
	FULL_SAMPLE_FIELDS ^ PERF_SAMPLE_WEIGHT_TYPE,
};

TEST_LOOP(container, a_sample_with_every_field_passes_unchanged, 2 * COUNT_OF(field_sets))
{
	static const char shown[] = "-F tid,time,addr,period,ip,sym,brstack,uregs,iregs,weight,"
				    "phys_addr,data_page_size,code_page_size";
	uint64_t fields = field_sets[iteration / 2];
	struct capture *capture = capture_create("perf.data", CAPTURE_FILE);
	struct rig_event event = full_sample_event(fields);
	struct rig_span sample = full_sample_record(fields);

	capture_add_event(capture, &event);
	capture_machine(capture, 1);
	capture_bytes(capture, sample.data, sample.size);
	capture_finish(capture);
	must(convert_by(iteration % 2 ? TO_PIPE : 0, "perf.data", ""));
	assert_has_full_sample(fields);
	assert_contains(script_of("out.data", shown), "feed0 4K 64K");
	ck_assert_str_eq(script_of("out.data", shown), script_of("perf.data", shown));
}

TEST(container, a_sample_with_every_field_passes_beside_trace)
{
	uint64_t fields = FULL_SAMPLE_FIELDS & ~PERF_SAMPLE_AUX;
	struct scene *scene = scene_new((struct scene_options){ .per_cpu = true });
	struct rig_event event = full_sample_event(fields);
	struct rig_span sample = full_sample_record(fields);

	capture_add_event(scene->capture, &event);
	loop_start(scene);
	capture_bytes(scene->capture, sample.data, sample.size);
	loop_run(scene, 1);
	scene_finish(scene);
	ck_assert_str_eq(injected("--itrace=i1i", "event ip"),
			 "full 1004\ninstructions 1000\ninstructions 1004\n");
	assert_has_full_sample(fields);
}

TEST_LOOP(container, big_endian_input_gives_big_endian_output, 6)
{
	static const char shown[] = "-F comm,tid,cpu,time,event,ip,sym --ns";
	const char *options = iteration / 2 == 2 ? "--itrace=i3i -z" : "--itrace=i3i";
	struct scene *scene =
		scene_new((struct scene_options){ .path = "little.data", .per_cpu = true });
	unsigned clock = clock_event_add(scene->capture);

	loop_start(scene);
	clock_sample(scene->capture, clock, 500, 0x1008);
	loop_run(scene, 3);
	scene->now.time++;
	capture_exit(scene->capture, scene->now);
	scene_finish(scene);
	make_big_endian("little.data", "perf.data", iteration % 2 ? 4 : 8);

	must(convert_by(iteration / 2 == 1 ? TO_PIPE : 0, "perf.data", options));
	ck_assert_mem_eq(rig_read_file("out.data").data, "2ELIFREP", 8);
	ck_assert_str_eq(script_of("out.data", shown),
			 "app 100 [000] 0.000000500: cpu-clock: 1008 main\n"
			 "app 100 [000] 0.000001001: instructions:u: 1000 main\n"
			 "app 100 [000] 0.000001001: instructions:u: 1004 main\n");
}

TEST(container, big_endian_branch_stacks_are_read_by_perf)
{
	loop_record((struct scene_options){ .path = "little.data", .per_cpu = true }, 1, 2);
	make_big_endian("little.data", "perf.data", 8);
	must(convert_by(0, "perf.data", "--itrace=i4il"));

	const char *script = script_of("out.data", "-F brstack");

	assert_contains(script, "0x1004/0x1000/");
	assert_contains(script, "/COND");
}

/* A cut recording has lost its features, and perf needs the one that announces compression. */
TEST(container, perf_finds_the_features_of_big_endian_output_whose_input_had_none)
{
	loop_record((struct scene_options){ .path = "little.data", .per_cpu = true }, 1, 2);
	make_big_endian("little.data", "perf.data", 8);

	struct readback *little = readback_open("little.data");

	must(run_shell("truncate -s %td perf.data",
		       little->data.data + little->data.size - little->file.data));
	readback_close(little);
	must(convert_by(0, "perf.data", "--itrace=i1i -z"));
	ck_assert_str_eq(script_of("out.data", "-F ip"), loop_addresses(2));
}

static const uint32_t newer_types[] = { 84, 85, 32769 };

static void record_with_newer_types(void)
{
	struct capture *capture = traceless_capture("perf.data", CAPTURE_FILE);

	for (size_t i = 0; i < COUNT_OF(newer_types); i++)
		capture_record(capture, newer_types[i], 0, "unknown", 8);
	clock_sample(capture, 0, 10, 0x1004);
	capture_finish(capture);
}

TEST(container, records_that_would_stop_perf_are_dropped_and_counted)
{
	record_with_newer_types();
	must(convert_by(0, "perf.data", "--summary summary.json"));
	ck_assert_str_eq(summary_says(".dropped_records"), "3");
	ck_assert_str_eq(script_of("out.data", "-F ip,sym"), "1004 main\n");
	for (size_t i = 0; i < COUNT_OF(newer_types); i++)
		ck_assert_uint_eq(count_records("out.data", newer_types[i]), 0);
}

TEST(container, keep_unknown_keeps_them)
{
	record_with_newer_types();
	must(convert_by(0, "perf.data", "--keep-unknown --summary summary.json"));
	ck_assert_str_eq(summary_says(".dropped_records"), "0");
	for (size_t i = 0; i < COUNT_OF(newer_types); i++)
		ck_assert_uint_eq(count_records("out.data", newer_types[i]), 1);
}

TEST_LOOP(container, an_unknown_feature_is_kept_where_perf_bears_it, 3)
{
	enum {
		FEATURE = 200
	};
	struct scene *scene = scene_new((struct scene_options){ 0 });

	capture_feature(scene->capture, FEATURE, "unheard of yet.", 16);
	loop_start(scene);
	loop_run(scene, 1);
	scene_finish(scene);
	must(convert_by(iteration ? TO_PIPE : 0, "perf.data",
			iteration == 2 ? "--keep-unknown" : ""));

	struct readback *output = readback_open("out.data");

	if (iteration == 1)
		ck_assert_ptr_null(output->features[FEATURE].data);
	else
		ck_assert_pstr_eq((const char *)output->features[FEATURE].data, "unheard of yet.");
	if (iteration != 2)
		ck_assert_str_eq(script_of("out.data", "-F ip"), loop_addresses(1));
	readback_close(output);
}

static const struct {
	uint32_t type;
	const char *name;
} foreign_traces[] = { { 1, "Intel PT" }, { 2, "Intel BTS" }, { 99, "99" } };

TEST_LOOP(container, trace_of_another_kind_is_refused_by_name, COUNT_OF(foreign_traces))
{
	struct capture *capture = traceless_capture("perf.data", CAPTURE_FILE);
	const uint64_t words[16] = { 0 };

	capture_auxtrace_info(capture, foreign_traces[iteration].type, words, COUNT_OF(words));
	capture_auxtrace(capture, (struct rig_auxtrace){ .tid = LOOP_PID, .cpu = -1 }, words,
			 sizeof(words));
	capture_finish(capture);
	assert_contains(refusal_of(""), foreign_traces[iteration].name);
}
