/* Which events an SPE record becomes, and what their samples carry. */
#include "tests/rig/check/expect.h"
#include "tests/rig/test.h"
#include "tests/rig/write/spe_scene.h"

enum {
	ALL_ACCESSES = SPE_L1_ACCESS | SPE_TLB_ACCESS | SPE_LLC_ACCESS,
	ALL_MISSES = SPE_L1_MISS | SPE_TLB_MISS | SPE_LLC_MISS,
};

static void record(const struct spe_op *ops, size_t count)
{
	struct scene *scene = spe_app();

	for (size_t i = 0; i < count; i++)
		spe_sample(scene, ops[i]);
	spe_finish(scene);
}

static void record_one_of_each(void)
{
	static const struct spe_op ops[] = {
		{ 0x10, .operation = SPE_LOAD, .events = ALL_ACCESSES, .address = 0x100 },
		{ 0x20, .operation = SPE_STORE, .events = ALL_ACCESSES | ALL_MISSES | SPE_REMOTE,
		  .address = 0x200 },
		{ 0x30, .operation = SPE_BRANCH, .target = 0x300 },
		{ 0x40, .operation = SPE_BRANCH, .events = SPE_MISPREDICTED, .target = 0x400 },
		{ 0x50, .operation = SPE_OTHER },
	};

	record(ops, COUNT_OF(ops));
}

#define BRANCHES "branch 30 300\nbranch 40 400\nbranch-miss 40 400\n"
#define INSTRUCTIONS                                                                           \
	"instructions 10 100\ninstructions 20 200\ninstructions 30 300\ninstructions 40 400\n" \
	"instructions 50 0\n"
#define L1D "l1d-access 10 100\nl1d-access 20 200\nl1d-miss 20 200\n"
#define LLC "llc-access 10 100\nllc-access 20 200\nllc-miss 20 200\n"
#define MEMORY "memory 10 100\nmemory 20 200\n"
#define REMOTE "remote-access 20 200\n"
#define TLB "tlb-access 10 100\ntlb-access 20 200\ntlb-miss 20 200\n"
#define EVERY_GROUP BRANCHES INSTRUCTIONS L1D LLC MEMORY REMOTE TLB

static const struct {
	const char *options;
	const char *samples;
} groups[] = {
	{ "--itrace=f", L1D },
	{ "--itrace=m", LLC },
	{ "--itrace=t", TLB },
	{ "--itrace=b", BRANCHES },
	{ "--itrace=a", REMOTE },
	{ "--itrace=M", MEMORY },
	{ "--itrace=i", INSTRUCTIONS },
	{ "--itrace=i1i", INSTRUCTIONS },
	{ "--itrace=i100us", INSTRUCTIONS },
	{ "--itrace=Ma", MEMORY REMOTE },
	{ "--itrace=fmtbaMi", EVERY_GROUP },
	{ "--itrace=l", EVERY_GROUP },
	{ "--itrace", EVERY_GROUP },
	{ "", EVERY_GROUP },
};

TEST_LOOP(spe_groups, each_letter_gives_its_events_with_period_1, COUNT_OF(groups))
{
	record_one_of_each();
	ck_assert_str_eq(sort_lines(injected(groups[iteration].options, "event ip addr")),
			 groups[iteration].samples);
	ck_assert_str_eq(must(run_perf("script -i out.data -F period | tr -d ' ' | uniq")).out,
			 "1\n");
}

TEST(spe_groups, a_load_has_its_addresses_latency_and_source_in_every_group)
{
	static const char *const events[] = { "l1d-miss",      "l1d-access", "llc-miss",
					      "llc-access",    "tlb-miss",   "tlb-access",
					      "remote-access", "memory",     "instructions" };
	const struct spe_op load = { .pc = 0x1000,
				     .operation = SPE_LOAD,
				     .events = ALL_ACCESSES | ALL_MISSES | SPE_REMOTE,
				     .latency = 4095,
				     .address = 0x7f00,
				     .physical = 0x80007f00,
				     .source = SPE_SOURCE(0xd) };

	record(&load, 1);
	ck_assert_uint_eq(count_lines(injected("", "ip")), COUNT_OF(events));
	for (size_t i = 0; i < COUNT_OF(events); i++)
		ck_assert_str_eq(render_event_samples("out.data", events[i],
						      "ip period addr phys_addr weight data_src"),
				 "1000 1 7f00 80007f00 4095 be90080022\n");
}

TEST_LOOP(spe_groups, physical_addresses_are_there_only_if_recorded, 2)
{
	struct scene *scene = spe_scene_new((struct spe_options){
		.scene = SPE_PER_CPU(1), .no_physical_addresses = iteration });

	spe_sample(scene, (struct spe_op){ .pc = 0x1000, .operation = SPE_LOAD, .address = 0x80 });
	spe_finish(scene);
	ck_assert_str_eq(injected("--itrace=M", "addr"), "80\n");

	struct readback *file = readback_open("out.data");
	uint64_t fields = readback_event(file, "memory")->attr.sample_type;

	ck_assert_int_eq(!(fields & PERF_SAMPLE_PHYS_ADDR), iteration);
	ck_assert_uint_eq(fields & PERF_SAMPLE_WEIGHT_TYPE, PERF_SAMPLE_WEIGHT);
	readback_close(file);
}

/* The low bits of a data source are its operation: 1 not stated, 2 load, 4 store. */
static const struct {
	unsigned operation;
	unsigned source_operation; /* 0 if it is no memory sample */
} operations[] = {
	{ SPE_OTHER, 0 },	  { SPE_OTHER | 0x01, 0 }, /* conditional */
	{ SPE_OTHER | 0x02, 0 },			   /* floating point */
	{ SPE_OTHER | 0x04, 1 },			   /* Advanced SIMD */
	{ SPE_OTHER | 0x1e, 1 },			   /* SVE */
	{ SPE_OTHER | 0x8a, 1 },			   /* SME */
	{ SPE_LOAD | 0x04, 2 },				   /* SIMD registers */
	{ SPE_STORE | 0x10, 4 },			   /* unspecified */
	{ SPE_LOAD | 0x14, 2 },				   /* allocation tag */
	{ SPE_LOAD | 0x20, 2 },				   /* memory copy */
	{ SPE_STORE | 0x24, 4 },			   /* memory set */
	{ SPE_STORE | 0x30, 4 },			   /* system register */
	{ SPE_LOAD | 0x1e, 2 },				   /* atomic, exclusive, acquire */
	{ SPE_LOAD | 0x9c, 2 },				   /* SVE gather */
	{ SPE_STORE | 0x44, 4 },			   /* guarded control stack */
	{ SPE_BRANCH | 0x04, 0 },
};

TEST_LOOP(spe_groups, memory_is_loads_stores_and_simd, COUNT_OF(operations))
{
	const struct spe_op op = { .pc = 0x1000, .operation = operations[iteration].operation };
	unsigned expected = operations[iteration].source_operation;
	struct rig_sample sample;

	record(&op, 1);
	ck_assert_str_eq(injected("--itrace=Mi", "event"),
			 expected ? "memory\ninstructions\n" : "instructions\n");

	struct readback *file = readback_open("out.data");

	while (readback_next_sample(file, &sample))
		ck_assert_uint_eq(expected ? sample.data_src & 0x1f : sample.data_src, expected);
	readback_close(file);
}

TEST(spe_groups, a_period_keeps_every_nth_record_of_each_cpu_in_all_groups)
{
	struct scene *scene = spe_scene_new((struct spe_options){ .scene = SPE_PER_CPU(2) });

	for (unsigned number = 1; number <= 14; number++) {
		scene->now.cpu = number % 2;
		spe_sample(scene, (struct spe_op){ .pc = number << 4, .operation = SPE_LOAD });
		/* The count must run on from one AUX record to the next. */
		if (number % 4 < 2)
			spe_aux(scene, 0);
	}
	spe_finish(scene);
	ck_assert_str_eq(sort_lines(injected("--itrace=i3iM", "event cpu ip period")),
			 "instructions 0 60 3\ninstructions 0 c0 3\n"
			 "instructions 1 50 3\ninstructions 1 b0 3\n"
			 "memory 0 60 3\nmemory 0 c0 3\nmemory 1 50 3\nmemory 1 b0 3\n");
}

TEST(spe_groups, the_first_samples_can_be_skipped)
{
	record_one_of_each();
	ck_assert_str_eq(injected("--itrace=is3", "ip"), "40\n50\n");
}

TEST(spe_groups, the_summary_counts_records_and_samples)
{
	record_one_of_each();
	ck_assert_str_eq(summary_after("", "[.spe_records, .instructions, .samples.total, .time]"),
			 "[5,0,20,\"trace\"]");
	ck_assert_str_eq(summary_says(".samples.by_event | [.memory, .branch, .[\"branch-miss\"]]"),
			 "[2,2,1]");
}

TEST(spe_groups, the_output_has_no_trace_left)
{
	record_one_of_each();
	ck_assert_str_eq(injected("--itrace=a", "ip"), "20\n");
	ck_assert_ptr_null(strstr(render_records("out.data"), "AUX"));

	struct readback *file = readback_open("out.data");

	ck_assert_ptr_null(file->features[RIG_FEATURE_AUXTRACE].data);
	for (size_t i = 0; i < file->event_count; i++)
		ck_assert_uint_ne(file->events[i].attr.type, SPE_PMU_TYPE);
	readback_close(file);
}

TEST(spe_groups, perf_script_prints_ip_and_addr)
{
	record_one_of_each();
	must(run_traceinject("-i perf.data -o out.data --itrace=M"));
	ck_assert_str_eq(squeeze(must(run_perf("script -i out.data -F ip,addr")).out),
			 "100 10\n200 20\n");
}

TEST(spe_groups, the_issue_latency_is_the_second_weight_on_request)
{
	struct scene *scene = spe_app();

	spe_sample(scene, (struct spe_op){ .pc = 0x1000,
					   .operation = SPE_LOAD,
					   .latency = 30,
					   .issue_latency = 7 });
	spe_finish(scene);
	ck_assert_str_eq(injected("--itrace=M", "weight"), "30\n");
	ck_assert_str_eq(injected("--itrace=M --issue-latency", "weight"),
			 rig_format("%llu\n", 7ULL << 32 | 30));

	struct readback *file = readback_open("out.data");

	ck_assert_uint_eq(readback_event(file, "memory")->attr.sample_type &
				  PERF_SAMPLE_WEIGHT_TYPE,
			  PERF_SAMPLE_WEIGHT_STRUCT);
	readback_close(file);
#ifdef __x86_64__
	ck_assert_str_eq(squeeze(must(run_perf("script -i out.data -F weight,ins_lat")).out),
			 "30 7\n");
#endif
}
