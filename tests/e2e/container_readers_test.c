/* What programs other than perf need of the output. */
#include "tests/rig/check/expect.h"
#include "tests/rig/route.h"
#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"
#include "tests/rig/write/spe_scene.h"

#include <sys/mman.h>

enum {
	FEATURE_GROUP_DESC = 17
};

/* samply takes the first event for the profile. */
TEST_LOOP(first_event, is_the_one_with_the_etm_samples, 2)
{
	struct scene *scene = scene_with_app(TIMED, LOOP);

	trace_between(scene, 0x1000, "N", 1000, 1100);
	scene_finish(scene);
	must(convert_by(iteration ? TO_PIPE : 0, "perf.data", "--itrace=bi1i"));
	ck_assert_str_eq(render_events("out.data"), "instructions:u dummy dummy:u branches:u");
}

TEST(first_event, is_the_spe_group_with_the_most_records)
{
	struct scene *scene = spe_app();

	spe_sample(scene, (struct spe_op){ .pc = 0x10, .operation = SPE_LOAD });
	spe_finish(scene);
	must(convert_by(0, "perf.data", "--itrace=aMi"));
	ck_assert_str_eq(render_events("out.data"),
			 "instructions dummy dummy:u remote-access memory");
	must(convert_by(0, "perf.data", "--itrace=aM"));
	ck_assert_str_eq(render_events("out.data"), "memory dummy dummy:u remote-access");
}

TEST(first_event, leaves_the_recordings_groups_as_they_were)
{
	struct scene *scene = scene_new(TIMED);
	struct blob groups = { 0 };

	add_sampling_event(scene, 0);
	blob_u32(&groups, 1);
	blob_u32(&groups, 64);
	blob_string(&groups, "{anon_group}", 64);
	blob_u32(&groups, SCENE_DUMMY_EVENT);
	blob_u32(&groups, 2);
	capture_feature(scene->capture, FEATURE_GROUP_DESC, groups.data, groups.size);
	blob_free(&groups);
	start_app(scene, LOOP);
	trace_between(scene, 0x1000, "N", 1000, 1100);
	scene_finish(scene);
	must(convert_by(0, "perf.data", "--itrace=i1i"));
	assert_contains(must(run_perf("evlist -g -i out.data")).out, "{dummy:u,cpu-cycles}");
}

/* ID 0 means the first event. Ours has a CPU, which this record's trailer lacks. */
TEST(first_event, does_not_change_how_perf_reads_the_records_it_made_up)
{
	struct scene *scene = scene_new(TIMED);
	const uint64_t thread = (uint64_t)APP_PID << 32 | APP_PID;
	const uint64_t name_and_trailer[] = { thread, 0x64656d616e /* "named" */, thread, 500, 0 };

	for (unsigned event = 0; event <= SCENE_DUMMY_EVENT; event++)
		capture_event(scene->capture, event)->attr.sample_type &= ~PERF_SAMPLE_CPU;
	start_app(scene, LOOP);
	capture_record(scene->capture, PERF_RECORD_COMM, 0, name_and_trailer,
		       sizeof(name_and_trailer));
	trace_between(scene, 0x1000, "N", 1000, 1100);
	scene_finish(scene);
	must(convert_by(0, "perf.data", "--itrace=i1i"));
	ck_assert_str_eq(script_of("out.data", "-F comm,ip"), "named 1000\nnamed 1004\n");
}

static void map_data(struct scene *scene)
{
	capture_mmap2(scene->capture, scene->now,
		      (struct rig_mapping){ .start = 0x7000,
					    .size = 0x1000,
					    .path = "/data",
					    .protection = PROT_READ });
}

/* llvm-profgen stops at them. */
TEST(data_mappings, are_stripped_where_no_sample_has_a_data_address)
{
	struct scene *scene = scene_with_app(TIMELESS, LOOP);

	map_data(scene);
	trace_at(scene, 0x1000, "N");
	scene_finish(scene);
	must(convert_by(0, "perf.data", "--itrace=i1i"));
	ck_assert_uint_eq(count_records("out.data", PERF_RECORD_MMAP2), 2);
	must(convert_by(0, "perf.data", "--itrace=i1i --strip"));
	ck_assert_uint_eq(count_records("out.data", PERF_RECORD_MMAP2), 1);
	ck_assert_str_eq(perf_script_of_output("-F ip,dso"), "1000 (app), 1004 (app)");
}

TEST(deferred_chains, go_with_the_samples_that_are_stripped)
{
	enum {
		RECORD_CALLCHAIN_DEFERRED = 22,
		AT_DEFER_FLAGS = 44,
		DEFER_FLAGS = 0xc0
	};
	const uint64_t cookie_and_chain[] = { 77, 2, PERF_CONTEXT_USER, 0x1004 };
	struct scene *scene = scene_new(TIMED);
	unsigned event = add_sampling_event(scene, 0);

	capture_event(scene->capture, event)->attr_bytes[AT_DEFER_FLAGS] |= DEFER_FLAGS;
	start_app(scene, LOOP);
	capture_stamped(scene->capture, scene->now, RECORD_CALLCHAIN_DEFERRED,
			PERF_RECORD_MISC_USER, cookie_and_chain, sizeof(cookie_and_chain));
	trace_between(scene, 0x1000, "N", 1000, 1100);
	scene_finish(scene);
	must(convert_by(0, "perf.data", "--itrace=i1i"));
	ck_assert_uint_eq(count_records("out.data", RECORD_CALLCHAIN_DEFERRED), 1);
	must(convert_by(0, "perf.data", "--itrace=i1i --strip"));
	ck_assert_uint_eq(count_records("out.data", RECORD_CALLCHAIN_DEFERRED), 0);
	ck_assert_str_eq(perf_script_of_output("-F event,ip"),
			 "instructions:u: 1000, instructions:u: 1004");
	ck_assert_str_eq(must(run_perf("evlist -i out.data")).err, "");
}

TEST(data_mappings, stay_for_spe)
{
	struct scene *scene = spe_app();

	map_data(scene);
	spe_sample(scene, (struct spe_op){ .pc = 0x10, .operation = SPE_LOAD, .address = 0x7000 });
	spe_finish(scene);
	must(convert_by(0, "perf.data", "--itrace=M --strip"));
	ck_assert_uint_eq(count_records("out.data", PERF_RECORD_MMAP2), 1);
}
