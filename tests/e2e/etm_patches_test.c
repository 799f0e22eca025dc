/* Kernel code that was patched in ways that its file does not show. */
#include <elf.h>

#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"

#define CROSS_CC "aarch64-linux-gnu-gcc"
#define K(offset) (KERNEL_TEXT + (offset))

#define ALTERNATIVE(site, replacement, capability, size)                         \
	".pushsection .altinstructions, \"a\"; .word " site " - ., " replacement \
	" - .; .hword " #capability "; .byte 4, " #size "; .popsection\n"
#define CALLBACK(site, function, capability) ALTERNATIVE(site, function, capability, 0)
#define JUMP_LABEL(site, target)                                         \
	".pushsection __jump_table, \"aw\"; .word " site " - ., " target \
	" - .; .quad 0; .popsection\n"

static const char *lacks_assembler(void)
{
	return program_is_installed(CROSS_CC) ? NULL : CROSS_CC;
}

#define PATCH_TEST(name, count) \
	TEST_WITH(etm_patches, name, .iterations = (count), .lacks = lacks_assembler)

/* The source is linked as "image", 2 MiB below where it runs. */
static struct scene *scene_with_vmlinux(struct scene_options options, const char *source)
{
	options.kernel = true;

	struct scene *scene = scene_with_app(options, LOOP);

	scene_kernel(scene, "image", placed_at(KERNEL_TEXT - KERNEL_SLIDE, long_loop(64)),
		     KERNEL_SLIDE);
	rig_write_text("code.s", rig_format("_text: %s\n", source));
	must(run_shell(CROSS_CC " code.s -o image -nostdlib -static "
				"-Wl,--build-id=none,-e0,-Ttext=0xffff800007e00000"));
	return scene;
}

static struct scene *scene_with_module(const char *source)
{
	struct scene *scene = scene_with_app(WITH_KERNEL, LOOP);

	capture_mmap(scene->capture, (struct stamp){ .pid = -1, .event = SCENE_DUMMY_EVENT },
		     (struct rig_mapping){ .start = KERNEL_TEXT,
					   .size = 0x1000,
					   .path = rig_format("%s/demo.ko", rig_absolute(".")),
					   .cpumode = PERF_RECORD_MISC_KERNEL });
	rig_write_text("code.s", rig_format("_text: %s\n", source));
	must(run_shell(CROSS_CC " code.s -c -o demo.ko"));
	return scene;
}

/* Trace from `start` that ends in a return to `end`. */
static void run(struct scene *scene, uint64_t start, const char *atoms, uint64_t end)
{
	trace_in_kernel(scene, K(start), 1, atoms);
	etm_address(scene_etm(scene), K(end));
}

/* The fast path must agree with the walker, which alone takes the last bytes of a trace. */
static void expect_path(const char *options, const char *path, const char *losses)
{
	const char *all = rig_format("--itrace=i1i %s", options);

	assert_native_samples(rig_format("--decoder=portable %s", all), "ip", path);
	assert_native_samples(all, "ip", path);
	ck_assert_str_eq(summary_losses(), losses);
}

/* K+04 is the site, K+08 a return, and K+10 a return that takes two atoms to reach. */
#define AROUND(site, table)                                                     \
	"nop; site: " site "; ret; other: b last; last: ret; bl _text; back:\n" \
	"a_branch: b other; a_barrier: isb; a_load: ldr x0, [x1]\n" table
#define STRAIGHT "K+00, K+04, K+08"
#define JUMPED "K+00, K+04, K+0c, K+10"

enum {
	BACK = 0x18
};

static const struct {
	const char *source, *atoms, *path;
} patchings[] = {
	{ AROUND("b other", CALLBACK("site", "other", 1)), "E", STRAIGHT },
	{ AROUND("b other", CALLBACK("site", "other", 1)), "EEE", JUMPED },
	{ AROUND("nop", ALTERNATIVE("site", "a_branch", 1, 4)), "E", STRAIGHT },
	{ AROUND("nop", ALTERNATIVE("site", "a_branch", 1, 4)), "EEE", JUMPED },
	{ AROUND("nop", ALTERNATIVE("site", "a_barrier", 1, 4)), "EE", STRAIGHT },
	{ AROUND("b other", ALTERNATIVE("site", "a_load", 1, 4)), "E", STRAIGHT },
	{ AROUND("nop", JUMP_LABEL("site", "other")), "EEE", JUMPED },
	{ AROUND("b other", JUMP_LABEL("site", "other")), "E", STRAIGHT },
	/* Last, as only a vmlinux has this form. */
	{ AROUND("nop", ".section .rodata; __start___jump_table: .word site - ., other - .\n"
			".quad 0; __stop___jump_table:"),
	  "EEE", JUMPED },
};

static void expect_inference(struct scene *scene, size_t patching, const char *options)
{
	run(scene, 0, patchings[patching].atoms, BACK);
	scene_finish(scene);
	expect_path(options, patchings[patching].path, "");
	ck_assert_str_eq(summary_value(".inferred_patch_sites"), "1");
	assert_contains(must(try_decoding(options)).err, "Inferred 1 path");
	assert_native_samples(rig_format("--itrace=i1i --decoder=opencsd %s", options), "ip",
			      "K+00");
	ck_assert_str_eq(summary_losses(), "undecided=1");
}

PATCH_TEST(in_a_vmlinux_are_inferred, COUNT_OF(patchings))
{
	expect_inference(scene_with_vmlinux(TIMELESS, patchings[iteration].source), iteration,
			 "-k image");
}

PATCH_TEST(in_a_module_are_inferred, COUNT_OF(patchings) - 1)
{
	expect_inference(scene_with_module(patchings[iteration].source), iteration, "");
}

PATCH_TEST(that_change_no_branch_are_no_sites, 2)
{
	struct scene *scene = scene_with_vmlinux(
		TIMELESS, iteration ? AROUND("nop", ALTERNATIVE("site", "a_load", 1, 4))
				    : AROUND("mov x0, 0", CALLBACK("site", "other", 1)));

	run(scene, 0, "E", BACK);
	scene_finish(scene);
	assert_samples("--itrace=i1i -k image", "ip", STRAIGHT);
	ck_assert_str_eq(summary_value(".inferred_patch_sites"), "0");
}

PATCH_TEST(that_no_version_explains_contradict_the_code, 1)
{
	struct scene *scene = scene_with_vmlinux(TIMELESS, patchings[0].source);

	trace_at(scene, 0x1000, "N");
	run(scene, 0, "NN", BACK);
	scene_finish(scene);
	expect_path("-k image", "1000, 1004", "code_mismatch=1");
}

PATCH_TEST(are_inferred_from_where_an_exception_came, 2)
{
	struct scene *scene = scene_with_vmlinux(TIMELESS, patchings[0].source);

	trace_in_kernel(scene, K(0), 1, iteration ? "E" : "");
	etm_exception(scene_etm(scene), EXC_IRQ, K(iteration ? 0x0c : 0x08));
	scene_finish(scene);
	expect_path("-k image", "K+00, K+04", "");
}

/* Enough trace for the fast path, with a static key that flips at every call. */
PATCH_TEST(may_flip_at_any_time, 2)
{
	struct scene *scene = scene_with_vmlinux(
		(struct scene_options){ .return_stack = iteration },
		"nop; site: nop; ret; other: b last; last: ret; top: bl _text; b top\n" JUMP_LABEL(
			"site", "other"));
	struct blob path = { 0 };

	trace_in_kernel(scene, K(0x14), 1, "");
	for (unsigned call = 0; call < 200; call++) {
		etm_atoms(scene_etm(scene), call % 3 ? "EE" : "EEEE");
		etm_address(scene_etm(scene), K(0x18));
		etm_atoms(scene_etm(scene), "E");
		blob_printf(&path, "%sK+14, %s, K+18", call ? ", " : "",
			    call % 3 ? STRAIGHT : JUMPED);
		if (iteration)
			etm_sync(scene_etm(scene), K(0x14), AT_EL(1));
	}
	scene_finish(scene);
	expect_path("-k image", rig_format("%.*s", (int)path.size, (char *)path.data), "");
	ck_assert_str_eq(summary_value(".inferred_patch_sites"), "200");
	blob_free(&path);
}

PATCH_TEST(are_inferred_through_the_return_stack, 2)
{
	struct scene *scene =
		scene_with_vmlinux((struct scene_options){ .return_stack = true },
				   "nop; site: nop; ret; other: b last; nop; last: ret\n"
				   "top: bl _text; b.ne top; br x0\n" JUMP_LABEL("site", "other"));

	run(scene, 0x18, iteration ? "EEEENE" : "EENE", 0x40);
	scene_finish(scene);
	expect_path("-k image",
		    iteration ? "K+18, K+00, K+04, K+0c, K+14, K+1c, K+20"
			      : "K+18, " STRAIGHT ", K+1c, K+20",
		    "");
}

/* Either way there is one E before K+10, as at Linux's site for Spectre v4. */
#define EITHER_WAY                                                            \
	".type work, %function; work: nop; site: b past; cbz x0, past; nop\n" \
	"past: nop; ret; .size work, . - work; .type main, %function; main: bl work; nop; b.ne main\n"

PATCH_TEST(that_stay_undecided_are_a_small_gap, 1)
{
	struct scene *scene = scene_with_vmlinux(TIMELESS, EITHER_WAY JUMP_LABEL("site", "past"));

	run(scene, 0x18, "EEE", 0x1c);
	etm_atoms(scene_etm(scene), "N");
	scene_finish(scene);
	expect_path("-k image", "K+18, K+00, K+04, K+10, K+14, K+1c, K+20", "undecided=1");
	assert_contains(must(run_traceinject("-i perf.data -k image --format=folded")).out,
			";main_[k];work_[k] 4\n");
	assert_native_samples("--itrace=i100il -k image", "ip", "K+20");
}

PATCH_TEST(that_hide_which_return_ran_keep_the_stack, 1)
{
	struct scene *scene = scene_with_vmlinux(
		TIMELESS,
		".type work, %function; work: nop; site: nop; isb; ret; other: ret\n"
		".type middle, %function; middle: bl work; ret\n"
		".type main, %function; main: bl middle; b.ne main\n" JUMP_LABEL("site", "other"));

	run(scene, 0x1c, "EEEE", 0x18);
	etm_atoms(scene_etm(scene), "E");
	scene_finish(scene);
	expect_path("-k image", "K+1c, K+14, K+00, K+04, K+18", "undecided=1");
	assert_contains(must(run_traceinject("-i perf.data -k image --format=folded")).out,
			";main_[k];middle_[k] 2\n");
}

/* One of two ISBs is there. The instructions are the same either way. */
PATCH_TEST(that_only_move_a_barrier_lose_nothing, 1)
{
	struct scene *scene = scene_with_vmlinux(
		TIMELESS, "one: isb; other: nop; ret; a_nop: nop; a_barrier: isb\n" ALTERNATIVE(
				  "one", "a_nop", 1, 4) ALTERNATIVE("other", "a_barrier", 2, 4));

	run(scene, 0, "EE", 0x40);
	scene_finish(scene);
	expect_path("-k image", STRAIGHT, "");
}

/* As Linux calls its security modules: K+10 and K+20 may each call the hook at K+2c. */
#define TWO_HOOKS                                                                                    \
	"one: nop; two: nop; ret; first: nop; blr x2; b two; nop\n"                                  \
	"second: nop; blr x2; b two + 4; nop; hook: ret; top: bl one; b.ne top; br x0\n" JUMP_LABEL( \
		"one", "first") JUMP_LABEL("two", "second")

PATCH_TEST(that_call_one_function_are_told_apart_by_its_return, 2)
{
	struct scene *scene = scene_with_vmlinux(TIMELESS, TWO_HOOKS);

	run(scene, 0, "EE", 0x2c);
	etm_atoms(scene_etm(scene), "E");
	etm_address(scene_etm(scene), K(iteration ? 0x24 : 0x14));
	scene_finish(scene);
	expect_path("-k image",
		    iteration ? "K+00, K+04, K+1c, K+20, K+2c" : "K+00, K+0c, K+10, K+2c", "");
}

PATCH_TEST(that_call_one_function_keep_the_return_stack, 1)
{
	struct scene *scene =
		scene_with_vmlinux((struct scene_options){ .return_stack = true }, TWO_HOOKS);

	run(scene, 0x30, "EEE", 0x2c);
	etm_atoms(scene_etm(scene), "EEENE");
	etm_address(scene_etm(scene), K(0x40));
	scene_finish(scene);
	expect_path("-k image", "K+30, K+00, K+08, K+34, K+38", "undecided=1");
}

/* K+24 is a site of the same capability, or of another, which the trace decides. */
PATCH_TEST(of_a_capability_are_settled_by_an_earlier_site, 3)
{
	static const char *const sources[] = {
#define WITH_SECOND(table) \
	EITHER_WAY "second: b alt_cb_patch_nops; ret; alt_cb_patch_nops: b .; another: ret\n" table
		WITH_SECOND(CALLBACK("site", "alt_cb_patch_nops", 0x8005)
				    CALLBACK("second", "alt_cb_patch_nops", 0x8005)),
		WITH_SECOND(CALLBACK("site", "alt_cb_patch_nops", 0x8005)
				    CALLBACK("second", "alt_cb_patch_nops", 0x8006)),
		WITH_SECOND(CALLBACK("site", "another", 0x8005)
				    CALLBACK("second", "another", 0x8005)),
	};
	struct scene *scene = scene_with_vmlinux(TIMELESS, sources[iteration]);

	run(scene, 0x24, "E", 0x1c);
	scene_aux(scene, 0);
	run(scene, 0, "EE", 0x1c);
	scene_finish(scene);
	for (unsigned threads = 1; threads <= 4; threads *= 2)
		expect_path(rig_format("-k image --threads %u", threads),
			    iteration ? "K+24, K+28, K+00, K+04, K+10, K+14"
				      : "K+24, K+28, K+00, K+04, K+08, K+10, K+14",
			    iteration ? "undecided=1" : "");
}

static void add_kcore(const char *kallsyms)
{
	rig_write_text("saved/kallsyms", kallsyms);
	must(run_shell(CROSS_CC " code.s -o saved/kcore -nostdlib -static "
				"-Wl,--build-id=none,-e0,-Ttext=0xffff800008000000"));
}

/* The kcore has the NOP, and its table lies at K+30. */
PATCH_TEST(that_flip_after_the_kcore_are_inferred, 2)
{
	struct scene *scene = scene_with_vmlinux(
		TIMELESS,
		AROUND("nop", ".org 0x30; __start___jump_table: .word site - ., other - .\n"
			      ".quad 0; __stop___jump_table:"));

	add_kcore(iteration ? "ffff800008000000 T _text\n"
			    : "ffff800008000000 T _text\nffff800008000030 D __start___jump_table\n"
			      "ffff800008000040 D __stop___jump_table\n");
	run(scene, 0, "E", BACK);
	run(scene, 0, "EEE", BACK);
	scene_finish(scene);
	expect_path(rig_format("--kallsyms saved/kallsyms %s", iteration ? "-k image" : ""),
		    STRAIGHT ", " JUMPED, "");
}

/* Without the call of ftrace, the atoms would fit the function as well. */
PATCH_TEST(by_ftrace_are_found_out_by_its_return, 1)
{
	struct scene *scene = scene_with_vmlinux(
		TIMELESS, "nop; nop; cbz x0, out; mov x0, 0; out: ret\n"
			  "ftrace_caller: blr x4; ret x9; mov x0, 0; callback: ret\n");
	struct etm_writer *etm = scene_etm(scene);

	run(scene, 0, "EE", 0x20);
	etm_atoms(etm, "E");
	etm_address(etm, K(0x18));
	etm_atoms(etm, "E");
	etm_address(etm, K(0x08));
	etm_atoms(etm, "N");
	scene_finish(scene);
	expect_path("-k image", "K+00, K+04, K+14, K+20, K+18, K+08", "");
}

#define ALIAS 0xfffffbfffdbf6000ULL

/* Two vector tables and the exit, and the two ways in which kernels find the exit's alias. */
PATCH_TEST(include_kptis_trampoline_at_its_alias, 4)
{
	struct scene *scene = scene_with_vmlinux(
		TIMELESS,
		rig_format(
			"ret_to_user: mov x0, 0xfffffbffffffffff; movk x0, 0xfdbf, lsl 16\n"
			"movk x0, %s; br x0; .org 0x1000\n"
			".rept 2; .space 0x400; msr tpidrro_el0, x30; ret; .balign 0x800; .endr\n"
			"nop; eret; .org 0x4000; _sinittext: nop\n",
			iteration % 2 ? "0x7000" : "0x6000; adrp x1, _text"));

	add_kcore("ffff800008000000 T _text\nffff800008000000 t ret_to_user\n"
		  "ffff800008004000 T _sinittext\n");
	trace_in_kernel(scene, ALIAS + 0xc00, 1, "E");
	etm_address(scene_etm(scene), ALIAS + 0x1000);
	etm_atoms(scene_etm(scene), "E");
	scene_finish(scene);
	assert_samples(
		iteration / 2 ? "--itrace=i1i --kallsyms saved/kallsyms" : "--itrace=i1i -k image",
		"ip", "fffffbfffdbf6c00, fffffbfffdbf6c04, fffffbfffdbf7000, fffffbfffdbf7004");
	if (iteration / 2)
		ck_assert_str_eq(
			one_line(
				must(run_traceinject(
					     "-i perf.data --kallsyms saved/kallsyms --format=functions | "
					     "tail -n +2 | cut -d, -f1,4 | sort"))
					.out),
			"tramp_exit,2, tramp_vectors,2");
}
