/* Recordings from real hardware and from Arm's model. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"

/* Its mappings have relative paths, so the files must be in the current folder. */
static void link_cc1(void)
{
	must(run_shell("ln -s '%s'/*.bin '%s' .", corpus_path("juno-cc1"),
		       corpus_path("juno-cc1/perf.data")));
}

TEST_WITH(etm_corpus, cc1_gives_a_sample_for_every_instruction, .needs_corpus = true)
{
	link_cc1();
	must(try_decoding("--itrace=i1i"));
	ck_assert_uint_eq(count_records("out.data", PERF_RECORD_SAMPLE), 7581461);
	ck_assert_uint_eq(summary_number(".instructions"), 7581461);
	ck_assert_uint_eq(summary_number(".trace.opencsd_bytes"), 0);
}

/* A piece that is decoded again, in its turn, holds all threads up. */
TEST_WITH(etm_corpus, cc1_is_decoded_only_once, .needs_corpus = true)
{
	link_cc1();
	must(try_decoding("--itrace=i100000i"));
	ck_assert_uint_lt(summary_number(".trace.native_bytes.lexed"),
			  summary_number(".trace.bytes") * 21 / 20);
}

TEST_WITH(etm_corpus, cc1_has_the_same_ranges_in_both_decoders, .needs_corpus = true)
{
	const char *digest = "--dump=flow --no-code-check -i perf.data | grep ' range ' | "
			     "tee ranges | cksum";

	link_cc1();
	ck_assert_str_eq(run_traceinject("--decoder=opencsd %s", digest).out,
			 run_traceinject("%s", digest).out);
	ck_assert_str_eq(squeeze(must(run_shell("wc -l < ranges")).out), "1740344\n");
}

TEST_WITH(etm_corpus, cc1_opens_in_perf_report, .needs_corpus = true)
{
	link_cc1();
	must(try_decoding(""));

	uint64_t period = summary_number(".period.value");
	const char *report = must(run_perf("report -i out.data --stdio --sort dso")).out;

	assert_contains(report, "cc1.text_dump.bin");
	assert_contains(report,
			rig_format("Event count (approx.): %" PRIu64, 7581461 / period * period));
}

static void link_simpleperf(const char *name)
{
	must(run_shell("ln -s '%s/%s' perf.data", corpus_path("simpleperf"), name));
}

TEST_WITH(etm_corpus, aux_records_without_trace_are_called_so, .needs_corpus = true)
{
	link_simpleperf("perf_with_missing_aux_data.data");

	struct outcome outcome = try_decoding("");

	ck_assert_int_eq(outcome.status, 1);
	assert_contains(outcome.err, "AUX");
	ck_assert_uint_gt(summary_number(".trace.lost_bytes"), 0);
}

TEST_WITH(etm_corpus, a_kernel_trace_names_the_image_it_needs, .needs_corpus = true)
{
	link_simpleperf("perf_kernel.data");

	struct outcome outcome = try_decoding("");

	ck_assert_int_eq(outcome.status, 1);
	assert_contains(outcome.err, "[kernel.kallsyms]");
	assert_contains(outcome.err, "-k");
}

static const struct {
	const char *capture;
	const char *program;
	uint64_t instructions;
} simpleperf[] = {
	{ "perf_etm.data", "etm_test_loop", 944 },
	{ "perf_with_unformatted_trace.data", "etm_test_loop", 944 },
	{ "perf_for_small_binary.data", "etm_test_loop_small", 49387 },
};

enum {
	PROGRAM_SIZE = 0x2000
};

/* How often each instruction ran and branched, and to where, by file offset. */
struct profile {
	uint64_t runs[PROGRAM_SIZE];
	uint64_t taken[PROGRAM_SIZE];
	uint64_t targets[PROGRAM_SIZE];
};

static size_t checked_offset(uint64_t offset)
{
	if (offset >= PROGRAM_SIZE)
		ck_abort_msg("offset %#" PRIx64 " is outside the program", offset);
	return offset;
}

/* simpleperf's listing gives no target for an indirect branch. */
static struct profile *listed_profile(const char *program)
{
	const char *path = corpus_path(rig_format("simpleperf/%s.expected.txt", program));
	struct profile *profile = rig_keep(rig_alloc(sizeof(*profile)));
	char *text = (char *)rig_read_file(path).data;
	uint64_t from, to, count;

	for (const char *line; (line = strsep(&text, "\n"));) {
		if (sscanf(line, "%" SCNx64 "->%" SCNx64 ":%" SCNu64, &from, &to, &count) == 3) {
			profile->taken[checked_offset(from)] = count;
			profile->targets[from] = to;
		} else if (sscanf(line, "%" SCNx64 "-%" SCNx64 ":%" SCNu64, &from, &to, &count) ==
			   3) {
			for (; from <= to; from += 4)
				profile->runs[checked_offset(from)] += count;
		}
	}
	return profile;
}

/* Returns the address at which the program's file offset 0 would be. */
static uint64_t load_bias(const char *program)
{
	enum {
		START = 8,
		OFFSET = 24,
		PATH = 64
	};
	struct readback *file = readback_open("out.data");
	struct rig_record record;
	uint64_t bias = 0;

	while (readback_next_record(file, &record)) {
		const uint8_t *body = record.body.data;

		if (record.type == PERF_RECORD_MMAP2 &&
		    !(record.misc & PERF_RECORD_MISC_MMAP_DATA) &&
		    !strcmp(basename((const char *)body + PATH), program))
			bias = rig_u64_at(body + START) - rig_u64_at(body + OFFSET);
	}
	readback_close(file);
	return bias;
}

static void check_listed_branch(const struct profile *listed, uint64_t from, uint64_t to)
{
	uint64_t target = listed->targets[checked_offset(from)];

	if (!listed->taken[from] || (target && target != to))
		ck_abort_msg("%#" PRIx64 " -> %#" PRIx64 " is not listed", from, to);
}

static void tally_sample(struct profile *seen, const struct profile *listed,
			 const struct rig_sample *sample, uint64_t bias)
{
	if (!strncmp(sample->name, "instructions", strlen("instructions"))) {
		seen->runs[checked_offset(sample->ip - bias)]++;
		for (size_t i = 0; i < sample->branch_count; i++)
			check_listed_branch(listed, sample->branches[i].from - bias,
					    sample->branches[i].to - bias);
	} else if (sample->ip && sample->addr) {
		check_listed_branch(listed, sample->ip - bias, sample->addr - bias);
		seen->taken[sample->ip - bias]++;
	}
}

/* Returns the depth of the deepest branch stack. */
static uint64_t assert_listed_profile(const char *program)
{
	const struct profile *listed = listed_profile(program);
	struct profile *seen = rig_keep(rig_alloc(sizeof(*seen)));
	struct readback *file = readback_open("out.data");
	uint64_t bias = load_bias(program);
	uint64_t deepest = 0;
	struct rig_sample sample;

	while (readback_next_sample(file, &sample)) {
		tally_sample(seen, listed, &sample, bias);
		if (sample.branch_count > deepest)
			deepest = sample.branch_count;
	}
	readback_close(file);
	for (size_t at = 0; at < PROGRAM_SIZE; at += 4)
		if (seen->runs[at] != listed->runs[at] ||
		    (listed->targets[at] && seen->taken[at] != listed->taken[at]))
			ck_abort_msg("%#zx ran %" PRIu64 " times and branched %" PRIu64, at,
				     seen->runs[at], seen->taken[at]);
	return deepest;
}

TEST_WITH(etm_corpus, simpleperf_recordings_give_its_own_answers,
	  .iterations = 2 * COUNT_OF(simpleperf), .needs_corpus = true,
	  .lacks = lacks_simpleperf_programs)
{
	size_t index = iteration / 2;
	bool with_stacks = iteration % 2;

	link_simpleperf(simpleperf[index].capture);
	must(try_decoding(rig_format("--itrace=i1ib%s --symfs '%s'", with_stacks ? "l" : "",
				     getenv(SIMPLEPERF_SYMFS))));
	ck_assert_uint_eq(summary_number(".samples.by_event.instructions"),
			  simpleperf[index].instructions);
	ck_assert_uint_eq(assert_listed_profile(simpleperf[index].program), with_stacks ? 64 : 0);
	assert_contains(must(run_perf("report -i out.data --stdio")).out,
			simpleperf[index].program);
}
