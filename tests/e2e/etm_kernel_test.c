/* Kernel code from a vmlinux, a kcore and the recording itself. */
#include <elf.h>
#include <linux/bpf.h>

#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"

#define KERNEL_LOOP KERNEL(ASM_NOP, ASM_B_NE(-4))

#define WITH_KERNEL_CODE "user 1000, user 1004, kernel ffff800008200000, kernel ffff800008200004"
#define ONLY_USER_CODE "user 1000, user 1004"

static void finish_with_both_levels(struct scene *scene, unsigned el)
{
	trace_at(scene, 0x1000, "N");
	trace_in_kernel(scene, KERNEL_TEXT + KERNEL_SLIDE, el, "N");
	scene->now.time = 1000;
	scene_finish(scene);
}

static void record_moved_kernel(struct scene_options options, unsigned el)
{
	options.kernel = true;

	struct scene *scene = scene_with_app(options, LOOP);

	scene_kernel(scene, "image", identified(BUILD_ID_A, KERNEL_LOOP), KERNEL_SLIDE);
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
	assert_contains(must(try_decoding("-k image")).err, "perf report -i out.data\n");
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

#define KALLSYMS "ffff800008200000 T _text\nffff800008200004 T spin\nffff800008200008 T _etext\n"

static void write_kcore_dir(const char *folder)
{
	struct tiny_elf core = placed_at(KERNEL_TEXT + KERNEL_SLIDE, KERNEL_LOOP);

	core.type = ET_CORE;
	write_code(rig_format("%s/kcore", folder), core);
	rig_write_text(rig_format("%s/kallsyms", folder), KALLSYMS);
	rig_write_text(rig_format("%s/modules", folder), "");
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
	rig_write_text("symbols", KALLSYMS);
	assert_samples("--itrace=i1i -k image --kallsyms symbols", "mode ip", WITH_KERNEL_CODE);
}

TEST(etm_kernel, is_placed_by_kallsyms_from_a_pipe)
{
	finish_with_both_levels(scene_with_app(WITH_KERNEL, LOOP), 1);
	write_code("image", named("_text", KERNEL_LOOP));
	rig_write_text("symbols", KALLSYMS);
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
		   placed_at(KERNEL_TEXT + KERNEL_SLIDE, LOOP_OF_3));
	rig_write_text(CACHED_KCORE "/2026010200000000/kallsyms", "ffff800008000000 T _text\n");
	assert_samples("--itrace=i1i", "mode ip", ONLY_USER_CODE);
	write_kcore_dir(CACHED_KCORE "/2026010100000000");
	assert_samples("--itrace=i1i", "mode ip", WITH_KERNEL_CODE);
}

TEST(etm_kernel, that_is_no_elf_file_is_called_that_and_not_asked_for_again)
{
	record_moved_kernel(TIMELESS, 1);
	rig_write_text("Image", "MZ, and then a kernel");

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

TEST_LOOP(etm_kernel, modules_come_from_a_cached_kcore_only_if_it_has_them_there, 2)
{
	struct scene *scene = scene_with_app(WITH_KERNEL, LOOP);

	scene_kernel(scene, "image", identified(BUILD_ID_A, KERNEL_LOOP), KERNEL_SLIDE);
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
	rig_write_text(CACHED_KCORE "/1/modules",
		       rig_format("%s 4096 0 - Live 0xffff800008000000\n",
				  iteration ? "my_demo" : "other"));
	assert_samples("--itrace=i1i", "ip", iteration ? "1000, 1004, K+00, K+04" : "1000, 1004");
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
