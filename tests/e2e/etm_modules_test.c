/* Assembled kernel code: modules, and the tables of what is patched when code is loaded. */
#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"

#define CROSS_CC "aarch64-linux-gnu-gcc"
#define MODULE_TEXT 0xffff800007000000ULL

/* Both calls are relocations, which in the file lead nowhere. */
static const char module_source[] = ".text\n"
				    ".globl entry, helper\n"
				    "entry: bl helper\n"
				    "bl exported\n"
				    "b.ne entry\n"
				    "helper: ret\n";

static const struct {
	const char *suffix;
	const char *command;
} packings[] = { { "", "true" }, { ".gz", "gzip" }, { ".xz", "xz" } };

static const char *lacks_module_tools(void)
{
	static const char *const tools[] = { CROSS_CC, "gzip", "xz" };

	for (size_t i = 0; i < COUNT_OF(tools); i++)
		if (!program_is_installed(tools[i]))
			return tools[i];
	return NULL;
}

static void record_module(size_t packing)
{
	struct scene *scene = scene_new(WITH_KERNEL);
	struct etm_writer *etm = scene_etm(scene);
	struct tiny_elf kernel = { .address = KERNEL_TEXT,
				   CODE(ASM_NOP, ASM_RET),
				   SYMBOLS({ "_text", 0, 0 }, { "exported", 4, 0 }) };
	struct rig_mapping module = {
		.start = MODULE_TEXT,
		.size = 0x1000,
		.path = rig_format("%s/demo.ko%s", rig_absolute("."), packings[packing].suffix),
		.cpumode = PERF_RECORD_MISC_KERNEL,
	};

	rig_write_text("demo.s", module_source);
	must(run_shell(CROSS_CC " -c -o demo.ko demo.s && %s demo.ko", packings[packing].command));
	scene_kernel(scene, "image", kernel, KERNEL_SLIDE);
	capture_mmap(scene->capture, (struct stamp){ .pid = -1, .event = SCENE_DUMMY_EVENT },
		     module);
	start_app(scene, LOOP);
	trace_in_kernel(scene, MODULE_TEXT, 1, "EE");
	etm_address(etm, MODULE_TEXT + 4);
	etm_atoms(etm, "EE");
	etm_address(etm, MODULE_TEXT + 8);
	etm_atom(etm, false);
	scene_finish(scene);
}

TEST_WITH(etm_modules, have_their_calls_relocated, .iterations = COUNT_OF(packings),
	  .lacks = lacks_module_tools)
{
	record_module(iteration);
	assert_samples("--itrace=i1i -k image", "ip",
		       "ffff800007000000, ffff80000700000c, ffff800007000004, ffff800008200004, "
		       "ffff800007000008");
	ck_assert_str_eq(summary_losses(), "");
}

TEST_WITH(etm_modules, have_profiles_and_function_names, .lacks = lacks_module_tools)
{
	record_module(0);
	ck_assert_str_eq(
		must(run_traceinject("-i perf.data -k image --format=llvm --binary demo.ko")).out,
		"4\n0-0:1\n4-4:1\n8-8:1\nc-c:1\n4\n0->8:1\n0->c:1\n4->0:1\nc->4:1\n");
	assert_contains(must(run_traceinject("-i perf.data -k image --format=folded")).out,
			";entry_[k];helper_[k] 1\n");
}

TEST_WITH(etm_modules, do_not_follow_a_call_that_cannot_be_resolved, .lacks = lacks_module_tools)
{
	record_module(0);
	assert_samples("--itrace=i1i", "ip",
		       "ffff800007000000, ffff80000700000c, ffff800007000004, ffff800007000008");
	ck_assert_str_eq(summary_losses(), "missing_code=1");
}

/* A module at KERNEL_TEXT, in a scene that is still open. */
static struct scene *scene_with_module(const char *path)
{
	struct scene *scene = scene_with_app(WITH_KERNEL, LOOP);

	capture_mmap(scene->capture, (struct stamp){ .pid = -1, .event = SCENE_DUMMY_EVENT },
		     (struct rig_mapping){ .start = KERNEL_TEXT,
					   .size = 0x1000,
					   .path = path,
					   .cpumode = PERF_RECORD_MISC_KERNEL });
	trace_at(scene, 0x1000, "N");
	return scene;
}

/*
 * lld leaves the two placeholders in front, and not executable. There is room for three veneers
 * and a spare one, and then for ftrace's: the code starts at 48 + 12.
 */
static const char lld_module_source[] = ".section .plt, \"a\"; .byte 0\n"
					".section .init.plt, \"a\"; .byte 0\n"
					".section .text.ftrace_trampoline, \"a\"; .byte 0\n"
					".section .text.main, \"ax\"; .balign 4\n"
					".type entry, %function\n"
					"entry: nop; b.ne entry\n"
					"bl one; bl one; b one; bl two; bl entry\n"
					".section .init.text, \"ax\"; bl three\n";

TEST_WITH(etm_modules, from_lld_start_after_their_veneers, .iterations = 2,
	  .lacks = lacks_module_tools)
{
	struct scene *scene = scene_with_module("[my_demo]");
	const char *laps = iteration ? "1000, 1004, K+48, K+4c" : "1000, 1004, K+3c, K+40";
	uint64_t entry = KERNEL_TEXT + (iteration ? 0x48 : 0x3c);

	capture_string_feature(scene->capture, RIG_FEATURE_OSRELEASE,
			       iteration ? "5.15.0" : "6.12.0");
	trace_in_kernel(scene, entry, 1, "N");
	scene_finish(scene);
	rig_write_text("build/demo.s", lld_module_source);
	must(run_shell("cd build && " CROSS_CC " -c -o my-demo.ko demo.s && xz my-demo.ko"));
	assert_samples("--itrace=i1i --code-dir build", "ip", laps);
	assert_contains(summary_value(".assumed_code[0].reason"), ".plt");
	assert_samples("--itrace=i1i --code-dir build --no-code-check", "ip", "1000, 1004");
	rig_write_text("symbols",
		       rig_format("%llx t entry\t[my_demo]\n", (unsigned long long)entry));
	assert_samples("--itrace=i1i --code-dir build --no-code-check --kallsyms symbols", "ip",
		       laps);
	ck_assert_ptr_null(strstr(summary_value(".assumed_code"), ".plt"));
}

#define ALTERNATIVE(replacement, size)                                   \
	".section .altinstructions, \"a\"; .word site - ., " replacement \
	" - .; .hword 1; .byte 4, " size
#define JUMP_LABEL ".word site - ., other - .; .quad 0"

/* The instruction at K+04 of each, and the table that lists it. */
static const struct {
	const char *site, *table;
	bool is_sure;
} patchings[] = {
	{ "b other", ALTERNATIVE("other", "0"), false },
	{ "nop", ALTERNATIVE("other", "0"), false },
	{ "nop", ALTERNATIVE("a_branch", "4"), false },
	{ "nop", ALTERNATIVE("a_barrier", "4"), false },
	{ "b other", ALTERNATIVE("a_load", "4"), false },
	{ "nop", ALTERNATIVE("a_load", "4"), true },
	{ "mov x0, 0", ALTERNATIVE("other", "0"), true },
	{ "nop", ".section __jump_table, \"aw\"; " JUMP_LABEL, false },
	{ "b other", ".section __jump_table, \"aw\"; " JUMP_LABEL, false },
	/* Last, as only a vmlinux has this form. */
	{ "nop",
	  ".section .rodata; __start___jump_table: " JUMP_LABEL "; __stop___jump_table:", false },
};

static void expect_patched_code(struct scene *scene, size_t patching, const char *build,
				const char *options)
{
	bool is_sure = patchings[patching].is_sure;

	rig_write_text("code.s",
		       rig_format("_text: nop; site: %s; b.ne _text; after: nop; b.ne after\n"
				  "other: nop; b.ne other\n"
				  "a_branch: b other; a_barrier: isb; a_load: ldr x0, [x1]\n%s\n",
				  patchings[patching].site, patchings[patching].table));
	must(run_shell(CROSS_CC " code.s %s", build));
	trace_in_kernel(scene, KERNEL_TEXT, 1, "E");
	trace_in_kernel(scene, KERNEL_TEXT + 12, 1, "N");
	scene_finish(scene);
	assert_samples(options, "ip",
		       is_sure ? "1000, 1004, K+00, K+04, K+08, K+0c, K+10"
			       : "1000, 1004, K+00, K+0c, K+10");
	ck_assert_str_eq(summary_losses(), is_sure ? "" : "missing_code=1");
	if (!is_sure)
		assert_contains(summary_value(".missing_code[0].remedy"), "--kcore");
}

TEST_WITH(etm_modules, and_the_kernel_stop_where_a_branch_may_have_been_patched,
	  .iterations = COUNT_OF(patchings), .lacks = lacks_module_tools)
{
	struct scene *scene = scene_with_app(WITH_KERNEL, LOOP);

	scene_kernel(scene, "image", placed_at(KERNEL_TEXT - KERNEL_SLIDE, long_loop(16)),
		     KERNEL_SLIDE);
	trace_at(scene, 0x1000, "N");
	expect_patched_code(
		scene, iteration,
		"-o image -nostdlib -static -Wl,--build-id=none,-e0,-Ttext=0xffff800007e00000",
		"--itrace=i1i -k image");
}

TEST_WITH(etm_modules, stop_where_a_branch_may_have_been_patched,
	  .iterations = COUNT_OF(patchings) - 1, .lacks = lacks_module_tools)
{
	expect_patched_code(scene_with_module(rig_format("%s/demo.ko", rig_absolute("."))),
			    iteration, "-c -o demo.ko", "--itrace=i1i");
}
