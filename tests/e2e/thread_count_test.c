/* No output depends on the number of threads, or on when the block store starts anew. */
#include "tests/rig/emulate/encode_etm.h"
#include "tests/rig/emulate/encode_spe.h"
#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"

#define THREE_CPUS                                                                              \
	{                                                                                       \
		.per_cpu = true, .cpus = 3, .virtual_time = true, .unit = UNIT_ETE, .raw = true \
	}

static const char *checksums(const char *options, unsigned threads)
{
	must(run_traceinject("-i perf.data -o out --summary summary.json --threads %u %s", threads,
			     options));
	return must(run_shell("cksum <out && jq -c 'del(.seconds, .options)' summary.json")).out;
}

static void expect_the_same_for_any_count(const char *options)
{
	const char *alone = checksums(options, 1);

	ck_assert_str_eq(checksums(options, 2), alone);
	ck_assert_str_eq(checksums(options, 7), alone);
	ck_assert_str_eq(checksums(options, 64), alone);
}

static const char *const etm_options[] = {
	"",
	"--itrace=i1000il64",
	"--itrace=i3usg16",
	"--itrace=cr -z",
	"--format=autofdo --binary app",
	"--format=llvm --binary app",
	"--format=bolt --binary app",
	"--format=folded",
	"--format=functions",
	"--format=timeline",
	"--format=instructions",
	"--format=pprof",
};

TEST_LOOP(thread_count, does_not_change_what_etm_gives, COUNT_OF(etm_options))
{
	struct run_etm_options options = {
		.scene = THREE_CPUS,
		.timestamp_atoms = 2,
		.processes = 3,
		.turn_steps = 150000,
	};

	ck_assert_uint_gt(run_to_etm(run_program("branchy", "9000"), options).packet_bytes,
			  1 << 19);
	must(run_shell("ln -s '%s' app", program_path("branchy")));
	expect_the_same_for_any_count(etm_options[iteration]);
}

static const char *const stack_options[] = {
	"--itrace=i13ig32e",
	"--itrace=i1000iglcr",
	"--format=folded --weight=time",
	"--format=functions --time 30%-60%",
	"--format=pprof --itrace=i50ns",
	"--format=instructions --time 30%-60%",
	"--format=timeline --min-duration 0",
	"--format=timeline --time 10%-20%,50%-70%",
};

/* Threads with signals and longjmp() take short turns on the CPUs, and enter a kernel. */
TEST_LOOP(thread_count, does_not_change_stacks_that_move_between_cpus, 2 * COUNT_OF(stack_options))
{
	const struct run_etm_options options = {
		.scene = THREE_CPUS,
		.timestamp_atoms = 2,
		.processes = 5,
		.turn_steps = 1500,
		.kernel = run_program("kernel", "50"),
		.syscall_period = 500,
	};

	run_to_etm(run_program(iteration % 2 ? "threads" : "calls", NULL), options);
	expect_the_same_for_any_count(rig_format("--code-dir . %s", stack_options[iteration / 2]));
}

TEST_LOOP(thread_count, does_not_change_what_spe_gives, 4)
{
	static const char *const options[] = { "--itrace=iMbl", "--format=instructions",
					       "--format=records", "--format=pprof" };

	run_to_spe(run_program("branchy", "3000"),
		   (struct run_spe_options){ .spe.scene = SPE_PER_CPU(3), .records = 50000 });
	expect_the_same_for_any_count(options[iteration]);
}

/* Each instruction is a block, and they are more than a store takes. */
TEST(thread_count, does_not_change_what_more_code_than_one_store_holds_gives)
{
	enum {
		BLOCKS = 2500000
	};
	uint32_t *code = rig_alloc(BLOCKS * sizeof(*code));
	struct scene *scene;

	for (size_t i = 0; i < BLOCKS; i++)
		code[i] = ASM_B(4);
	scene = scene_with_app(
		TIMED,
		(struct tiny_elf){ .address = APP_TEXT, .code = code, .code_count = BLOCKS });
	for (size_t i = 0; i < BLOCKS; i += 10) {
		trace_at(scene, APP_TEXT + 4 * i, "EEEEEEEEEE");
		etm_timestamp(scene_etm(scene), 1000 + i);
	}
	scene_finish(scene);
	assert_samples("--itrace=i1000000i", "ip", "3d18fc, 7a21fc");
	ck_assert_uint_eq(summary_number(".instructions"), BLOCKS);
	expect_the_same_for_any_count("--itrace=i1000il8");
	expect_the_same_for_any_count("--format=llvm --binary app");
}
