/* Lost bytes, files that the trace refutes, and chains that are cut. */
#include <unistd.h>

#include "tests/e2e/cli_captures.h"
#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"

/* Returns the bytes from the first atom in missing code to the last before known code. */
static size_t record_detour(unsigned rounds)
{
	struct scene *scene = scene_with_app(TIMELESS, APP(ASM_BLR(1), ASM_B_NE(-4)));
	struct etm_writer *etm = scene_etm(scene);
	size_t lost;

	trace_at(scene, 0x1000, "E");
	etm_address(etm, 0x50000);
	lost = etm_bytes(etm)->size;
	for (unsigned i = 0; i < rounds; i++) {
		etm_atoms(etm, "ENNEE NE");
		etm_address(etm, 0x50000 + 4 * (i % 1000));
	}
	etm_address(etm, 0x1004);
	lost = etm_bytes(etm)->size - lost;
	etm_atom(etm, false);
	scene_finish(scene);
	return lost;
}

TEST_LOOP(etm_losses, in_missing_code_are_counted_to_the_byte, 4)
{
	size_t lost = record_detour(iteration / 2 ? 100000 : 3);

	must(try_decoding(iteration % 2 ? "--decoder=opencsd" : "--threads 3"));
	ck_assert_uint_eq(summary_number(".loss.bytes"), lost);
	ck_assert_uint_eq(summary_number(".missing_code[0].loss.bytes"), lost);
}

/* The loop's two instructions take 100 ns, and each of its calls of missing code 30,000. */
static void record_timed_detours(void)
{
	struct scene *scene = scene_with_app(TIMED, APP(ASM_BLR(1), ASM_B_NE(-4)));
	struct etm_writer *etm = scene_etm(scene);
	uint64_t time = 1000;

	trace_at(scene, 0x1000, "");
	etm_timestamp(etm, time);
	for (unsigned call = 0; call < 3; call++) {
		etm_atoms(etm, "E");
		etm_timestamp(etm, time += 50);
		etm_address(etm, 0x50000);
		for (unsigned i = 0; i < 3000; i++) {
			if (i % 7 == 0 && i < 2000)
				etm_address(etm, 0x50000 + 4 * i);
			etm_atoms(etm, "EN");
			etm_timestamp(etm, time += 10);
		}
		etm_address(etm, 0x1004);
		etm_atoms(etm, "E");
		etm_timestamp(etm, time += 50);
	}
	scene->now.time = time + 100;
	scene_finish(scene);
}

TEST(etm_losses, in_missing_code_keep_their_time_from_the_code_around_them)
{
	const char *lost;

	record_timed_detours();
	assert_samples("--itrace=i1i", "time", "1050, 31100, 31150, 61200, 61250, 91300");
	assert_samples("--itrace=i50ns", "ip", "1000, 1004, 1000, 1004, 1000, 1004");
	lost = summary_value(".loss.bytes");
	must(try_decoding("--decoder=opencsd"));
	ck_assert_str_eq(summary_value(".loss.bytes"), lost);
}

TEST(etm_losses, above_the_limit_fail_the_run)
{
	record_detour(30);
	assert_contains(try_decoding("--max-loss 50").err, "% of the trace was lost");
	ck_assert_int_ne(access("out.data", F_OK), 0);
	assert_contains(must(try_decoding("--max-loss 99.5%")).err, "% of the trace, 1 gap");
	unlink("out.data");
	expect_usage_error("--max-loss nan", "from 0 to 100");
	expect_usage_error("--max-loss 101", "from 0 to 100");
	must(try_decoding("--max-loss 0"));
}

TEST(etm_losses, keep_a_contradicted_file_out_of_the_build_ids)
{
	struct scene *scene = scene_with_app(TIMELESS, APP(ASM_B_NE(4), ASM_B(-4)));

	trace_at(scene, 0x1000, "NN");
	scene_finish(scene);
	write_code("app", identified(BUILD_ID_A, APP(ASM_B_NE(4), ASM_B(-4))));
	must(try_decoding("--no-code-check"));
	assert_contains(run_perf("buildid-list -i out.data").out, BUILD_ID_A);
	must(try_decoding(""));
	ck_assert_uint_eq(summary_number(".loss.by_cause.code_mismatch"), 1);
	ck_assert_ptr_null(strstr(run_perf("buildid-list -i out.data").out, BUILD_ID_A));
}

TEST(etm_losses, include_the_callers_that_a_chain_has_no_room_for)
{
	struct scene *scene = scene_with_app(TIMELESS, APP(ASM_BL(0)));

	trace_at(scene, 0x1000, "EEEEE");
	scene_finish(scene);
	assert_contains(must(try_decoding("--itrace=i1ig3")).err, "2 of 5 call chains were cut");
	must(try_decoding("--itrace=i1ig5"));
	ck_assert_uint_eq(summary_number(".cut_call_chains"), 0);
}
