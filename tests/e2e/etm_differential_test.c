/* The native decoder equals OpenCSD on random programs and packets. The iteration is the seed. */
#include "tests/rig/check/expect.h"
#include "tests/rig/check/flow_ranges.h"
#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"
#include "tests/rig/write/random_trace.h"

enum {
	SEEDS = 48,
	STEPS = 3000
};

#define REFERENCE "--decoder=opencsd"

static void compare_samples(const char *options, const char *fields)
{
	expect_lines(injected(options, fields),
		     injected(rig_format(REFERENCE " %s", options), fields));
}

static const char *ranges_from(const char *decoder)
{
	return ranges_in_flow(must(run_traceinject("--dump=flow -i perf.data %s", decoder)).out, 0);
}

TEST_LOOP(etm_differential, both_decoders_follow_a_random_walk, SEEDS)
{
	const char *walked = record_random_trace(iteration, STEPS);

	must(try_decoding("--itrace=i1i"));
	expect_lines(render_samples("out.data", "tid mode ip"), walked);
	ck_assert_uint_eq(summary_number(".trace.opencsd_bytes"), 0);

	expect_lines(ranges_from(""), ranges_from(REFERENCE));
	compare_samples("--itrace=i8009il", "tid mode time ip period branch_flags");
	compare_samples("--itrace=b", "tid mode time ip addr");
	compare_samples("--itrace=i5iy500l4g8", "event tid mode time ip period chain branch_flags");
}
