/* Recordings that other people made, with perf 3.2 to 6.16 and simpleperf. */
#include "tests/rig/check/expect.h"
#include "tests/rig/check/readback.h"
#include "tests/rig/route.h"
#include "tests/rig/test.h"

static const char *const readable[] = {
	"LinuxTracepoints/pipe.data",
	"linux-perf-data/sleep.compressed.pipe.data",
	"quipper/perf.data.armv7-3.4",
	"quipper/perf.data.branch-4.14",
	"quipper/perf.data.branch_stack_spec",
	"quipper/perf.data.ctx_switch_namespaces-4.14",
	"quipper/perf.data.group_desc-4.14",
	"quipper/perf.data.hybrid_topology",
	"quipper/perf.data.i686-3.4",
	"quipper/perf.data.lost_samples-4.4",
	"quipper/perf.data.piped.ctx_switch_namespaces-4.14",
	"quipper/perf.data.piped.header_features-4.16",
	"quipper/perf.data.piped.header_features_aligned-6.12",
	"quipper/perf.data.piped.header_feautres_group_desc-6.8",
	"quipper/perf.data.piped.no_attr_ids-4.14",
	"quipper/perf.data.piped.target-3.4",
	"quipper/perf.data.proc.map.timeout-3.18",
	"quipper/perf.data.raw-3.4",
	"quipper/perf.data.remmap-3.2",
	"quipper/perf.data.singleprocess-3.4",
	"quipper/perf.data.singleprocess-3.8",
	"quipper/perf.data.weight_struct",
};

static const char *container_path(const char *name)
{
	return corpus_path(rig_format("container/%s", name));
}

/* The empty --symfs keeps this machine's files out of it. */
static const char *events_of(const char *path)
{
	return script_of(path, "--symfs . --show-task-events --show-mmap-events "
			       "--show-switch-events --show-lost-events");
}

TEST_WITH(container_corpus, perf_script_prints_the_same_after_a_rewrite, .needs_corpus = true,
	  .iterations = COUNT_OF(readable))
{
	const char *input = container_path(readable[iteration]);
	const char *before = events_of(input);

	for (unsigned variant = 0; variant < 4; variant++) {
		unsigned route = variant & 1 ? FROM_PIPE | TO_PIPE : 0;
		const char *options = variant & 2 ? "-z" : "";

		must(convert_by(route, input, options));
		expect_lines(events_of("out.data"), before);
	}
}

/* perf 6.1 refuses these for their attr size or their COMPRESSED2 records. */
static const struct {
	const char *name;
	uint64_t samples;
	const char *cut;
} too_new[] = {
	{ "LinuxTracepoints/perf.data", 539, "false" },
	{ "linux-perf-data/sleep.data", 7, "false" },
	{ "linux-perf-data/sleep.compressed.data", 8, "false" },
	{ "linux-perf-data/sleep.compressed2.data", 7, "false" },
	{ "linux-perf-data/fibo.compressed2.pipe.data", 547, "false" },
	/* It ends in text from perf's standard error. */
	{ "linux-perf-data/sleep.compressed2.pipe.data", 7, "true" },
};

TEST_WITH(container_corpus, newer_recordings_open_in_older_perf, .needs_corpus = true,
	  .iterations = 2 * COUNT_OF(too_new))
{
	must(convert_by(iteration % 2 ? FROM_PIPE | TO_PIPE : 0,
			container_path(too_new[iteration / 2].name), "--summary summary.json"));
	ck_assert_uint_eq(count_lines(script_of("out.data", "-G -F tid")),
			  too_new[iteration / 2].samples);
	ck_assert_str_eq(summary_says(".input_cut"), too_new[iteration / 2].cut);
}

TEST_WITH(container_corpus, intel_pt_is_refused_by_name, .needs_corpus = true, .iterations = 2)
{
	const char *name = iteration ? "piped.intel_pt" : "intel_pt";

	must(run_shell("cp '%s' perf.data",
		       container_path(rig_format("quipper/perf.data.%s-4.14", name))));
	assert_contains(refusal_of(""), "Intel PT");
}
