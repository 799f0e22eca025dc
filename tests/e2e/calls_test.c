/* Folded stacks, function tables and timelines of scripted trace. */
#include "tests/e2e/cli_captures.h"
#include "tests/rig/check/expect.h"
#include "tests/rig/emulate/encode_etm.h"
#include "tests/rig/route.h"
#include "tests/rig/test.h"
#include "tests/rig/write/brbe_scene.h"
#include "tests/rig/write/etm_script.h"
#include "tests/rig/write/spe_scene.h"

/* outer calls inner for ever, from 0x1000; inner, at 0x1008, loops and returns. */
#define NESTED_CODE .address = APP_TEXT, CODE(ASM_BL(8), ASM_B(-4), ASM_NOP, ASM_B_NE(-4), ASM_RET)
#define NESTED_AS(outer, inner) \
	((struct tiny_elf){ NESTED_CODE, SYMBOLS({ outer, 0, 8 }, { inner, 8, 12 }) })
#define NESTED NESTED_AS("outer", "inner")

static const char *written(const char *format, const char *options)
{
	return one_line(must(run_traceinject("-i perf.data --format=%s %s", format, options)).out);
}

/* "name begin duration", in nanoseconds and in the order in which they begin. */
static const char *slices(const char *options)
{
	return written(
		"timeline",
		rig_format(
			"%s -o t.json && jq -r '.traceEvents | sort_by(.ts)[] | select(.ph == \"X\") | "
			"\"\\(.name) \\(.ts * 1000 | round) \\(.dur * 1000 | round)\"' t.json",
			options));
}

static void return_to_outer(struct scene *scene)
{
	etm_atom(scene_etm(scene), true);
	etm_address(scene_etm(scene), 0x1004);
}

static void record_one_call(struct scene_options options, struct tiny_elf code)
{
	struct scene *scene = scene_with_app(options, code);

	trace_at(scene, 0x1000, "EEN");
	return_to_outer(scene);
	etm_atom(scene_etm(scene), true);
	scene_finish(scene);
}

TEST(calls, without_time_an_instruction_is_a_nanosecond_and_the_summary_says_so)
{
	record_one_call(TIMELESS, NESTED);
	ck_assert_str_eq(written("folded", ""), "app;outer 2, app;outer;inner 5");
	ck_assert_str_eq(written("folded", "--weight=time"), "app;outer 2, app;outer;inner 5");
	ck_assert_str_eq(written("functions", "| cut -d, -f1,3-11 | tail -n +2"),
			 "inner,1,5,5,,,,,,, outer,0,2,7,,,,,,");
	ck_assert_str_eq(slices(""), "outer 0 7, inner 1 5");
	ck_assert_str_eq(slices("--min-duration 6ns"), "outer 0 7");
	assert_contains(run_traceinject("-i perf.data --format=timeline").err,
			"an instruction counts as a nanosecond");
}

TEST(calls, time_that_was_turned_off_is_not_blamed_on_the_trace)
{
	record_one_call(TIMED, NESTED);
	assert_contains(run_traceinject("-i perf.data --format=functions --itrace=Z").err,
			"--itrace=Z turns trace time off");
}

TEST(calls, a_trace_that_starts_deep_in_a_stack_has_the_callers_that_it_returns_to)
{
	struct scene *scene = scene_with_app(TIMELESS, NESTED);

	trace_at(scene, 0x1008, "N");
	return_to_outer(scene);
	etm_atoms(scene_etm(scene), "EEN");
	scene_finish(scene);
	ck_assert_str_eq(written("folded", ""),
			 "app;[unknown];outer 2, app;[unknown];outer;inner 5");
}

TEST(calls, no_stack_and_no_slice_goes_through_a_loss)
{
	struct scene *scene = scene_with_app(TIMED, NESTED);

	trace_between(scene, 0x1000, "EE", 1000, 1030);
	etm_overflow(scene_etm(scene));
	trace_between(scene, 0x1008, "E", 2000, 2020);
	scene_finish(scene);
	ck_assert_str_eq(written("folded", "--weight=time"),
			 "app;[unknown];inner 20, app;outer 10, app;outer;inner 20");
	assert_contains(slices("--time 0,"), " 30, inner ");
	ck_assert_str_eq(
		one_line(
			must(run_shell(
				     "jq -r '.traceEvents | sort_by(.ts)[] | select(.ph == \"X\") | \"\\(.name) \\(.dur * 1000 | round)\"' t.json"))
				.out),
		"outer 30, inner 20, [lost trace] 970, inner 20");
}

TEST(calls, an_interrupt_lies_on_top_of_what_it_interrupts)
{
	struct scene *scene = scene_with_app(WITH_KERNEL, NESTED);

	scene_kernel(scene, "vmlinux", HANDLER, 0);
	trace_at(scene, 0x1000, "E");
	handle_exception(scene, EXC_IRQ, 0x100c, 0x100c);
	etm_atom(scene_etm(scene), false);
	scene_finish(scene);
	ck_assert_str_eq(written("folded", "-k vmlinux"),
			 "app;outer 1, app;outer;inner 2, app;outer;inner;_text_[k] 2");
	ck_assert_str_eq(slices("-k vmlinux"), "outer 0 5, inner 1 4, [interrupt] 2 2, _text 2 2");
}

TEST(calls, a_thread_keeps_its_stack_while_the_kernel_runs_another)
{
	struct scene_options options = SYSTEM_WIDE(1);

	options.kernel = true;

	struct scene *scene = scene_with_app(options, NESTED);

	scene_kernel(scene, "vmlinux", KERNEL(ASM_ISB, ASM_ERET), 0);
	scene_thread(scene, 101, "worker");
	trace_between(scene, 0x1000, "E", 1000, 1010);
	for (int turn = 0; turn < 2; turn++) {
		etm_exception(scene_etm(scene), EXC_IRQ, turn ? 0x100c : 0x1008);
		etm_address_context(scene_etm(scene), KERNEL_TEXT, current_context(scene, 1));
		etm_atom(scene_etm(scene), true);
		scene->now.tid = turn ? APP_PID : 101;
		etm_address_context(scene_etm(scene), KERNEL_TEXT + 4, current_context(scene, 1));
		return_from_exception(scene, 0x1008, 0);
	}
	etm_atom(scene_etm(scene), false);
	etm_timestamp(scene_etm(scene), 1080);
	scene->now.time = 2000;
	scene_finish(scene);
	ck_assert_str_eq(
		written("folded", "-k vmlinux"),
		"app;outer 1, app;outer;inner 2, app;outer;inner;_text_[k] 2, "
		"worker;[unknown];_text_[k] 1, worker;[unknown];inner 1, worker;[unknown];inner;_text_[k] 1");
	assert_contains(slices("-k vmlinux --tid 100"), "[switched out] ");
	ck_assert_str_eq(
		one_line(
			must(run_shell(
				     "jq -r '.traceEvents[] | \"\\(.tid) \\(.args.name // empty)\"' t.json"))
				.out),
		"100 app, 100 app");
}

TEST(calls, a_call_into_missing_code_is_shown_as_such)
{
	struct scene *scene = scene_with_app(TIMED, named("outer", APP(ASM_BLR(1), ASM_B(-4))));

	trace_between(scene, 0x1000, "", 1000, 1000);
	etm_atom(scene_etm(scene), true);
	etm_address(scene_etm(scene), 0x9000);
	etm_timestamp(scene_etm(scene), 1010);
	etm_atom(scene_etm(scene), true);
	etm_address(scene_etm(scene), 0x1004);
	etm_timestamp(scene_etm(scene), 1500);
	etm_atom(scene_etm(scene), true);
	etm_timestamp(scene_etm(scene), 1510);
	scene->now.time = 2000;
	scene_finish(scene);
	ck_assert_str_eq(written("folded", ""), "app;outer 2");
	assert_contains(slices(""), "[missing code] ");
}

TEST(calls, a_thread_has_the_name_that_it_had_at_the_time)
{
	struct scene *scene = scene_with_app(TIMED, NESTED);

	trace_between(scene, 0x1000, "E", 1000, 1010);
	scene_aux(scene, 0);
	scene->now.time = 1500;
	capture_comm(scene_capture(scene), scene->now, "a;b\n");
	trace_between(scene, 0x1008, "E", 2000, 2020);
	scene_finish(scene);
	ck_assert_str_eq(written("folded", ""), "a:b\\x0a;outer;inner 2, app;outer 1");
}

TEST(calls, names_stay_text)
{
	record_one_call(TIMELESS, NESTED_AS("=cmd(\"a,b\")", "x;\033[2J\xff"));
	ck_assert_str_eq(written("folded", "| tail -n 1"), "app;=cmd(\"a,b\");x:\\x1b[2J\\xff 5");
	assert_contains(written("functions", ""), ", \"x;\\x1b[2J\\xff\",/");
	assert_contains(written("functions", ""), ", \"'=cmd(\"\"a,b\"\")\",/");
	ck_assert_str_eq(slices(""), "=cmd(\"a,b\") 0 7, x;\033[2J\xc3\xbf 1 5");
}

TEST(calls, cpp_and_rust_names_are_demangled)
{
	record_one_call(TIMELESS, NESTED_AS("_ZN2ns1fEi", "_RNvCs1234_5crate4work"));
	ck_assert_str_eq(written("folded", "| tail -n 1"), "app;ns::f(int);crate::work 5");
	record_one_call(TIMELESS,
			NESTED_AS("_ZN4core3ptr13drop_in_place17h0123456789abcdefE", "_Zbroken"));
	ck_assert_str_eq(written("folded", "| tail -n 1"),
			 "app;core::ptr::drop_in_place;_Zbroken 5");
}

TEST(calls, a_name_that_would_unfold_without_end_stays_mangled)
{
	const char *name = "_Z1f1A1BIS_S_E";

	for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
		name = rig_format("%sS0_IS%c_S%c_E", name, *digit, *digit);
	record_one_call(TIMELESS, NESTED_AS("outer", name));
	assert_contains(written("folded", ""), name);
}

static void record_dynamic(const char *preparation)
{
	must(run_shell("cp '%s' app", program_path("dynamic")));
	run_to_etm(run_record((const char *[]){ "./app", NULL }, UINT64_MAX),
		   (struct run_etm_options){ 0 });
	must(run_shell(
		"copy=aarch64-linux-gnu-objcopy; $copy --only-keep-debug app symbols && $copy --strip-all app && %s",
		preparation));
}

TEST_LOOP(calls, a_stripped_program_has_its_names_from_elsewhere, 3)
{
	static const char *const preparations[] = {
		"$copy --add-gnu-debuglink=symbols app",
		"mkdir debug && mv symbols debug/",
		"$copy --strip-debug symbols && xz symbols && $copy --add-section .gnu_debugdata=symbols.xz app",
	};

	record_dynamic(preparations[iteration]);
	assert_contains(written("folded", iteration == 1 ? "--code-dir debug" : ""),
			";compare_words ");
}

TEST(calls, code_without_a_symbol_is_named_for_its_file)
{
	record_dynamic("rm symbols && $copy --rename-section .eh_frame=.unknown app");
	assert_contains(written("folded", ""), ";[app];puts@plt ");
}

TEST(calls, a_kernel_without_an_image_has_the_names_of_kallsyms)
{
	struct scene *scene = spe_scene_new((struct spe_options){ .scene = SPE_PER_CPU(1) });
	const char *kallsyms = "ffff800008000000 T _text\nffff800008000010 t idle\n";

	scene_process(scene, APP_PID, "app");
	spe_sample(scene, (struct spe_op){ .pc = KERNEL_TEXT + 0x14, .el = 1 });
	spe_finish(scene);
	rig_write_text("kallsyms", kallsyms);
	ck_assert_str_eq(written("folded", "--kallsyms kallsyms"), "app;idle_[k] 1");
}

TEST_LOOP(calls, spe_and_brbe_give_one_frame_for_each_record, 2)
{
	struct scene *scene = iteration ? brbe_app((struct brbe_options){ 0 }) : spe_app();

	scene_map(scene, "app", NESTED);
	for (uint64_t pc = 0x1004; pc <= 0x100c; pc += 4) {
		if (iteration)
			BRBE_SAMPLE(scene, pc, brbe_entry(0x1000, 0x1008, BRBE_TYPE(CALL)));
		else
			spe_sample(scene, (struct spe_op){ .pc = pc });
	}
	(iteration ? scene_finish : spe_finish)(scene);
	ck_assert_str_eq(written("folded", ""), "app;inner 2, app;outer 1");
	ck_assert_str_eq(written("functions", "| cut -d, -f1,3-11 | tail -n +2"),
			 "inner,,2,,,,,,,, outer,,1,,,,,,,");
	assert_contains(run_traceinject("-i perf.data --format=timeline").err,
			"a timeline needs ETM trace");
}

TEST(calls, recordings_add_up_and_each_has_a_timeline_of_its_own)
{
	record_one_call(TIMELESS, NESTED);
	must(run_shell("mkdir in && cp perf.data in/a && cp perf.data in/b"));
	ck_assert_str_eq(one_line(must(run_traceinject("--format=folded in")).out),
			 "app;outer 4, app;outer;inner 10");
	must(run_traceinject("--format=timeline -o out in"));
	ck_assert_str_eq(must(run_traceinject("--format=timeline in/a")).out,
			 (const char *)rig_read_file("out/b").data);
}

TEST(calls, a_long_timeline_keeps_under_its_size_by_itself)
{
	struct scene *scene = scene_with_app(TIMELESS, NESTED_AS("outer", rig_format("%0999d", 0)));

	trace_at(scene, 0x1000, "");
	for (unsigned i = 0; i < 150000; i++) {
		etm_atoms(scene_etm(scene), i % 100 ? "EN" : "EEEEN");
		return_to_outer(scene);
		etm_atom(scene_etm(scene), true);
	}
	scene_finish(scene);
	assert_contains(must(run_traceinject("-i perf.data --format=timeline -o t.json")).err,
			"Wrote    1,501 slices of at least 5 ns (automatic");
}

TEST(calls, relative_times_count_from_the_start_that_the_summary_gives)
{
	struct scene *scene = scene_new(TIMED);

	scene->now.time = 5000000000;
	start_app(scene, LOOP);
	trace_between(scene, 0x1000, "EEEE", 5001000000, 5001008000);
	scene_finish(scene);
	ck_assert_str_eq(decoded("--itrace=i1i --time +0.002ms,+3us", "time"),
			 "5001002000, 5001003000");
	assert_contains(must(try_options("")).err, " ms, from 5.001000 s\n");
	for (const char *bad = "+1\0+1ms,2\0+2ms,+1ms\0+ms\0001,+1ms\0"; *bad;
	     bad += strlen(bad) + 1)
		ck_assert_int_eq(try_options(rig_format("--time %s", bad)).status, 2);
}

TEST(calls, time_before_a_window_does_not_count_for_its_first_instruction)
{
	struct scene *scene = scene_with_app(TIMED, named("loop", LOOP));

	trace_between(scene, 0x1000, "E", 1000, 2000);
	etm_atom(scene_etm(scene), true);
	etm_timestamp(scene_etm(scene), 2010);
	scene->now.time = 3000;
	scene_finish(scene);
	ck_assert_str_eq(written("folded", "--weight=time --time 0.000002001,"), "app;loop 9");
	assert_contains(written("functions", "--time 0.000002001,"), "\"0.000002001,0.000002010\"");
}

/* The frame outlasts every piece, and the calls from it repeat, so stitching steps over them. */
TEST_LOOP(calls, a_long_loop_of_calls_has_every_instruction_in_its_place, 2)
{
	struct scene *scene = scene_with_app(TIMELESS, NESTED);

	for (unsigned i = 0; i < 100000; i++) {
		if (i % 1000 == 0)
			trace_at(scene, 0x1000, "");
		etm_atoms(scene_etm(scene), "EN");
		return_to_outer(scene);
		etm_atom(scene_etm(scene), true);
	}
	scene_finish(scene);
	ck_assert_str_eq(
		written("functions",
			rig_format("--threads %d | cut -d, -f1,3-5 | tail -n +2", 1 + iteration)),
		"inner,100000,300000,300000, outer,0,200000,500000");
}

/* Of 100,000 frames, the older half is forgotten twice. */
TEST_LOOP(calls, a_runaway_recursion_counts_once, 2)
{
	struct scene *scene = scene_with_app(TIMELESS, named("again", APP(ASM_NOP, ASM_BL(-4))));

	trace_at(scene, 0x1000, "");
	for (unsigned i = 0; i < 100000; i++)
		etm_atom(scene_etm(scene), true);
	scene_finish(scene);
	ck_assert_str_eq(
		written("functions",
			rig_format("--threads %d | cut -d, -f1,3-5 | tail -n +2", 1 + iteration)),
		"again,99999,200000,200000");
}

static long peak_kib(const char *options)
{
	return must(run_traceinject("-i perf.data -o out --threads 1 %s", options)).peak_kib;
}

/* f and g call each other at random, as in a walk down a tree, so nearly every stack is new. */
static void record_walks(unsigned count)
{
	enum {
		F = 0x1008,
		G = 0x1024,
		DEPTH = 60
	};
#define WALKER(f, g) ASM_B_NE(12), ASM_BL(f), ASM_RET, ASM_B_NE(12), ASM_BL(g), ASM_RET, ASM_RET
	struct scene *scene = scene_with_app(
		TIMELESS,
		((struct tiny_elf){ .address = APP_TEXT,
				    CODE(ASM_BL(8), ASM_B(-4), WALKER(-4, 12), WALKER(-32, -16)),
				    SYMBOLS({ "main", 0, 8 }, { "f", 8, 28 }, { "g", 36, 28 }) }));

	for (uint64_t walk = 1; walk <= count; walk++) {
		uint64_t turns = walk * UINT64_C(0x9e3779b97f4a7c15), back[DEPTH + 1] = { 0x1004 };

		trace_at(scene, 0x1000, "E");
		for (uint64_t depth = 1, at = F; depth <= DEPTH; depth++, turns >>= 1) {
			etm_atoms(scene_etm(scene), turns & 1 ? "ENE" : "NE");
			back[depth] = at + (turns & 1 ? 20 : 8);
			at = turns & 1 ? G : F;
		}
		etm_atoms(scene_etm(scene), "EE");
		for (size_t depth = DEPTH + 1; depth--;) {
			etm_atom(scene_etm(scene), true);
			etm_address(scene_etm(scene), back[depth]);
		}
		etm_atom(scene_etm(scene), true);
	}
	scene_finish(scene);
}

TEST_WITH(calls, a_function_table_takes_no_memory_for_its_stacks,
	  .lacks = lacks_unsanitized_product)
{
	record_walks(6000);

	long few = peak_kib("--format=functions");

	record_walks(60000);
	ck_assert_int_le(peak_kib("--format=functions"), few + (32 << 10));
	assert_contains(written("functions", "| cut -d, -f1,3-5"), "main,0,120000,");
}

TEST_WITH(calls, trace_whose_timestamps_are_0_or_absent_is_not_held_decoded, .iterations = 2,
	  .lacks = lacks_unsanitized_product)
{
	struct scene *scene = scene_with_app(SYSTEM_WIDE(1), named("loop", LOOP));
	char atoms[4801] = "";

	memset(atoms, 'E', sizeof(atoms) - 1);
	for (unsigned i = 0; i < 16000; i++) {
		trace_at(scene, 0x1000, atoms);
		if (iteration)
			etm_timestamp(scene_etm(scene), 0);
	}
	scene->now.time = 1000000;
	scene_finish(scene);
	/* Decoded, it takes 300 MB. Without any timestamp, a limited part of that waits for one. */
	ck_assert_int_le(peak_kib("--format=folded"), (iteration ? 48 : 192) << 10);
	ck_assert_str_eq(must(run_shell("cat out")).out, "app;loop 153600000\n");
}

TEST_WITH(calls, threads_that_each_start_the_next_keep_the_name_and_are_forgotten,
	  .lacks = lacks_unsanitized_product)
{
	struct scene *scene = scene_with_app(SYSTEM_WIDE(1), named("loop", LOOP));

	for (int tid = APP_PID + 1; tid <= APP_PID + 40000; tid++) {
		struct stamp parent = scene->now;

		scene->now.tid = tid;
		scene->now.time += 1000000;
		capture_fork(scene_capture(scene), scene->now, parent.pid, parent.tid);
		parent.time = scene->now.time + 1;
		capture_exit(scene_capture(scene), parent);
		trace_between(scene, 0x1004, "N", scene->now.time + 10, scene->now.time + 20);
		scene_aux(scene, 0);
		if (tid % 100 == 0)
			scene_drain(scene);
	}
	scene_finish(scene);

	long usual = peak_kib("--itrace=i1000ig");

	ck_assert_int_le(peak_kib("--format=folded"), usual + (4 << 10));
	ck_assert_str_eq(must(run_shell("cat out")).out, "app;[unknown];loop 40000\n");
}
