/* --format=records. */
#include "tests/rig/check/expect.h"
#include "tests/rig/emulate/encode_spe.h"
#include "tests/rig/route.h"
#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"

static const char *cells(const char *fields)
{
	return one_line(
		must(run_traceinject("-i perf.data --format=records | tail -n +2 | cut -d, -f%s",
				     fields))
			.out);
}

TEST(record_table, a_row_has_the_fields_of_its_record)
{
	struct scene *scene = spe_app();
	const char *app;

	scene_map(scene, "app", APP(ASM_LDR, ASM_B(-4)));
	app = rig_absolute("app");
	spe_sample(scene, (struct spe_op){ .pc = 0x1000,
					   .operation = SPE_LOAD,
					   .events = 1ULL << 63 | SPE_L1_MISS,
					   .latency = 300,
					   .issue_latency = 7,
					   .translation_latency = 40,
					   .address = 0x7f0040,
					   .physical = 0x80040,
					   .source = SPE_SOURCE(0xe) });
	spe_sample(scene,
		   (struct spe_op){ .pc = 0x1004, .operation = SPE_BRANCH, .target = 0x1000 });
	spe_sample(scene, (struct spe_op){ .pc = 0x9000 });
	spe_finish(scene);
	ck_assert_str_eq(
		must(run_traceinject("-i perf.data --format=records")).out,
		rig_format(
			"time,cpu,pid,tid,mode,pc,file,address,function,operation,events,total_latency,issue_latency,"
			"translation_latency,data_address,physical_address,data_source,branch_target\n"
			"1000,0,100,100,user,0x1000,%s,0x1000,main,load,0x800000000000000a,300,7,40,0x7f0040,0x80040,RAM,\n"
			"2000,0,100,100,user,0x1004,%s,0x1004,main,branch,0x2,0,,,,,,0x1000\n"
			"3000,0,100,100,user,0x9000,[unmapped],0x9000,[unmapped],other,0x2,0,,,,,,\n",
			app, app));
}

TEST(record_table, an_operation_has_a_word_for_each_of_its_properties)
{
	static const unsigned operations[] = { 0x001, 0x002, 0x006, 0x03e, 0x08a, 0x104, 0x111,
					       0x114, 0x120, 0x125, 0x130, 0x141, 0x106, 0x11b,
					       0x112, 0x1ac, 0x201, 0x20a, 0x216 };
	struct scene *scene = spe_app();

	for (size_t i = 0; i < COUNT_OF(operations); i++)
		spe_sample(scene, (struct spe_op){ .pc = 0x1000, .operation = operations[i] });
	spe_finish(scene);
	ck_assert_str_eq(
		cells("10"),
		"other conditional, other float, simd float, simd sve predicated float 256-bit, simd sme float, "
		"load simd, store unspecified, load tag, load memcpy, store memset, load sysreg, store gcs, "
		"load atomic, store exclusive acquire-release, load acquire-release, "
		"load sve predicated gather-scatter 128-bit, branch conditional, branch indirect call, "
		"branch indirect return gcs");
}

TEST(record_table, a_data_source_is_named_by_its_packet_or_else_by_the_events)
{
	static const unsigned sources[] = { 0x0, 0x8, 0x9, 0xa, 0xb, 0xd, 0xe };
	static const unsigned events[] = { SPE_L1_ACCESS, SPE_L1_ACCESS | SPE_L1_MISS,
					   SPE_LLC_ACCESS | SPE_LLC_MISS, 0 };
	struct scene *scene = spe_app();

	for (size_t i = 0; i < COUNT_OF(sources); i++)
		spe_sample(scene, (struct spe_op){ .pc = 0x1000,
						   .operation = SPE_LOAD,
						   .source = SPE_SOURCE(sources[i]) });
	for (size_t i = 0; i < COUNT_OF(events); i++)
		spe_sample(scene, (struct spe_op){ .pc = 0x1000,
						   .operation = SPE_LOAD,
						   .events = events[i] });
	spe_finish(scene);
	ck_assert_str_eq(
		cells("10,17"),
		"load,L1, load,L2, load,peer core, load,cluster, load,L3, load,remote, load,RAM, "
		"load,L1, load,L1 miss, load,L3 miss, load,");
}

TEST(record_table, the_rows_are_perfs_samples)
{
	run_to_spe(run_program("calls", NULL),
		   (struct run_spe_options){ .spe.scene = SPE_PER_CPU(2), .interval = 16 });
	expect_lines(
		sort_lines(
			must(run_traceinject(
				     "-i perf.data --format=records --itrace=M | awk -F, 'NR > 1 "
				     "{ print $4, $2, $1, substr($15, 3), $12, substr($6, 3) }'"))
				.out),
		sort_lines(
			must(run_perf(
				     "script -i perf.data --itrace=M --ns -F tid,cpu,time,addr,weight,ip | tr -d '[].:' | "
				     "awk '{ print $1, $2 + 0, $3, $4, $5, $6 }'"))
				.out));
}

TEST(record_table, a_recording_without_spe_is_refused)
{
	struct scene *scene = scene_with_app(TIMELESS, LOOP);
	struct outcome outcome;

	trace_at(scene, 0x1000, "N");
	scene_finish(scene);
	outcome = run_traceinject("-i perf.data --format=records");
	ck_assert_int_eq(outcome.status, 1);
	assert_contains(outcome.err, "--format=records needs SPE");
	ck_assert_str_eq(outcome.out, "");
}

TEST(record_table, a_folder_gets_a_table_for_each_recording_and_may_be_renewed)
{
	for (int i = 1; i <= 2; i++) {
		struct scene *scene = spe_app();

		spe_sample(scene, (struct spe_op){ .pc = 0x1000 * i });
		spe_finish(scene);
		must(run_shell("mkdir -p in && cp perf.data in/a.data && cp perf.data in/%d.data",
			       i));
		must(run_traceinject("--format=records -o out in"));
	}
	ck_assert_str_eq(one_line(must(run_shell("tail -qn1 out/* | cut -d, -f6")).out),
			 "0x1000, 0x2000, 0x2000");
}

TEST_WITH(record_table, memory_is_flat_here_and_in_the_table_of_instructions, .iterations = 2,
	  .lacks = lacks_unsanitized_product)
{
	long peaks[2];

	for (int i = 0; i < 2; i++) {
		run_to_spe(run_program("loops", NULL),
			   (struct run_spe_options){ .spe.scene = SPE_PER_CPU(2),
						     .interval = 4,
						     .records = i ? 500000 : 50000 });
		peaks[i] = must(run_traceinject("-i perf.data --threads 1 --format=%s >/dev/null",
						iteration ? "instructions" : "records"))
				   .peak_kib;
	}
	ck_assert_int_lt(peaks[1], peaks[0] + 4096);
}
