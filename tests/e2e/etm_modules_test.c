/* Kernel modules, assembled and then linked as the kernel would. */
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

static struct scene *scene_with_module_and_kernel(size_t packing, uint64_t slide)
{
	struct scene *scene = scene_new(WITH_KERNEL);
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
	scene_kernel(scene, "image", kernel, slide);
	capture_mmap(scene->capture, (struct stamp){ .pid = -1, .event = SCENE_DUMMY_EVENT },
		     module);
	start_app(scene, LOOP);
	return scene;
}

static void record_module(size_t packing)
{
	struct scene *scene = scene_with_module_and_kernel(packing, KERNEL_SLIDE);
	struct etm_writer *etm = scene_etm(scene);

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

/* The kernel is 4 GiB away. A sync point may fall in the veneer, or the trace go straight on. */
TEST_WITH(etm_modules, keep_their_callers_across_a_veneer, .iterations = 2,
	  .lacks = lacks_module_tools)
{
	const uint64_t slide = UINT64_C(1) << 30, exported = KERNEL_TEXT + slide + 4;
	struct scene *scene = scene_with_module_and_kernel(0, slide);
	struct etm_writer *etm = scene_etm(scene);

	trace_in_kernel(scene, MODULE_TEXT + 4, 1, "E");
	if (iteration)
		etm_address(etm, MODULE_TEXT + 0x80);
	else
		etm_atoms(etm, "E");
	etm_address(etm, exported);
	etm_atoms(etm, "E");
	etm_address(etm, MODULE_TEXT + 8);
	etm_atom(etm, false);
	scene_finish(scene);
	assert_native_samples("--itrace=i1i -k image", "ip",
			      "ffff800007000004, ffff800048000004, ffff800007000008");
	ck_assert_str_eq(summary_losses(), "undecided=1");
	assert_contains(must(run_traceinject("-i perf.data -k image --format=folded")).out,
			";entry_[k];exported_[k] 1\n");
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
