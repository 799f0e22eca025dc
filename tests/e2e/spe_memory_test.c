/* The data source of SPE loads and stores, and what perf mem and perf c2c make of it. */
#include <inttypes.h>

#include "tests/rig/check/expect.h"
#include "tests/rig/test.h"
#include "tests/rig/write/spe_scene.h"

#define NEOVERSE_V2 MIDR_OF(0x41, 0xd4f)
#define AMPERE_ONE MIDR_OF(0xc0, 0xac4)
#define HIP12 MIDR_OF(0x48, 0xd06)
#define UNLISTED MIDR_OF(0x41, 0xd8e)

#define LOAD PERF_MEM_S(OP, LOAD)
#define STORE PERF_MEM_S(OP, STORE)
#define LEVEL(old, number) (PERF_MEM_S(LVL, old) | PERF_MEM_S(LVLNUM, number))
#define HIT(old, number) (LEVEL(old, number) | PERF_MEM_S(LVL, HIT))
#define MISS(old, number) (LEVEL(old, number) | PERF_MEM_S(LVL, MISS))
#define SNOOP(result) PERF_MEM_S(SNOOP, result)
#define PEER PERF_MEM_S(SNOOPX, PEER)
#define REMOTE PERF_MEM_S(REMOTE, REMOTE)
#define TLB(result) (PERF_MEM_S(TLB, WK) | PERF_MEM_S(TLB, result))

#define FROM_L1 (LOAD | HIT(L1, L1) | SNOOP(NONE))
#define FROM_L2 (LOAD | HIT(L2, L2) | SNOOP(NONE))
#define FROM_PEER_CORE (LOAD | HIT(L2, L2) | SNOOP(NA) | PEER)
#define FROM_CLUSTER (LOAD | HIT(L3, L3) | SNOOP(NA) | PEER)
#define FROM_SYSTEM_CACHE (LOAD | HIT(L3, L3) | SNOOP(HIT))
#define FROM_OTHER_CHIP (LOAD | LEVEL(NA, NA) | SNOOP(NA) | PEER | REMOTE)
#define FROM_RAM (LOAD | HIT(LOC_RAM, RAM) | SNOOP(NONE))
#define FROM_NOWHERE (LOAD | LEVEL(NA, NA) | SNOOP(NA))

enum {
	MISSED_L1 = SPE_L1_ACCESS | SPE_L1_MISS,
	MISSED_L2 = MISSED_L1 | SPE_L2_ACCESS | SPE_L2_MISS,
	MISSED_LLC = MISSED_L2 | SPE_LLC_ACCESS | SPE_LLC_MISS,
};

/* A list of these ends with one that expects 0. Its operation says which the record has. */
struct access {
	uint32_t source;
	uint64_t events;
	uint64_t expected;
};

static const struct access common[] = {
	{ SPE_SOURCE(0x0), 0, FROM_L1 },
	{ SPE_SOURCE(0x8), 0, FROM_L2 },
	{ SPE_SOURCE(0x9), 0, FROM_PEER_CORE },
	{ SPE_SOURCE(0xa), 0, FROM_CLUSTER },
	{ SPE_SOURCE(0xb), 0, FROM_SYSTEM_CACHE },
	{ SPE_SOURCE(0xc), 0, FROM_CLUSTER },
	{ SPE_SOURCE(0xd), 0, FROM_OTHER_CHIP },
	{ SPE_SOURCE(0xd), 0x31e, 0xbe88080022 },
	{ SPE_SOURCE(0xe), 0, FROM_RAM },
	{ SPE_SOURCE(0x0), SPE_L1_ACCESS, STORE | LEVEL(NA, NA) | SNOOP(NA) },
	/* Values that the table lacks leave it to the events. */
	{ SPE_SOURCE(0x5), SPE_L1_ACCESS, LOAD | HIT(L1, L1) | SNOOP(NA) },
	{ SPE_SOURCE(0x108), MISSED_LLC, LOAD | MISS(L3, L3) | SNOOP(NA) },
	{ 0 },
};

static const struct access ampere[] = {
	{ SPE_SOURCE(0x8), 0, FROM_L1 },	 { SPE_SOURCE(0x9), 0, FROM_L2 },
	{ SPE_SOURCE(0x0), 0, FROM_PEER_CORE },	 { SPE_SOURCE(0x3), 0, FROM_SYSTEM_CACHE },
	{ SPE_SOURCE(0x5), 0, FROM_OTHER_CHIP }, { SPE_SOURCE(0x7), 0, FROM_RAM },
	{ SPE_SOURCE(0xe), 0, FROM_NOWHERE },	 { 0 },
};

static const struct access hisilicon[] = {
	{ SPE_SOURCE(0), 0, FROM_PEER_CORE },
	{ SPE_SOURCE(1), 0, LOAD | HIT(L2, L2) | SNOOP(HITM) | PEER },
	{ SPE_SOURCE(2), 0, FROM_SYSTEM_CACHE },
	{ SPE_SOURCE(3), 0, LOAD | HIT(L3, L3) | SNOOP(HITM) },
	{ SPE_SOURCE(4), 0, LOAD | HIT(REM_CCE1, L3) | SNOOP(NA) | PEER },
	{ SPE_SOURCE(5), 0, LOAD | HIT(REM_CCE1, L3) | SNOOP(HITM) | PEER },
	{ SPE_SOURCE(6), 0, LOAD | LEVEL(REM_CCE2, ANY_CACHE) | SNOOP(NA) | PEER | REMOTE },
	{ SPE_SOURCE(7), 0, LOAD | LEVEL(REM_CCE2, ANY_CACHE) | SNOOP(HITM) | PEER | REMOTE },
	{ SPE_SOURCE(8), 0, FROM_RAM },
	{ SPE_SOURCE(9), 0, LOAD | HIT(REM_RAM1, RAM) | SNOOP(NA) | REMOTE },
	{ SPE_SOURCE(13), 0, LOAD | HIT(IO, IO) | SNOOP(NONE) },
	{ SPE_SOURCE(16), 0, FROM_L2 },
	{ SPE_SOURCE(17), 0, LOAD | HIT(L2, L2) | SNOOP(HITM) },
	{ SPE_SOURCE(18), 0, FROM_L1 },
	{ 0 },
};

static const struct access by_events[] = {
	{ SPE_SOURCE(0x9), 0, FROM_NOWHERE },
	{ SPE_SOURCE(0x9), SPE_L1_ACCESS, LOAD | HIT(L1, L1) | SNOOP(NA) },
	{ 0, MISSED_L1 | SPE_RECENTLY_FETCHED, LOAD | HIT(LFB, LFB) | SNOOP(NA) },
	{ 0, MISSED_L1 | SPE_L2_ACCESS, LOAD | HIT(L2, L2) | SNOOP(NA) },
	{ 0, MISSED_L2 | SPE_LLC_ACCESS, LOAD | HIT(L3, L3) | SNOOP(NA) },
	{ 0, MISSED_LLC, LOAD | MISS(L3, L3) | SNOOP(NA) },
	{ 0, MISSED_L2, LOAD | MISS(L2, L2) | SNOOP(NA) },
	{ 0, MISSED_L1, LOAD | MISS(L1, L1) | SNOOP(NA) },
	{ 0, MISSED_LLC | SPE_REMOTE, LOAD | MISS(L3, L3) | SNOOP(NA) | REMOTE },
	{ 0, SPE_LLC_ACCESS | SPE_SNOOPED, LOAD | HIT(L3, L3) | SNOOP(HIT) },
	{ 0, SPE_LLC_ACCESS | SPE_SNOOPED | SPE_MODIFIED, LOAD | HIT(L3, L3) | SNOOP(HITM) },
	{ 0, SPE_TLB_ACCESS, FROM_NOWHERE | TLB(HIT) },
	{ 0, SPE_TLB_ACCESS | SPE_TLB_MISS, FROM_NOWHERE | TLB(MISS) },
	{ 0, SPE_L1_ACCESS, STORE | HIT(L1, L1) | SNOOP(NA) },
	{ 0, MISSED_L1, STORE | MISS(L1, L1) | SNOOP(NA) },
	{ 0, SPE_L1_ACCESS | SPE_L2_ACCESS, STORE | HIT(L2, L2) | SNOOP(NA) },
	{ 0, MISSED_LLC, STORE | MISS(L3, L3) | SNOOP(NA) },
	{ 0 },
};

static void put_access(struct scene *scene, uint64_t pc, uint64_t address, struct access access)
{
	spe_sample(scene,
		   (struct spe_op){ .pc = pc,
				    .operation = access.expected & STORE ? SPE_STORE : SPE_LOAD,
				    .events = access.events,
				    .latency = 100,
				    .address = address,
				    .physical = address,
				    .source = access.source });
}

static void check_accesses(struct spe_options options, const struct access *accesses)
{
	struct scene *scene = spe_scene_new(options);
	struct blob expected = { 0 };

	for (; accesses->expected; accesses++) {
		put_access(scene, 0x1000, 0x80, *accesses);
		blob_printf(&expected, "%" PRIx64 "\n", accesses->expected);
	}
	spe_finish(scene);
	expect_lines(injected("--itrace=M", "data_src"), blob_to_text(&expected));
}

static const struct {
	uint64_t midr;
	const struct access *accesses;
} families[] = {
	{ NEOVERSE_V2, common },
	{ NEOVERSE_V2 | 0x300002, common }, /* another variant and revision */
	{ AMPERE_ONE, ampere },
	{ HIP12, hisilicon },
	{ UNLISTED, by_events },
	{ MIDR_OF(0x41, 0xd06), by_events }, /* HIP12's part number from another implementer */
};

TEST_LOOP(spe_memory, each_family_has_its_own_sources, 2 * COUNT_OF(families))
{
	check_accesses((struct spe_options){ .scene = SPE_PER_CPU(1),
					     .version_2 = iteration % 2,
					     .midrs = &families[iteration / 2].midr },
		       families[iteration / 2].accesses);
}

TEST(spe_memory, every_core_with_the_common_sources_is_known)
{
	static const unsigned arm_parts[] = { 0xd0c, 0xd49, 0xd40, 0xd4f, 0xd84,
					      0xd4b, 0xd4d, 0xd81, 0xd89, 0xd87,
					      0xd44, 0xd4c, 0xd4e, 0xd82, 0xd85 };
	static const struct access from_peer[] = { { SPE_SOURCE(0x9), 0, FROM_PEER_CORE }, { 0 } };

	for (size_t i = 0; i <= COUNT_OF(arm_parts); i++) {
		uint64_t midr = i < COUNT_OF(arm_parts) ? MIDR_OF(0x41, arm_parts[i])
							: MIDR_OF(0x4e, 0x010);

		check_accesses((struct spe_options){ .midrs = &midr }, from_peer);
	}
}

static const uint64_t listed[] = { NEOVERSE_V2, AMPERE_ONE, HIP12 };

TEST_LOOP(spe_memory, a_missing_source_packet_is_not_source_0, COUNT_OF(listed))
{
	static const struct access accesses[] = {
		{ SPE_SOURCE(0x77), 0, FROM_NOWHERE },
		{ 0, 0, FROM_NOWHERE },
		{ 0, MISSED_LLC, LOAD | MISS(L3, L3) | SNOOP(NA) },
		{ 0 },
	};

	check_accesses((struct spe_options){ .midrs = &listed[iteration] }, accesses);
}

TEST(spe_memory, a_core_that_reports_snoops_can_say_there_was_none)
{
	static const uint64_t midr = UNLISTED;
	static const struct access accesses[] = { { 0, SPE_L1_ACCESS, FROM_L1 }, { 0 } };

	check_accesses((struct spe_options){ .scene = SPE_PER_CPU(1),
					     .version_2 = true,
					     .midrs = &midr,
					     .filterable_events = SPE_SNOOPED },
		       accesses);
}

static const struct access source_8 = { SPE_SOURCE(0x8), 0, LOAD };

TEST(spe_memory, each_cpu_is_decoded_for_its_own_midr)
{
	/* Not in the order of their numbers, and with one missing. */
	const struct spe_cpu cpus[] = { { 4, HIP12, false, 0 },
					{ 0, UNLISTED, false, 0 },
					{ 3, NEOVERSE_V2, false, 0 },
					{ 1, AMPERE_ONE, false, 0 } };
	struct scene *scene =
		spe_scene_without_info((struct spe_options){ .scene = SPE_PER_CPU(5) });

	capture_spe_info_v2(scene->capture, cpus, COUNT_OF(cpus), 4);
	for (size_t i = 0; i < COUNT_OF(cpus); i++) {
		scene->now.cpu = cpus[i].cpu;
		put_access(scene, 0x1000, 0x80, source_8);
	}
	spe_finish(scene);
	ck_assert_str_eq(sort_lines(injected("--itrace=M", "cpu data_src")),
			 rig_format("0 %llx\n1 %llx\n3 %llx\n4 %llx\n", FROM_NOWHERE, FROM_L1,
				    FROM_L2, FROM_RAM));
}

TEST_LOOP(spe_memory, a_threads_buffer_uses_a_table_only_if_all_cpus_agree, 2)
{
	const uint64_t midrs[] = { NEOVERSE_V2, iteration ? AMPERE_ONE : NEOVERSE_V2 };
	const struct access accesses[] = {
		{ source_8.source, 0, iteration ? FROM_NOWHERE : FROM_L2 },
		{ 0 },
	};

	check_accesses((struct spe_options){ .scene.cpus = 2, .version_2 = true, .midrs = midrs },
		       accesses);
}

/* Each core says in its own way that a load came from a peer, or from the other socket. */
static const struct sharing {
	uint64_t midr;
	struct access own, from_peer, from_socket;
	const char *c2c_display;
	const char *peer_level;
} sharings[] = {
	{ NEOVERSE_V2,
	  { SPE_SOURCE(0x0), SPE_L1_ACCESS, LOAD },
	  { SPE_SOURCE(0x9), MISSED_L1, LOAD },
	  { SPE_SOURCE(0xd), MISSED_LLC | SPE_REMOTE, LOAD },
	  "peer",
	  "L2 hit" },
	{ UNLISTED,
	  { 0, SPE_L1_ACCESS, LOAD },
	  { 0, MISSED_L2 | SPE_LLC_ACCESS | SPE_SNOOPED | SPE_MODIFIED, LOAD },
	  { 0, MISSED_LLC | SPE_REMOTE, LOAD },
	  "tot",
	  "L3 hit" },
};

/* Two CPUs each write and read their own word of the line at 0x7000c0. */
static void convert_false_sharing(const struct sharing *sharing)
{
	const uint64_t midrs[] = { sharing->midr, sharing->midr };
	struct scene *scene = spe_scene_new(
		(struct spe_options){ .scene = SPE_PER_CPU(2), .version_2 = true, .midrs = midrs });

	scene_process(scene, 100, "app");
	scene_thread(scene, 101, "app");
	scene_map(scene, "app",
		  (struct tiny_elf){
			  .address = 0x1000,
			  CODE(ASM_LDR, ASM_LDR, ASM_STR, ASM_LDR),
			  SYMBOLS({ "own", 0, 0 }, { "shared", 4, 0 }, { "far", 12, 0 }) });
	for (unsigned turn = 0; turn < 20; turn++) {
		unsigned cpu = turn % 2;

		scene->now.cpu = cpu;
		scene->now.tid = 100 + cpu;
		put_access(scene, 0x1000, 0x600000 + 0x1000 * cpu, sharing->own);
		put_access(scene, 0x1004, 0x7000c0 + 8 * cpu, sharing->from_peer);
		put_access(scene, 0x1008, 0x7000c0 + 8 * cpu, (struct access){ .expected = STORE });
	}
	put_access(scene, 0x100c, 0x800000, sharing->from_socket);
	spe_finish(scene);
	must(run_traceinject("-i perf.data -o out.data --itrace=M"));
}

/* Fails unless one line of the text matches the extended regular expression. */
static void expect_one_line(const char *text, const char *pattern)
{
	const char *squeezed = squeeze(text);

	rig_write_text("report.txt", squeezed);
	ck_assert_msg(count_lines(run_shell("grep -E '%s' report.txt", pattern).out) == 1,
		      "not one line like \"%s\" in:\n%s", pattern, squeezed);
}

TEST_LOOP(spe_memory, perf_mem_report_shows_the_levels, COUNT_OF(sharings))
{
	convert_false_sharing(&sharings[iteration]);

	const char *report = must(run_perf("mem report -i out.data --stdio --sort mem,sym")).out;

	expect_one_line(report, "% 20 .*L1 hit \\[.\\] own");
	expect_one_line(report,
			rig_format("%% 20 .*%s \\[.\\] shared", sharings[iteration].peer_level));
	/* perf 6.12 shows no "Remote" for a source that has no level. */
	expect_one_line(report, "% 1 .*(Remote.*|N/A) \\[.\\] far");
}

TEST_LOOP(spe_memory, perf_c2c_finds_the_shared_line, COUNT_OF(sharings))
{
	convert_false_sharing(&sharings[iteration]);

	const char *report = must(run_perf("c2c report -i out.data --stdio -d %s",
					   sharings[iteration].c2c_display))
				     .out;

	/* The first row of the table of lines; then each word, with its code. */
	expect_one_line(report, "^0 0x7000c0 [^ ]+ [0-9]+ [0-9.]+% 20 20 0 40 20 20 ");
	expect_one_line(report, "% 0x0 .* 0x1004 .* shared ");
	expect_one_line(report, "% 0x8 .* 0x1004 .* shared ");
	ck_assert_ptr_null(strstr(report, "0x600000"));
}

static const struct {
	uint64_t midr;
	uint32_t source;
	bool is_peer;
	const char *warning;
} newer_cores[] = {
	{ MIDR_OF(0x41, 0xd83), SPE_SOURCE(9), true, "[]" },
	{ MIDR_OF(0x6d, 0xd49), SPE_SOURCE(9), true, "[]" },
	{ UNLISTED, SPE_SOURCE(9), false, "core with MIDR 0x410fd8e0 are not known" },
	{ UNLISTED, 0, false, "[]" },
	{ 0, SPE_SOURCE(9), false, "does not say which kind of core" },
};

TEST_LOOP(spe_memory, a_core_whose_sources_are_unknown_is_named, COUNT_OF(newer_cores))
{
	struct scene *scene =
		spe_scene_new((struct spe_options){ .scene = SPE_PER_CPU(1),
						    .version_2 = true,
						    .midrs = &newer_cores[iteration].midr });
	struct rig_sample sample;

	scene_process(scene, 100, "app");
	spe_sample(scene, (struct spe_op){ .pc = 0x10,
					   .operation = SPE_LOAD,
					   .source = newer_cores[iteration].source });
	spe_finish(scene);
	assert_contains(summary_after("--itrace=M", ".notes"), newer_cores[iteration].warning);

	struct readback *output = readback_open("out.data");

	ck_assert(readback_next_sample(output, &sample));
	ck_assert_int_eq(!!(sample.data_src >> PERF_MEM_SNOOPX_SHIFT & PERF_MEM_SNOOPX_PEER),
			 newer_cores[iteration].is_peer);
	readback_close(output);
}
