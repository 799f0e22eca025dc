/* --format=instructions, against the emulator, the rig's records and perf. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/rig/check/expect.h"
#include "tests/rig/check/profile.h"
#include "tests/rig/emulate/encode_etm.h"
#include "tests/rig/emulate/encode_spe.h"
#include "tests/rig/emulate/linked.h"
#include "tests/rig/random.h"
#include "tests/rig/test.h"
#include "tests/rig/write/brbe_scene.h"
#include "tests/rig/write/etm_script.h"
#include "tests/rig/write/snapshot.h"

#define HEADER                                                                                              \
	"file,address,function,inlined,source,count,taken,mispredicts,latency_sum,latency_p50,latency_p99," \
	"l1d_misses,llc_misses,tlb_misses,remote_accesses,peer_snoops\n"

/* Those columns of the rows, which are left in table.csv. */
static const char *columns(const char *options, const char *fields)
{
	must(run_traceinject("--format=instructions -o table.csv --summary summary.json %s",
			     options));
	return must(run_shell("tail -n +2 table.csv | cut -d, -f%s", fields)).out;
}

static void expect_true_counts(const struct run *run)
{
	for (size_t i = 0; i < run->mapping_count; i++)
		expect_lines(sort_lines(columns(rig_format("-i perf.data --binary '%s'",
							   run->mappings[i].path),
						"2,6,7")),
			     sort_lines(run_instruction_profile(run, i)));
}

static const struct {
	const char *program;
	struct run_etm_options options;
} encodings[] = {
	{ "branchy",
	  { .scene = { .unit = UNIT_ETE, .raw = true, .virtual_time = true },
	    .timestamp_atoms = 2 } },
	{ "calls", { .scene = { .return_stack = true }, .aux_size = 500 } },
	{ "dynamic", { .scene = { .virtual_time = true, .cycle_threshold = 16 } } },
	{ "threads",
	  { .scene = { .cpus = 3, .per_cpu = true, .virtual_time = true }, .turn_steps = 500 } },
};

TEST_LOOP(instruction_table, counts_of_etm_are_those_of_the_emulator, COUNT_OF(encodings))
{
	const struct run *run = run_program(encodings[iteration].program, NULL);

	run_to_etm(run, encodings[iteration].options);
	expect_true_counts(run);
}

TEST(instruction_table, a_pie_and_its_library_are_summed_over_processes_and_recordings)
{
	const struct run *run = linked_run(CROSS_GCC, 1);

	run_to_etm(run, (struct run_etm_options){ 0 });
	expect_true_counts(run);
	must(run_shell("mv perf.data one.data"));
	run_to_etm(run, (struct run_etm_options){
				.scene = { .cpus = 2, .per_cpu = true, .virtual_time = true },
				.processes = 2 });
	assert_contains(columns("one.data perf.data", "3,6,7"), "\nrare,2040,2040\n");
	must(run_shell("tail -n +2 table.csv | cut -d, -f6 | sort -cnr && mv table.csv first.csv"));
	columns("perf.data one.data", "1");
	must(run_shell("cmp first.csv table.csv"));
}

TEST(instruction_table, etm_leaves_the_columns_of_spe_empty)
{
	struct scene *scene = scene_with_app(TIMELESS, APP(ASM_NOP, ASM_B_NE(-4), ASM_B_NE(-8)));
	const char *app = rig_absolute("app");

	trace_at(scene, 0x1000, "EENN");
	scene_finish(scene);
	ck_assert_str_eq(must(run_traceinject("-i perf.data --format=instructions")).out,
			 rig_format(HEADER
				    "%s,0x1000,main,,,3,,,,,,,,,,\n%s,0x1004,main,,,3,2,,,,,,,,,\n"
				    "%s,0x1008,main,,,1,0,,,,,,,,,\n",
				    app, app, app));
}

/* Its addresses are offsets in several dumps, so only their counts can be compared. */
TEST_WITH(instruction_table, thumb_code_has_a_row_for_each_instruction_that_samples_show,
	  .iterations = 2, .needs_corpus = true)
{
	snapshot_to_perf_data(
		corpus_path(iteration ? "snapshots/TC2" : "snapshots/tc2-ptm-rstk-t32"));
	rig_write_text("samples", decoded("--itrace=i1i --no-code-check", "ip"));
	expect_lines(
		columns("-i perf.data --no-code-check", "6"),
		must(run_shell(
			     "tr -s ', ' '\\n' <samples | sort | uniq -c | awk '{ print $1 }' | sort -nr"))
			.out);
}

TEST(instruction_table, brbe_counts_its_runs_and_mispredictions)
{
	struct scene *scene = brbe_app((struct brbe_options){ 0 });
	const struct rig_branch back = brbe_entry(0x1004, 0x1000, BRBE_TYPE(COND));
	struct rig_branch missed = back;

	missed.flags ^= RIG_BRANCH_FLAG(MISPREDICTED, 1) | RIG_BRANCH_FLAG(PREDICTED, 1);
	scene_map(scene, "app", LOOP);
	BRBE_SAMPLE(scene, 0x1000, back, missed, back);
	scene_finish(scene);
	ck_assert_str_eq(one_line(columns("-i perf.data", "2,6-9")), "0x1004,3,3,1,, 0x1000,2,,,");
}

enum {
	SAMPLED_INSTRUCTIONS = 40,
	SUMS = 9
};

/* What the rig has written of one instruction. */
struct sampled {
	uint64_t sums[SUMS]; /* in the order of the columns, without the percentiles */
	uint16_t *latencies;
	size_t count;
};

/* Every fourth instruction is a branch, and the first has more records than 16 bits can count. */
static struct spe_op random_op(uint64_t *state, struct sampled *list)
{
	uint32_t index = random_below(state, 4) ? 0 : random_below(state, SAMPLED_INSTRUCTIONS);
	struct spe_op op = { .pc = 0x1000 + 4 * index,
			     .latency = (uint16_t)(random_below(state, 1 << 16) >> index % 16) };
	struct sampled *sampled = &list[index];
	uint32_t bits = random_below(state, 1 << 16);

	if (index % 4 == 1) {
		op.operation = SPE_BRANCH | SPE_CONDITIONAL;
		op.events = bits & (SPE_NOT_TAKEN | SPE_MISPREDICTED);
	} else {
		op.operation = SPE_LOAD;
		op.events = SPE_L1_MISS | (bits & (SPE_LLC_MISS | SPE_TLB_MISS | SPE_REMOTE));
		op.source = SPE_SOURCE(bits & 1 ? 0x9 : 0xe);
	}

	const uint64_t values[SUMS] = { 1,
					index % 4 == 1 && !(op.events & SPE_NOT_TAKEN),
					!!(op.events & SPE_MISPREDICTED),
					op.latency,
					!!(op.events & SPE_L1_MISS),
					!!(op.events & SPE_LLC_MISS),
					!!(op.events & SPE_TLB_MISS),
					!!(op.events & SPE_REMOTE),
					op.source == SPE_SOURCE(0x9) };

	for (size_t i = 0; i < SUMS; i++)
		sampled->sums[i] += values[i];
	*RIG_APPEND(sampled->latencies, sampled->count) = op.latency;
	return op;
}

static int by_latency(const void *left, const void *right)
{
	return *(const uint16_t *)left - *(const uint16_t *)right;
}

static void expect_percentile(const struct sampled *sampled, unsigned percent, uint64_t given)
{
	uint64_t truth = sampled->latencies[(sampled->count * percent + 99) / 100 - 1];

	ck_assert_msg(10 * given >= 9 * truth && 10 * given <= 11 * truth,
		      "p%u is %" PRIu64 ", not %" PRIu64, percent, truth, given);
}

/* Returns the next row. */
static const char *expect_row(const char *row, struct sampled *list)
{
	char *at;
	struct sampled *sampled = &list[(strtoull(row, &at, 16) - 0x1000) / 4];
	uint64_t cells[SUMS + 2];

	for (size_t i = 0; i < COUNT_OF(cells); i++)
		cells[i] = strtoull(at + 1, &at, 10);
	for (size_t i = 0; i < SUMS; i++)
		ck_assert_uint_eq(cells[i < 4 ? i : i + 2], sampled->sums[i]);
	qsort(sampled->latencies, sampled->count, sizeof(*sampled->latencies), by_latency);
	expect_percentile(sampled, 50, cells[4]);
	expect_percentile(sampled, 99, cells[5]);
	free(sampled->latencies);
	return at + 1;
}

TEST(instruction_table, sums_of_spe_are_exact_and_percentiles_within_a_tenth)
{
	struct sampled list[SAMPLED_INSTRUCTIONS] = { 0 };
	struct scene *scene = spe_app();
	uint64_t state = 1;
	const char *rows;

	scene_map(scene, "app", long_loop(SAMPLED_INSTRUCTIONS));
	for (size_t i = 0; i < 200000; i++)
		spe_sample(scene, random_op(&state, list));
	spe_finish(scene);
	rows = columns("-i perf.data --threads 3", "2,6-");
	ck_assert_uint_eq(count_lines(rows), SAMPLED_INSTRUCTIONS);
	while (*rows)
		rows = expect_row(rows, list);
	must(run_shell("tail -n +2 table.csv | cut -d, -f9 | sort -cnr"));
}

TEST(instruction_table, sums_of_spe_are_those_of_perfs_samples)
{
	run_to_spe(run_program("calls", NULL),
		   (struct run_spe_options){ .spe.scene = SPE_PER_CPU(2), .interval = 8 });
	expect_lines(
		sort_lines(
			must(run_shell(
				     "'%s' -i perf.data --format=instructions | "
				     "awk -F, 'NR > 1 { print substr($2, 3), $6, $9, $8 + 0, $12, $13, $14, $15 }'",
				     traceinject_path()))
				.out),
		sort_lines(
			must(run_perf(
				     "script -i perf.data --itrace=i1ifmtba -F event,ip,weight | awk '"
				     "{ n[$3, $1]++ } $1 == \"instructions:\" { sum[$3] += $2 } END { for (a in sum) "
				     "print a, n[a, \"instructions:\"], sum[a], n[a, \"branch-miss:\"] + 0, n[a, \"l1d-miss:\"] + 0, "
				     "n[a, \"llc-miss:\"] + 0, n[a, \"tlb-miss:\"] + 0, n[a, \"remote-access:\"] + 0 }'"))
				.out));
}

TEST(instruction_table, the_function_table_has_its_sums_and_takes_binary)
{
	const char *options = "-i perf.data --binary libeach.so --itrace=Mb";

	run_to_spe(linked_run(CROSS_GCC, 1),
		   (struct run_spe_options){ .spe.scene = SPE_PER_CPU(2) });
	columns(options, "1");
	must(run_traceinject("%s --format=functions -o functions.csv", options));
	assert_contains(
		must(run_shell("cat functions.csv")).out,
		",slowest_time,records,taken,mispredicts,latency_sum,l1d_misses,llc_misses,tlb_misses,remote_accesses,peer_snoops\nfor_each,");
	expect_lines(
		must(run_shell("tail -n +2 functions.csv | cut -d, -f1,4,12- | sort")).out,
		must(run_shell(
			     "awk -F, 'NR > 1 { for (i = 6; i <= 16; i++) sum[$3, i] += $i; names[$3] } END { for (f in names) { "
			     "printf \"%%s,%%d\", f, sum[f, 6]; for (i = 6; i <= 16; i++) if (i < 10 || i > 11) printf \",%%d\", sum[f, i]; "
			     "print \"\" } }' table.csv | sort"))
			.out);
	run_to_etm(linked_run(CROSS_GCC, 1), (struct run_etm_options){ 0 });
	assert_contains(
		must(run_traceinject(
			     "-i perf.data --format=functions --binary libeach.so | cut -d, -f1,3"))
			.out,
		"calls\nfor_each,20\n");
	ck_assert_int_eq(
		run_traceinject(
			"-i perf.data --format=functions --binary libeach.so | grep -q ^main,")
			.status,
		1);
}

static const struct {
	const char *options, *rows;
} choices[] = {
	{ "", "0x1000, 0x1004, 0x1008, 0x100c, 0x1010" },
	{ "--itrace=M", "0x1004, 0x1008" },
	{ "--itrace=t", "0x1008" },
	{ "--itrace=tb", "0x1008, 0x100c, 0x1010" },
	{ "--itrace=c", "0x1010" },
	{ "--itrace=i2i", "0x1004, 0x100c" },
	{ "--time 0.000002,0.000003", "0x1004, 0x1008" },
};

TEST_LOOP(instruction_table, options_choose_among_the_records_of_spe, COUNT_OF(choices))
{
	struct scene *scene = spe_app();

	scene_map(scene, "app", APP(ASM_NOP, ASM_LDR, ASM_LDR, ASM_B(4), ASM_BL(4)));
	spe_sample(scene, (struct spe_op){ .pc = 0x1000 });
	spe_sample(scene, (struct spe_op){ .pc = 0x1004, .operation = SPE_LOAD });
	spe_sample(scene,
		   (struct spe_op){ .pc = 0x1008, .operation = SPE_LOAD, .events = SPE_TLB_MISS });
	spe_sample(scene, (struct spe_op){ .pc = 0x100c, .operation = SPE_BRANCH });
	spe_sample(scene, (struct spe_op){ .pc = 0x1010, .operation = SPE_BRANCH });
	spe_finish(scene);
	ck_assert_str_eq(
		one_line(columns(rig_format("-i perf.data %s", choices[iteration].options), "2")),
		choices[iteration].rows);
	ck_assert_str_eq(summary_says(".notes"), "[]");
	ck_assert_str_eq(
		one_line(must(run_traceinject(
				      "-i perf.data --format=records %s | tail -n +2 | cut -d, -f8",
				      choices[iteration].options))
				 .out),
		choices[iteration].rows);
	columns("-i perf.data --itrace=Ml", "2");
	ck_assert_str_eq(summary_value(".notes[]"),
			 "--itrace=l does not apply to this format and is ignored");
}

TEST(instruction_table, names_and_paths_stay_text)
{
	struct scene *scene = spe_app();

	rig_write_text(
		"app.s",
		".file 1 \"/=src,\\\"\\n.c\"\n.globl _start\n_start: \"=1+1\":\n.type \"=1+1\", %function\n"
		".loc 1 7\nnop\n.size \"=1+1\", 4\n");
	must(run_shell(CROSS_GCC
		       " -nostdlib -static -Wl,-Ttext=0x1000,--build-id=none -o '@a,\033' app.s"));
	capture_mmap2(
		scene->capture, scene->now,
		(struct rig_mapping){
			.start = 0x1000, .size = 0x1000, .offset = 0x1000, .path = "@a,\033" });
	spe_sample(scene, (struct spe_op){ .pc = 0x1000 });
	spe_finish(scene);
	assert_contains(
		must(run_traceinject("-i perf.data --format=instructions --code-dir .")).out,
		"\n\"'@a,\\x1b\",0x1000,'=1+1,,\"/=src,\"\"\\x0a.c:7\",1,");
	assert_contains(must(run_traceinject("-i perf.data --format=records --code-dir .")).out,
			",0x1000,\"'@a,\\x1b\",0x1000,'=1+1,other,");
}

TEST(instruction_table, a_binary_that_did_not_run_is_an_error)
{
	struct scene *scene = scene_with_app(TIMELESS, LOOP);
	struct outcome outcome;

	trace_at(scene, 0x1000, "EN");
	scene_finish(scene);
	write_code("other", LOOP_OF_3);
	outcome = run_traceinject("-i perf.data --format=instructions --binary other -o table.csv");
	ck_assert_int_eq(outcome.status, 1);
	assert_contains(outcome.err, "other is not the build that was recorded, or it did not run");
	must(run_shell("test ! -e table.csv"));
}

TEST(instruction_table, a_missing_binary_is_named_although_spe_needs_no_code)
{
	must(run_shell("cp '%s' app", program_path("matrix")));
	run_to_spe(run_record((const char *[]){ "./app", NULL }, UINT64_MAX),
		   (struct run_spe_options){ .spe.scene = SPE_PER_CPU(1), .interval = 64 });
	must(run_shell("rm app"));
	assert_contains(must(run_traceinject("-i perf.data --format=instructions")).err, "Missing");
}

TEST(instruction_table, two_builds_at_one_path_are_not_added_up)
{
	for (int i = 0; i < 2; i++) {
		struct tiny_elf code =
			identified(i ? BUILD_ID_B : BUILD_ID_A, named(i ? "new" : "old", LOOP));
		struct scene *scene = scene_with_app(TIMELESS, code);

		trace_at(scene, 0x1000, i ? "N" : "EN");
		scene_finish(scene);
		must(run_shell("mkdir -p code && mv app code/%d && mv perf.data %d.data", i, i));
	}
	ck_assert_str_eq(one_line(columns("--code-dir code 0.data 1.data", "2,3,6")),
			 "0x1000,old,2, 0x1004,old,2, 0x1000,new,1, 0x1004,new,1");
}

TEST(instruction_table, the_misses_of_a_walk_down_columns_are_at_its_load)
{
	run_to_spe(run_program("matrix", NULL),
		   (struct run_spe_options){ .spe.scene = SPE_PER_CPU(1),
					     .interval = 64,
					     .accesses =
						     accesses_record(program_path("matrix"), "") });
	columns("-i perf.data", "1");
	ck_assert_str_eq(
		must(run_shell(
			     "awk -F, 'NR == 2 || NR == 3 { print $3, $4, int(16 * $12 / $6 + 0.5) }' table.csv"))
			.out,
		"by_columns cell 16\nby_rows  1\n");
}
