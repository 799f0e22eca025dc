/* Kernel code: vmlinux, kcore, modules, patched text, and guests. */
#include <elf.h>
#include <linux/bpf.h>

#include "tests/rig/etm_script.h"
#include "tests/rig/test.h"

#define KERNEL_LOOP KERNEL(ASM_NOP, ASM_B_NE(-4))
#define SLIDE 0x200000

#define WITH_KERNEL_CODE "user 1000, user 1004, kernel ffff800008200000, kernel ffff800008200004"
#define ONLY_USER_CODE "user 1000, user 1004"

static void trace_in_kernel(struct scene *scene, uint64_t address, unsigned el, const char *atoms)
{
	etm_start(scene_etm(scene), address, current_context(scene, el));
	etm_atoms(scene_etm(scene), atoms);
}

static void finish_with_both_levels(struct scene *scene, unsigned el)
{
	trace_at(scene, 0x1000, "N");
	trace_in_kernel(scene, KERNEL_TEXT + SLIDE, el, "N");
	scene->now.time = 1000;
	scene_finish(scene);
}

static void record_moved_kernel(struct scene_options options, unsigned el)
{
	options.kernel = true;

	struct scene *scene = scene_with_app(options, LOOP);

	scene_kernel(scene, "image", identified(BUILD_ID_A, KERNEL_LOOP), SLIDE);
	finish_with_both_levels(scene, el);
}

static const struct {
	struct scene_options options;
	unsigned el;
} hosts[] = {
	{ { .per_cpu = true, .context_ids = true }, 1 },
	{ { .per_cpu = false }, 1 },
	{ { .per_cpu = true, .vmids = true }, 2 },
	{ { .per_cpu = false }, 2 },
};

TEST_LOOP(etm_kernel, is_the_host_at_either_level_wherever_it_was_loaded, COUNT_OF(hosts))
{
	record_moved_kernel(hosts[iteration].options, hosts[iteration].el);
	assert_samples("--itrace=i1i -k image", "mode ip", WITH_KERNEL_CODE);
	assert_contains(perf_script_of_output("-k image -F ip,sym"), "ffff800008200004 _text");
}

TEST(etm_kernel, is_found_in_the_build_id_cache)
{
	record_moved_kernel(TIMELESS, 1);
	must(run_shell("folder=.debug/.build-id/aa/%s && mkdir -p $folder && mv image $folder/elf",
		       &BUILD_ID_A[2]));
	assert_samples("--itrace=i1i", "mode ip", WITH_KERNEL_CODE);
}

TEST(etm_kernel, with_another_build_id_is_missing)
{
	record_moved_kernel(TIMELESS, 1);
	write_code("image", named("_text", identified(BUILD_ID_B, KERNEL_LOOP)));
	assert_samples("--itrace=i1i -k image", "mode ip", ONLY_USER_CODE);
	assert_contains(summary_value(".missing_code[0].reason"), "build ID");
}

TEST(etm_kernel, is_left_out_when_vmlinux_is_ignored)
{
	record_moved_kernel(TIMELESS, 1);
	assert_samples("--itrace=i1i -k image --ignore-vmlinux", "mode ip", ONLY_USER_CODE);
}

TEST(etm_kernel, without_an_image_costs_one_message_and_no_user_code)
{
	struct scene_options options = SYSTEM_WIDE(2);

	options.kernel = true;

	struct scene *scene = scene_with_app(options, APP(ASM_SVC, ASM_B_NE(-4)));

	scene_kernel(scene, "image", HANDLER, 0);
	for (unsigned turn = 0; turn < 4; turn++) {
		scene->now.cpu = turn % 2;
		scene->now.time += 1000;
		trace_at(scene, 0x1000, "");
		handle_exception(scene, EXC_CALL, 0x1004, 0x1004);
		etm_atom(scene_etm(scene), false);
		scene_aux(scene, 0);
	}
	scene_finish(scene);
	assert_samples("--itrace=i1i", "ip", "1000, 1004, 1000, 1004, 1000, 1004, 1000, 1004");
	ck_assert_str_eq(summary_value(".missing_code[].gaps"), "4");

	const char *option = summary_value(".missing_code[0].option");
	const char *advice = strstr(must(try_decoding("")).err, option);

	assert_contains(option, "-k");
	ck_assert_ptr_nonnull(advice);
	ck_assert_ptr_null(strstr(strchr(advice, '\n'), option));
}

static void write_text(const char *path, const char *text)
{
	rig_write_file(path, text, strlen(text));
}

#define KALLSYMS "ffff800008200000 T _text\nffff800008200004 T spin\nffff800008200008 T _etext\n"

static void write_kcore_dir(const char *folder)
{
	struct tiny_elf core = placed_at(KERNEL_TEXT + SLIDE, KERNEL_LOOP);

	core.type = ET_CORE;
	write_code(rig_format("%s/kcore", folder), core);
	write_text(rig_format("%s/kallsyms", folder), KALLSYMS);
	write_text(rig_format("%s/modules", folder), "");
}

TEST(etm_kernel, comes_with_a_kcore_recording_and_stays_with_the_output)
{
	record_moved_kernel((struct scene_options){ .path = "data" }, 1);
	write_kcore_dir("perf.data/kcore_dir");
	must(run_shell("mv data perf.data && rm image"));
	assert_samples("--itrace=i1i", "mode ip", WITH_KERNEL_CODE);
	must(run_shell("diff -r perf.data/kcore_dir out.data/kcore_dir"));
	assert_contains(perf_script_of_output("-F ip,sym"), "ffff800008200004 spin");
}

TEST(etm_kernel, is_read_from_the_kcore_beside_a_kallsyms_file)
{
	record_moved_kernel(TIMELESS, 1);
	write_kcore_dir("saved");
	assert_samples("--itrace=i1i --kallsyms saved/kallsyms", "mode ip", WITH_KERNEL_CODE);
}

TEST(etm_kernel, is_placed_by_kallsyms_when_the_recording_does_not_map_it)
{
	finish_with_both_levels(scene_with_app(WITH_KERNEL, LOOP), 1);
	write_code("image", named("_text", KERNEL_LOOP));
	write_text("symbols", KALLSYMS);
	assert_samples("--itrace=i1i -k image --kallsyms symbols", "mode ip", WITH_KERNEL_CODE);
}

TEST(etm_kernel, is_placed_by_kallsyms_from_a_pipe)
{
	finish_with_both_levels(scene_with_app(WITH_KERNEL, LOOP), 1);
	write_code("image", named("_text", KERNEL_LOOP));
	write_text("symbols", KALLSYMS);
	must(run_shell("cat symbols | '%s' -i perf.data -o out.data -k image --kallsyms /dev/stdin",
		       traceinject_path()));
	ck_assert_str_eq(one_line(render_samples("out.data", "mode ip")), WITH_KERNEL_CODE);
	assert_contains(try_decoding("--kallsyms .").err, "not a regular file");
}

#define CACHED_KCORE ".debug/[kernel.kcore]/" BUILD_ID_A

TEST(etm_kernel, is_read_from_the_cached_kcore_of_the_same_boot)
{
	record_moved_kernel(TIMELESS, 1);
	write_kcore_dir(CACHED_KCORE "/2026010200000000");
	write_code(CACHED_KCORE "/2026010200000000/kcore",
		   placed_at(KERNEL_TEXT + SLIDE, LOOP_OF_3));
	write_text(CACHED_KCORE "/2026010200000000/kallsyms", "ffff800008000000 T _text\n");
	assert_samples("--itrace=i1i", "mode ip", ONLY_USER_CODE);
	write_kcore_dir(CACHED_KCORE "/2026010100000000");
	assert_samples("--itrace=i1i", "mode ip", WITH_KERNEL_CODE);
}

TEST(etm_kernel, that_is_no_elf_file_is_called_that_and_not_asked_for_again)
{
	record_moved_kernel(TIMELESS, 1);
	write_text("Image", "MZ, and then a kernel");

	const char *said = must(try_decoding("-k Image")).err;

	assert_contains(said, "Image is not an ELF file");
	assert_contains(said, "--kcore");
	ck_assert_str_eq(summary_value(".missing_code[0] | .tried[], .option"), "Image, null");
	must(try_decoding("--ignore-vmlinux"));
	ck_assert_str_eq(summary_value(".missing_code[0].option"), "null");
}

TEST(etm_kernel, is_found_below_a_code_dir)
{
	record_moved_kernel(TIMELESS, 1);
	must(run_shell("mkdir -p build/linux && mv image build/linux"));
	assert_samples("--itrace=i1i --code-dir build", "mode ip", WITH_KERNEL_CODE);
}

enum {
	BPF_TEXT = 0x80,
	FEATURE_BPF_PROG_INFO = 25
};

static void record_ksymbol(struct scene *scene, uint64_t offset, uint32_t size, const char *name)
{
	struct blob body = { 0 };

	blob_u64(&body, KERNEL_TEXT + offset);
	blob_u32(&body, size);
	blob_u16(&body, PERF_RECORD_KSYMBOL_TYPE_BPF);
	blob_u16(&body, 0);
	blob_string(&body, name, 8);
	capture_stamped(scene->capture, scene->now, PERF_RECORD_KSYMBOL, 0, body.data, body.size);
	blob_free(&body);
}

/* One program of two functions: a loop of two instructions, and one of three 0x20 above it. */
static void save_bpf_program(struct scene *scene, size_t bytes_cut)
{
	const uint32_t code[] = { ASM_NOP, ASM_B_NE(-4), ASM_NOP, ASM_NOP, ASM_B_NE(-8), 0 };
	struct bpf_prog_info info = { .jited_prog_len = 20,
				      .nr_jited_ksyms = 2,
				      .nr_jited_func_lens = 2,
				      .nr_prog_tags = 2,
				      .jited_ksyms = 24,
				      .jited_func_lens = 40,
				      .prog_tags = 48 };
	struct blob feature = { 0 };

	blob_u32(&feature, 1);
	blob_u32(&feature, sizeof(info));
	blob_u32(&feature, 64);
	blob_u64(&feature, 0x119);
	blob_put(&feature, &info, sizeof(info));
	blob_put(&feature, code, sizeof(code));
	blob_u64(&feature, KERNEL_TEXT + BPF_TEXT);
	blob_u64(&feature, KERNEL_TEXT + BPF_TEXT + 0x20);
	blob_u32(&feature, 8);
	blob_u32(&feature, 12);
	blob_hex(&feature, "0123456789abcdef1111111111111111");
	capture_feature(scene->capture, FEATURE_BPF_PROG_INFO, feature.data,
			feature.size - bytes_cut);
	blob_free(&feature);
}

static void record_bpf(size_t bytes_cut)
{
	struct scene *scene = scene_with_app(WITH_KERNEL, LOOP);

	save_bpf_program(scene, bytes_cut);
	record_ksymbol(scene, BPF_TEXT, 8, "bpf_prog_0123456789abcdef_filter");
	record_ksymbol(scene, BPF_TEXT + 0x20, 12, "bpf_prog_1111111111111111_helper");
	trace_at(scene, 0x1000, "N");
	trace_in_kernel(scene, KERNEL_TEXT + BPF_TEXT, 1, "N");
	trace_in_kernel(scene, KERNEL_TEXT + BPF_TEXT + 0x20, 1, "N");
	scene_aux(scene, 0);
	record_ksymbol(scene, BPF_TEXT, 8, "bpf_prog_2222222222222222_successor");
	trace_in_kernel(scene, KERNEL_TEXT + BPF_TEXT, 1, "N");
	scene_finish(scene);
}

TEST(etm_kernel, bpf_code_comes_from_the_recording_and_is_named_where_it_lacks)
{
	record_bpf(0);
	assert_samples("--itrace=i1i", "ip", "1000, 1004, K+80, K+84, K+a0, K+a4, K+a8");
	ck_assert_str_eq(summary_value(".missing_code[] | .path, .option"),
			 "bpf_prog_2222222222222222_successor, null");
}

TEST(etm_kernel, bpf_code_that_is_cut_short_is_missing)
{
	record_bpf(1);
	assert_samples("--itrace=i1i", "ip", "1000, 1004");
	ck_assert_str_eq(summary_value(".missing_code | length"), "3");
}

static void record_poke(struct scene *scene, uint64_t address, uint32_t before, uint32_t after)
{
	struct blob body = { 0 };

	blob_u64(&body, address);
	blob_u16(&body, sizeof(before));
	blob_u16(&body, sizeof(after));
	blob_u32(&body, before);
	blob_u32(&body, after);
	capture_stamped(scene->capture, scene->now, PERF_RECORD_TEXT_POKE, PERF_RECORD_MISC_KERNEL,
			body.data, body.size);
	blob_free(&body);
}

static void run_kernel_at_time(struct scene *scene, uint64_t time, const char *atoms)
{
	trace_in_kernel(scene, KERNEL_TEXT, 1, "");
	etm_timestamp(scene_etm(scene), time);
	etm_atoms(scene_etm(scene), atoms);
	etm_timestamp(scene_etm(scene), time + 100);
	scene->now.time = time + 200;
	if (!scene->options.timestamps)
		scene_aux(scene, 0);
	scene->now.time = time + 300;
}

/* A static key goes on and off. The image may be from either state, as a kcore is. */
TEST_LOOP(etm_kernel, is_patched_at_the_time_of_each_text_poke, 4)
{
	struct scene *scene = scene_with_app(
		(struct scene_options){
			.kernel = true, .record_times = true, .virtual_time = iteration % 2 },
		LOOP);
	uint32_t in_image = iteration / 2 ? ASM_B(8) : ASM_NOP;

	scene_kernel(scene, "image", KERNEL(ASM_NOP, in_image, ASM_NOP, ASM_B_NE(-12)), 0);
	run_kernel_at_time(scene, 1000, "N");
	record_poke(scene, KERNEL_TEXT + 4, ASM_NOP, ASM_B(8));
	run_kernel_at_time(scene, 2000, "EN");
	record_poke(scene, KERNEL_TEXT + 4, ASM_B(8), ASM_NOP);
	run_kernel_at_time(scene, 3000, "N");
	scene_finish(scene);
	assert_samples("--itrace=i1i -k image", "ip",
		       "K+00, K+04, K+08, K+0c, K+00, K+04, K+0c, K+00, K+04, K+08, K+0c");
	ck_assert_str_eq(summary_losses(), "");
}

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

	write_text("demo.s", module_source);
	must(run_shell(CROSS_CC " -c -o demo.ko demo.s && %s demo.ko", packings[packing].command));
	scene_kernel(scene, "image", kernel, SLIDE);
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

TEST_WITH(etm_kernel, modules_have_their_calls_relocated, .iterations = COUNT_OF(packings),
	  .lacks = lacks_module_tools)
{
	record_module(iteration);
	assert_samples("--itrace=i1i -k image", "ip",
		       "ffff800007000000, ffff80000700000c, ffff800007000004, ffff800008200004, "
		       "ffff800007000008");
	ck_assert_str_eq(summary_losses(), "");
}

TEST_WITH(etm_kernel, modules_have_profiles_and_function_names, .lacks = lacks_module_tools)
{
	record_module(0);
	ck_assert_str_eq(
		must(run_traceinject("-i perf.data -k image --format=llvm --binary demo.ko")).out,
		"4\n0-0:1\n4-4:1\n8-8:1\nc-c:1\n4\n0->8:1\n0->c:1\n4->0:1\nc->4:1\n");
	assert_contains(must(run_traceinject("-i perf.data -k image --format=folded")).out,
			";entry_[k];helper_[k] 1\n");
}

TEST_WITH(etm_kernel, modules_do_not_follow_a_call_that_cannot_be_resolved,
	  .lacks = lacks_module_tools)
{
	record_module(0);
	assert_samples("--itrace=i1i", "ip",
		       "ffff800007000000, ffff80000700000c, ffff800007000004, ffff800007000008");
	ck_assert_str_eq(summary_losses(), "missing_code=1");
}

TEST_LOOP(etm_kernel, modules_come_from_a_cached_kcore_only_if_it_has_them_there, 2)
{
	struct scene *scene = scene_with_app(WITH_KERNEL, LOOP);

	scene_kernel(scene, "image", identified(BUILD_ID_A, KERNEL_LOOP), SLIDE);
	capture_mmap(scene->capture, (struct stamp){ .pid = -1, .event = SCENE_DUMMY_EVENT },
		     (struct rig_mapping){ .start = KERNEL_TEXT,
					   .size = 0x1000,
					   .path = "/nowhere/my-demo.ko",
					   .cpumode = PERF_RECORD_MISC_KERNEL });
	trace_at(scene, 0x1000, "N");
	trace_in_kernel(scene, KERNEL_TEXT, 1, "N");
	scene_finish(scene);
	write_kcore_dir(CACHED_KCORE "/1");
	write_code(CACHED_KCORE "/1/kcore", KERNEL_LOOP);
	write_text(CACHED_KCORE "/1/modules", rig_format("%s 4096 0 - Live 0xffff800008000000\n",
							 iteration ? "my_demo" : "other"));
	assert_samples("--itrace=i1i", "ip", iteration ? "1000, 1004, K+00, K+04" : "1000, 1004");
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

TEST_WITH(etm_kernel, modules_from_lld_start_after_their_veneers, .iterations = 2,
	  .lacks = lacks_module_tools)
{
	struct scene *scene = scene_with_module("[my_demo]");
	const char *laps = iteration ? "1000, 1004, K+48, K+4c" : "1000, 1004, K+3c, K+40";
	uint64_t entry = KERNEL_TEXT + (iteration ? 0x48 : 0x3c);

	capture_string_feature(scene->capture, RIG_FEATURE_OSRELEASE,
			       iteration ? "5.15.0" : "6.12.0");
	trace_in_kernel(scene, entry, 1, "N");
	scene_finish(scene);
	write_text("build/demo.s", lld_module_source);
	must(run_shell("cd build && " CROSS_CC " -c -o my-demo.ko demo.s && xz my-demo.ko"));
	assert_samples("--itrace=i1i --code-dir build", "ip", laps);
	assert_contains(summary_value(".assumed_code[0].reason"), ".plt");
	assert_samples("--itrace=i1i --code-dir build --no-code-check", "ip", "1000, 1004");
	write_text("symbols", rig_format("%llx t entry\t[my_demo]\n", (unsigned long long)entry));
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

	write_text("code.s",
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

TEST_WITH(etm_kernel, stops_where_a_branch_may_have_been_patched, .iterations = COUNT_OF(patchings),
	  .lacks = lacks_module_tools)
{
	struct scene *scene = scene_with_app(WITH_KERNEL, LOOP);

	scene_kernel(scene, "image", placed_at(KERNEL_TEXT - SLIDE, long_loop(16)), SLIDE);
	trace_at(scene, 0x1000, "N");
	expect_patched_code(
		scene, iteration,
		"-o image -nostdlib -static -Wl,--build-id=none,-e0,-Ttext=0xffff800007e00000",
		"--itrace=i1i -k image");
}

TEST_WITH(etm_kernel, modules_stop_where_a_branch_may_have_been_patched,
	  .iterations = COUNT_OF(patchings) - 1, .lacks = lacks_module_tools)
{
	expect_patched_code(scene_with_module(rig_format("%s/demo.ko", rig_absolute("."))),
			    iteration, "-c -o demo.ko", "--itrace=i1i");
}

/* Host and guest have different code at the same addresses. */
static struct scene *scene_with_guest(void)
{
	struct scene *scene = scene_with_app(
		(struct scene_options){ .per_cpu = true, .vmids = true, .kernel = true }, LOOP);

	scene_kernel(scene, "image", KERNEL(ASM_ERET), 0);
	write_code("guest", named("_text", KERNEL(ASM_NOP, ASM_NOP, ASM_B_NE(-8), ASM_ERET)));
	scene->now.time = 1000;
	return scene;
}

#define GUEST "-k image --guestvmlinux guest"

TEST(etm_guests, keep_their_mode_in_the_samples_flushed_at_a_gap)
{
	struct scene *scene = scene_with_guest();

	trace_in_kernel(scene, KERNEL_TEXT, 1, "EN");
	etm_resume(scene_etm(scene), KERNEL_TEXT, current_context(scene, 2));
	return_from_exception(scene, 0x1000, 0);
	etm_atom(scene_etm(scene), false);
	scene_finish(scene);
	must(try_decoding("--itrace=i4ibl " GUEST));
	ck_assert_str_eq(one_line(render_event_samples("out.data", "instructions",
						       "mode ip period branches")),
			 "guest-kernel K+00 4 [K+08>K+00], guest-kernel K+08 2 [K+08>K+00], "
			 "user 1004 3 [K+00>1000]");
	ck_assert_str_eq(one_line(render_event_samples("out.data", "branches", "mode ip addr")),
			 "guest-kernel 0 K+00, guest-kernel K+08 K+00, guest-kernel K+08 0, "
			 "kernel 0 K+00, kernel K+00 1000, user 1004 0");
}

/* From the host's kernel to the guest's, to its user code, and by an IRQ back to the host. */
static void finish_with_round_trip(struct scene *scene)
{
	struct etm_writer *etm = scene_etm(scene);

	trace_in_kernel(scene, KERNEL_TEXT, 2, "");
	return_from_exception(scene, KERNEL_TEXT + 12, 1);
	return_from_exception(scene, 0x1000, 0);
	etm_atom(etm, true);
	etm_exception(etm, EXC_IRQ, 0x1000);
	etm_address_context(etm, KERNEL_TEXT, current_context(scene, 2));
	return_from_exception(scene, 0x1000, 0);
	etm_atom(etm, false);
	scene->now.time = 2000;
	scene_finish(scene);
}

TEST(etm_guests, have_user_code_of_their_own)
{
	struct scene *scene = scene_with_guest();

	write_code("guest-app", LOOP_OF_3);
	capture_mmap2(scene->capture, scene->now,
		      (struct rig_mapping){ .start = 0x1000,
					    .size = 0x1000,
					    .offset = 0x1000,
					    .path = rig_absolute("guest-app"),
					    .cpumode = PERF_RECORD_MISC_GUEST_USER });
	finish_with_round_trip(scene);
	assert_samples("--itrace=i1i " GUEST, "mode ip",
		       "kernel K+00, guest-kernel K+0c, guest-user 1000, guest-user 1004, "
		       "guest-user 1008, kernel K+00, user 1000, user 1004");
}

TEST(etm_guests, are_never_decoded_against_the_hosts_code)
{
	finish_with_round_trip(scene_with_guest());
	assert_samples("--itrace=i1i " GUEST, "mode ip",
		       "kernel K+00, guest-kernel K+0c, kernel K+00, user 1000, user 1004");
	assert_samples("--itrace=i1i -k image", "mode ip",
		       "kernel K+00, kernel K+00, user 1000, user 1004");
	assert_contains(summary_value(".missing_code[].option"), "--guestvmlinux");
}
