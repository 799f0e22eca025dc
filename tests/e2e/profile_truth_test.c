/* Exact profiles must be those of the emulator's run, and of simpleperf. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/rig/check/expect.h"
#include "tests/rig/check/profile.h"
#include "tests/rig/elf_facts.h"
#include "tests/rig/emulate/encode_brbe.h"
#include "tests/rig/emulate/encode_etm.h"
#include "tests/rig/emulate/encode_spe.h"
#include "tests/rig/emulate/linked.h"
#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"

#define DENSE .per_cpu = true, .cpus = 2, .virtual_time = true, .unit = UNIT_ETE, .raw = true

static const struct run_etm_options encodings[] = {
	{ .turn_steps = UINT64_MAX },
	{ .scene = { DENSE }, .timestamp_atoms = 2, .turn_steps = 777 },
	{ .scene = { .return_stack = true }, .turn_steps = 5000 },
	{ .scene = { DENSE, .cycle_threshold = 16 }, .turn_steps = UINT64_MAX },
};

static const char *text_of(const char *path)
{
	return (const char *)rig_read_file(path).data;
}

/* One for each mapping, sorted. */
static const char **true_profiles(const struct run *run, uint64_t turn_steps)
{
	const char **profiles = rig_keep(rig_alloc(run->mapping_count * sizeof(*profiles)));

	for (size_t i = 0; i < run->mapping_count; i++)
		profiles[i] = sort_lines(run_profile(run, i, turn_steps));
	return profiles;
}

static void expect_profiles(const struct run *run, const char **truth, const char *options)
{
	must(run_traceinject("-i perf.data --format=bolt -o profiles --summary summary.json %s",
			     options));
	for (size_t i = 0; i < run->mapping_count; i++)
		expect_lines(sort_lines(text_of(rig_format("profiles/%s.bolt",
							   basename(run->mappings[i].path)))),
			     truth[i]);
	ck_assert_uint_eq(summary_number("[.binaries[].instructions] | add"),
			  run_instruction_count(run));
	ck_assert_uint_eq(summary_number(".instructions"), run_instruction_count(run));
}

TEST_WITH(profile_truth, a_program_and_its_libraries_have_the_counts_of_the_run,
	  .iterations = LINKAGE_COUNT, .needs_program = "ld.lld")
{
	const struct run *run = linked_run(CROSS_GCC, iteration);

	ck_assert_uint_eq(run->mapping_count, 4);
	for (size_t i = 0; i < COUNT_OF(encodings); i++) {
		const char **truth = true_profiles(run, encodings[i].turn_steps);

		run_to_etm(run, encodings[i]);
		expect_profiles(run, truth, "");
		expect_profiles(run, truth, "--decoder=opencsd");
	}
}

/* Its AUX records are of several pieces. A time filter takes a route of its own. */
TEST_LOOP(profile_truth, a_long_trace_is_counted_alike_on_every_route, COUNT_OF(encodings))
{
	const struct run *run = run_program("branchy", "30000");
	struct run_etm_options options = encodings[iteration];

	options.turn_steps = iteration % 2 ? 400000 : UINT64_MAX;
	options.aux_size = 1 << 30;
	ck_assert_uint_gt(run_to_etm(run, options).packet_bytes, 3 << 17);

	const char **truth = true_profiles(run, options.turn_steps);

	expect_profiles(run, truth, "--threads 1");
	expect_profiles(run, truth, "--threads 3");
	expect_profiles(run, truth, "--threads 3 --time 0,");
	expect_profiles(run, truth, "--threads 3 --pid 1000");
}

TEST(profile_truth, threads_add_up)
{
	const struct run *run = run_program("threads", NULL);

	run_to_etm(run, encodings[1]);
	expect_profiles(run, true_profiles(run, encodings[1].turn_steps), "");
}

/* Adds up the instructions in the ranges of a profile for LLVM. */
static uint64_t instructions_in(const char *path)
{
	char *text = (char *)rig_read_file(path).data;
	uint64_t sum = 0, first, last, count;

	for (const char *line; (line = strsep(&text, "\n"));) {
		if (sscanf(line, "%" SCNx64 "-%" SCNx64 ":%" SCNu64, &first, &last, &count) == 3)
			sum += ((last - first) / 4 + 1) * count;
	}
	return sum;
}

TEST(profile_truth, the_ranges_of_kernel_and_program_cover_each_instruction_once)
{
	struct run_etm_options options = encodings[1];

	options.kernel = run_program("kernel", "200");

	uint64_t all = run_to_etm(run_program("calls", NULL), options).instructions;

	must(run_traceinject("-i perf.data --format=llvm -o profiles -k vmlinux"));
	ck_assert_uint_gt(instructions_in("profiles/_kernel.kallsyms_.llvm"), 1000);
	ck_assert_uint_eq(instructions_in("profiles/_kernel.kallsyms_.llvm") +
				  instructions_in("profiles/calls.llvm"),
			  all);
	ck_assert_str_eq(run_shell("cat profiles/*.llvm | grep -E '^0->|->0:'").out, "");
}

TEST(profile_truth, time_slices_add_up_to_the_whole)
{
	const struct run *run = run_program("loops", NULL);
	uint64_t sum = 0;

	run_to_etm(run, encodings[1]);
	for (int slice = 1; slice <= 2; slice++) {
		must(run_traceinject("-i perf.data --format=llvm -o part --time 50%%/%d", slice));
		ck_assert_uint_gt(instructions_in("part/loops.llvm"), 1000);
		sum += instructions_in("part/loops.llvm");
	}
	ck_assert_uint_eq(sum, run_instruction_count(run));
}

/* The lines of the program's profile that start with B, without their mispredicts. */
static const char *branches_of(const char *profile)
{
	rig_write_text("lines", profile);
	return must(run_shell("grep ^B lines | cut -d ' ' -f 1-4 | sort")).out;
}

TEST_LOOP(profile_truth, full_branch_stacks_give_the_branches_of_the_run, 2)
{
	const struct run *run = run_program("dynamic", NULL);

	run_to_brbe(run, iteration ? BRBE_PROTOTYPE : BRBE_MERGED, 32);

	const char *profile = must(run_traceinject("-i perf.data --format=bolt --binary '%s'",
						   program_path("dynamic")))
				      .out;

	expect_lines(branches_of(profile), branches_of(run_profile(run, 0, UINT64_MAX)));
}

/* How often each ran and branched, wherever the ranges end and the branches lead. */
static const char *counts_by_instruction(const char *path, uint64_t bias)
{
	char *text = (char *)rig_read_file(path).data;
	static uint64_t ran[0x2000], taken[COUNT_OF(ran)];
	struct blob lines = { 0 };
	uint64_t from, to, count;

	for (const char *line; (line = strsep(&text, "\n"));) {
		if (sscanf(line, "%" SCNx64 "->%" SCNx64 ":%" SCNu64, &from, &to, &count) == 3 &&
		    from)
			taken[(from - bias) % COUNT_OF(ran)] += count;
		else if (sscanf(line, "%" SCNx64 "-%" SCNx64 ":%" SCNu64, &from, &to, &count) == 3)
			for (; from <= to; from += 4)
				ran[(from - bias) % COUNT_OF(ran)] += count;
	}
	for (size_t at = 0; at < COUNT_OF(ran); at++) {
		if (ran[at] || taken[at])
			blob_printf(&lines, "%zx %" PRIu64 " %" PRIu64 "\n", at, ran[at],
				    taken[at]);
		ran[at] = taken[at] = 0;
	}
	return blob_to_text(&lines);
}

/* The run starts and ends in other files, so a branch leads to each of these instructions. */
TEST_WITH(profile_truth, sampling_every_operation_gives_the_counts_of_the_run,
	  .iterations = 2 * LINKAGE_COUNT, .needs_program = "ld.lld")
{
	const struct run *run = linked_run(CROSS_GCC, iteration / 2);

	run_to_spe(run, (struct run_spe_options){ .spe.scene = SPE_PER_CPU(1),
						  .newer_core = iteration % 2 });
	must(run_traceinject("-i perf.data --format=llvm --binary app -o ours"));
	rig_write_text("true", run_block_profile(run, 0));
	expect_lines(counts_by_instruction("ours", 0), counts_by_instruction("true", 0));
}

/* A profile's ranges and branches, with `bias` taken from each address. */
static const char *moved_lines(const char *path, uint64_t bias)
{
	char *text = (char *)rig_read_file(path).data, separator[3];
	struct blob lines = { 0 };
	uint64_t from, to, count;

	for (const char *line; (line = strsep(&text, "\n"));) {
		if (sscanf(line, "%" SCNx64 "%2[->]%" SCNx64 ":%" SCNu64, &from, separator, &to,
			   &count) == 4)
			blob_printf(&lines, "%" PRIx64 "%s%" PRIx64 ":%" PRIu64 "\n", from - bias,
				    separator, to - bias, count);
	}
	return blob_to_text(&lines);
}

TEST_WITH(profile_truth, autofdo_gets_offsets_in_the_file, .iterations = LINKAGE_COUNT,
	  .needs_program = "ld.lld")
{
	run_to_etm(linked_run(CROSS_GCC, iteration), encodings[0]);

	struct elf_facts facts = elf_facts_of("app");

	must(run_traceinject(
		"-i perf.data --format=llvm --binary app | grep -Ev '^0->|->0:' > llvm"));
	must(run_traceinject("-i perf.data --format=autofdo --binary app -o autofdo"));
	expect_lines(moved_lines("autofdo", 0),
		     moved_lines("llvm", facts.code_address - facts.code_offset));
}

TEST_WITH(profile_truth, simpleperf_recordings_give_its_counts, .iterations = 3,
	  .needs_corpus = true, .lacks = lacks_simpleperf_programs)
{
	static const char *const cases[][2] = {
		{ "perf_etm.data", "etm_test_loop" },
		{ "perf_with_unformatted_trace.data", "etm_test_loop" },
		{ "perf_for_small_binary.data", "etm/etm_test_loop_small" },
	};
	const char *program =
		rig_format("%s/data/local/tmp/%s", getenv(SIMPLEPERF_SYMFS), cases[iteration][1]);
	const char *listed =
		corpus_path(rig_format("simpleperf/%s.expected.txt", basename(program)));
	struct elf_facts facts = elf_facts_of(program);

	must(run_traceinject("-i '%s/%s' --format=llvm --binary '%s' -o ours",
			     corpus_path("simpleperf"), cases[iteration][0], program));
	/* Its addresses are offsets in the file. */
	expect_lines(counts_by_instruction("ours", facts.code_address - facts.code_offset),
		     counts_by_instruction(listed, 0));
}
