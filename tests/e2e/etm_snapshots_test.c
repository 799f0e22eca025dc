/* OpenCSD's test snapshots give the ranges that its own lister prints. */
#include "tests/rig/check/expect.h"
#include "tests/rig/check/flow_ranges.h"
#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"
#include "tests/rig/write/snapshot.h"

#define LISTER "trc_pkt_lister"

enum decoder {
	NATIVE,
	OPENCSD /* for some or all of the trace */
};

struct known_snapshot {
	const char *name;
	enum decoder decoder;
};

static const char *folder_of(const char *name)
{
	return corpus_path(rig_format("snapshots/%s", name));
}

static const char *installed_listing(const char *name)
{
	return must(run_shell(LISTER " -ss_dir '%s' -decode_only -logstdout", folder_of(name))).out;
}

static const char *newer_listing(const char *name)
{
	return (const char *)rig_read_file(folder_of(rig_format("expected/%s.ppl", name))).data;
}

static const char *flow_of(const char *options)
{
	return must(run_traceinject("--dump=flow --no-code-check -i perf.data %s", options)).out;
}

static void assert_ranges(struct snapshot snapshot, const char *flow, const char *listing)
{
	struct blob actual = { 0 };
	struct blob expected = { 0 };

	for (unsigned cpu = 0; cpu < snapshot.cpus; cpu++) {
		blob_printf(&actual, "%s", ranges_in_flow(flow, cpu));
		blob_printf(&expected, "%s", ranges_in_listing(listing, snapshot.trace_ids[cpu]));
	}
	expect_lines(blob_to_text(&actual), blob_to_text(&expected));
}

static void assert_converts_with(enum decoder decoder)
{
	must(try_decoding("--itrace=i1i --no-code-check"));
	ck_assert_uint_eq(count_records("out.data", PERF_RECORD_SAMPLE),
			  summary_number(".instructions"));
	ck_assert_int_eq(summary_number(".trace.opencsd_bytes") ? OPENCSD : NATIVE, decoder);
}

static const struct known_snapshot agreed[] = {
	{ "001-ack_test", NATIVE },
	{ "Snowball", OPENCSD },
	{ "TC2", OPENCSD },
	{ "a57_single_step", NATIVE },
	{ "ete-bc-instr", NATIVE },
	{ "ete-wfet", NATIVE },
	{ "ete_ip", OPENCSD },
	{ "ete_spec_1", OPENCSD },
	{ "ete_spec_2", OPENCSD },
	{ "juno_r1_1", NATIVE },
	{ "maxspec0_commopt1", NATIVE },
	{ "src_addr", NATIVE },
	{ "tc2-ptm-rstk-t32", OPENCSD },
	{ "tme_simple", OPENCSD },
	{ "trace_cov_a15", OPENCSD },
	{ "trace_file_cid_vmid", NATIVE },
	{ "ts_marker", NATIVE },
};

TEST_WITH(etm_snapshots, match_the_lister, .iterations = COUNT_OF(agreed), .needs_corpus = true,
	  .needs_program = LISTER)
{
	const char *name = agreed[iteration].name;
	struct snapshot snapshot = snapshot_to_perf_data(folder_of(name));
	const char *listing = installed_listing(name);

	assert_ranges(snapshot, flow_of(""), listing);
	assert_ranges(snapshot, flow_of("--decoder=opencsd"), listing);
	assert_converts_with(agreed[iteration].decoder);
}

/* These have packets or branches that OpenCSD 1.3.3 does not know. */
static const char *const newer[] = { "ete-ite-instr", "feat_cmpbr", "pauth_lr" };

TEST_WITH(etm_snapshots, match_a_newer_lister, .iterations = COUNT_OF(newer), .needs_corpus = true)
{
	struct snapshot snapshot = snapshot_to_perf_data(folder_of(newer[iteration]));

	assert_ranges(snapshot, flow_of(""), newer_listing(newer[iteration]));
	assert_converts_with(NATIVE);
}

/*
 * Only a newer OpenCSD decodes these to the end: 1.3.3 stops early in the first, and in the
 * second runs twice past an exception's address. Until then it is right.
 */
static const struct {
	const char *name;
	unsigned right_ranges;
} limited[] = { { "maxspec78_commopt0", 1556 }, { "q_elem", 371 } };

static const char *first_lines(const char *text, unsigned count)
{
	const char *end = text;

	while (count-- && *end)
		end = strchr(end, '\n') + 1;
	return rig_format("%.*s", (int)(end - text), text);
}

TEST_WITH(etm_snapshots, are_as_right_as_the_installed_opencsd, .iterations = COUNT_OF(limited),
	  .needs_corpus = true, .needs_program = LISTER)
{
	const char *name = limited[iteration].name;
	unsigned count = limited[iteration].right_ranges;
	struct snapshot snapshot = snapshot_to_perf_data(folder_of(name));
	const char *flow = flow_of("");

	expect_lines(
		first_lines(ranges_in_flow(flow, 0), count),
		first_lines(ranges_in_listing(newer_listing(name), snapshot.trace_ids[0]), count));
	assert_ranges(snapshot, flow, installed_listing(name));
	assert_converts_with(OPENCSD);
}

TEST_WITH(etm_snapshots, without_memory_give_no_range, .needs_corpus = true)
{
	snapshot_to_perf_data(folder_of("init-short-addr"));
	ck_assert_str_eq(ranges_in_flow(run_traceinject("--dump=flow -i perf.data").out, 0), "");
	ck_assert_int_eq(try_decoding("").status, 1);
	ck_assert_uint_eq(summary_number(".gaps.bad_trace"), 0);
}
