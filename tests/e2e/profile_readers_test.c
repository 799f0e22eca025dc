/* What BOLT and llvm-profgen make of our profiles must be what they make of the true counts. */
#include <stdlib.h>

#include "tests/rig/check/expect.h"
#include "tests/rig/check/profile.h"
#include "tests/rig/emulate/encode_etm.h"
#include "tests/rig/emulate/encode_spe.h"
#include "tests/rig/emulate/linked.h"
#include "tests/rig/test.h"

enum {
	INTERVAL = 20
};

/* The others hold the start and the end of the run. */
#define OWN_FUNCTIONS "grep ^own_ | LC_ALL=C sort"

static const char *const releases[] = { "19", "22" };

static const char *lacks_readers(void)
{
	return first_absent((const char *[]){ "llvm-bolt-19", "llvm-bolt-22", "llvm-profgen-19",
					      "llvm-profgen-22", NULL });
}

static const struct run *run_odds(void)
{
	return run_built("odds", "",
			 rig_format(CROSS_GCC " -O2 -g -Wl,--emit-relocs -I'%s' -o odds '%s'",
				    source_path(""), source_path("tests/programs/linked/odds.c")));
}

/* A line for each function's entries and for each edge between its blocks, with the count last. */
static const char *bolt_edges(const char *release, const char *profile_options)
{
	must(run_shell("llvm-bolt-%s odds %s -o /dev/null -w edges.yaml", release,
		       profile_options));
	return must(run_shell(
			    "tr -d \"',{}[]\" < edges.yaml | awk '"
			    "$2 == \"name:\" { name = $3; block = \"\" } "
			    "$2 == \"bid:\" && $1 == \"-\" { block = $3; next } "
			    "$1 == \"exec:\" && block == \"\" { print name \":entries\", $2 } "
			    "{ for (i = 1; i < NF; i++) if ($i == \"bid:\" && $(i + 3) > 0) "
			    "print name \":\" block \">\" $(i + 1), $(i + 3) }' | " OWN_FUNCTIONS))
		.out;
}

/* The same for each function's entries and for each of its source lines. */
static const char *profgen_lines(const char *release, const char *profile)
{
	must(run_shell("llvm-profgen-%s --binary=odds --unsymbolized-profile=%s --use-offset=0 "
		       "--format=text --output=lines.txt",
		       release, profile));
	return must(run_shell(
			    "awk -F '[: ]+' '/^[^ ]/ { name = $1; print name \":entries\", $3 } "
			    "/^ [0-9.]+: [0-9]/ { print name \":\" $2, $3 }' lines.txt | " OWN_FUNCTIONS))
		.out;
}

static const char *true_edges(const char *release, const struct run *run)
{
	rig_write_text("true", run_profile(run, 0, UINT64_MAX));
	return bolt_edges(release, "-pa -p true");
}

static const char *true_lines(const char *release, const struct run *run)
{
	rig_write_text("true", run_block_profile(run, 0));
	return profgen_lines(release, "true");
}

/* Each count that is large enough to tell must be within five standard deviations. */
static void expect_sample_of(const char *sampled, const char *truth)
{
	char *lines = (char *)rig_format("%s", truth);
	unsigned hot = 0;

	sampled = rig_format("\n%s", sampled);
	for (char *line; (line = strsep(&lines, "\n")) && *line;) {
		const char *key = strsep(&line, " ");
		const char *found = strstr(sampled, rig_format("\n%s ", key));
		double expected = strtod(line, NULL) / INTERVAL;
		double error = (found ? strtod(strchr(found, ' '), NULL) : 0) - expected;

		if (expected >= 30 && error * error > 25 * expected)
			ck_abort_msg("%s should be about %.0f, and is off by %.0f", key, expected,
				     error);
		hot += expected >= 30;
	}
	ck_assert_uint_gt(hot, 20);
}

static void check_spe(const char *release, uint32_t interval,
		      void (*expect)(const char *, const char *))
{
	const struct run *run = run_odds();
	const char *edges = true_edges(release, run), *lines = true_lines(release, run);

	for (int newer_core = 0; newer_core < 2; newer_core++) {
		run_to_spe(run, (struct run_spe_options){ .spe.scene = SPE_PER_CPU(1),
							  .newer_core = newer_core,
							  .interval = interval });
		must(run_traceinject("-i perf.data --format=bolt --binary odds -o ours"));
		expect(bolt_edges(release, "-pa -p ours"), edges);
		must(run_traceinject("-i perf.data --format=llvm --binary odds -o ours"));
		expect(profgen_lines(release, "ours"), lines);
	}
}

TEST_WITH(profile_readers, spe_of_every_operation_gives_the_true_counts,
	  .iterations = COUNT_OF(releases), .lacks = lacks_readers)
{
	check_spe(releases[iteration], 1, expect_lines);
}

TEST_WITH(profile_readers, sparse_spe_gives_the_hot_blocks_and_their_odds,
	  .iterations = COUNT_OF(releases), .lacks = lacks_readers)
{
	check_spe(releases[iteration], INTERVAL, expect_sample_of);
}

TEST_WITH(profile_readers, bolt_translates_the_profile_of_a_program_that_it_has_rewritten,
	  .iterations = COUNT_OF(releases), .lacks = lacks_readers)
{
	const char *release = releases[iteration];
	const char *edges = true_edges(release, run_odds());

	/* The emulator's runs have one segment of code. */
	must(run_shell(
		"llvm-bolt-%s odds -o rewritten -enable-bat -use-old-text -align-text=4 -align-functions=4",
		release));
	run_to_etm(run_record((const char *[]){ "./rewritten", NULL }, UINT64_MAX),
		   (struct run_etm_options){ .turn_steps = UINT64_MAX });
	must(run_traceinject("-i perf.data --format=bolt --binary rewritten -o ours 2>&1 | "
			     "sed -n 's/^Next *llvm-bolt/llvm-bolt-%s/p' | sh",
			     release));
	expect_lines(bolt_edges(release, "-data rewritten.fdata"), edges);
}
