/* The commands of docs/recipes.md, as they stand there, up to the report. */
#include <elf.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "tests/rig/check/agreement.h"
#include "tests/rig/check/expect.h"
#include "tests/rig/check/recipe.h"
#include "tests/rig/emulate/encode_etm.h"
#include "tests/rig/emulate/linked.h"
#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"
#include "tests/rig/write/spe_scene.h"

static const char *lacks_perf_archive(void)
{
	return run_shell("test -x \"$(${PERF:-perf} --exec-path)/perf-archive\"").status
		       ? "perf archive"
		       : NULL;
}

/* Afterwards the program is only in `copy`. */
static void record_and_leave_target(const char *copy)
{
	must(run_shell("cp '%s' app", program_path("loops")));
	run_to_etm(run_record((const char *[]){ "./app", "10", NULL }, UINT64_MAX),
		   (struct run_etm_options){ 0 });
	must(run_shell("mkdir -p \"$(dirname '%s')\" && mv app '%s'", copy, copy));
}

TEST_WITH(recipes, the_host_reports_from_an_archive, .needs_program = "bzip2",
	  .lacks = lacks_perf_archive)
{
	record_and_leave_target("kept");
	must(run_shell("cp kept app && ${PERF:-perf} buildid-cache --add app && "
		       "${PERF:-perf} archive && rm -r app kept .debug"));
	assert_contains(recipe_follow("Record on the target", 2), "app app [.] count_primes");
}

TEST(recipes, the_host_reports_from_a_copy_of_the_file_system)
{
	record_and_leave_target(rig_format("rootfs%s/app", rig_absolute(".")));
	assert_contains(recipe_follow("Record on the target", 3), "app app [.] count_primes");
}

TEST(recipes, the_host_reports_from_a_build_tree_by_the_next_lines)
{
	record_and_leave_target("build/bin/renamed");
	must(run_shell("mkdir sdk"));
	recipe_follow("Record on the target", 4);
	must(run_shell("sed -n 's/^Next *perf/${PERF:-perf}/p' messages > next"));
	assert_contains(squeeze(must(run_shell("sh -e next")).out), "app app [.] count_primes");
}

/* This machine stands for the target, whatever its architecture. */
TEST(recipes, the_vdso_is_copied_out_of_a_process)
{
	const Elf64_Ehdr *own = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	size_t size = own->e_shoff + own->e_shnum * sizeof(Elf64_Shdr);

	recipe_follow("The vDSO", 1);

	struct blob copy = rig_read_file("vdso");

	ck_assert_uint_ge(copy.size, size);
	ck_assert_mem_eq(copy.data, own, size);
}

TEST(recipes, a_vdso_without_a_build_id_is_decoded_from_that_copy)
{
	struct scene *scene = scene_with_app(TIMELESS, LOOP);

	capture_mmap2(scene->capture, scene->now,
		      (struct rig_mapping){ .start = 0x70000, .size = 0x2000, .path = "[vdso]" });
	trace_at(scene, 0x71000, "N");
	scene_finish(scene);
	write_code("vdso", identified(BUILD_ID_A, LOOP_OF_3));
	recipe_follow("The vDSO", 2);
	assert_samples("--itrace=i1i --code-dir code", "ip", "71000, 71004, 71008");
	ck_assert_str_eq(summary_value(".assumed_code[].path"), "[vdso]");
}

/* With -d, perf records the second mapping. */
static void record_loads_of_a_variable(void)
{
	struct scene *scene = spe_app();
	struct rig_mapping data = { .start = 0x600000,
				    .size = 0x1000,
				    .offset = 0x10000,
				    .protection = PROT_READ | PROT_WRITE };

	scene_map(scene, "app", APP(ASM_LDR));
	rig_write_text("data.s",
		       ".data; .type counter, %object; counter: .quad 0; .size counter, 8\n");
	must(run_shell(CROSS_GCC " -nostdlib -static -Wl,-e,0,-Tdata=0x600000,--build-id=none "
				 "-o data data.s"));
	data.path = rig_absolute("data");
	capture_mmap2(scene->capture, scene->now, data);
	for (int i = 0; i < 10; i++)
		spe_sample(scene, (struct spe_op){ .pc = 0x1000,
						   .operation = SPE_LOAD,
						   .events = SPE_L1_ACCESS | SPE_L1_MISS,
						   .source = SPE_SOURCE(9),
						   .latency = 60,
						   .address = data.start });
	spe_finish(scene);
}

TEST_WITH(recipes, perf_mem_names_the_data, .needs_program = CROSS_GCC)
{
	assert_contains(recipe_commands("Memory", 1), " -d ");
	record_loads_of_a_variable();

	const char *reports = recipe_follow("Memory", 2);

	assert_contains(reports, "[.] main app [.] counter+0x0 data ");
	assert_contains(reports, "Load HIT Local Peer : 10");
}

TEST(recipes, the_table_leads_to_a_timeline_of_the_slowest_request)
{
	unsigned round_trips = 0, requests = 0;

	run_to_etm(run_program("server", NULL),
		   (struct run_etm_options){
			   .scene = { .per_cpu = true, .cpus = 2, .virtual_time = true },
			   .switch_records = true,
			   .timestamp_atoms = 2 });
	assert_contains(recipe_follow("Which request", 1), "/server,120,");
	recipe_follow("Which request", 2);

	const struct slices slices = slices_read("slow.json");

	for (const struct slice *slice = slices.list; slice < slices.list + slices.count; slice++) {
		ck_assert_uint_eq(slice->tid, RUN_FIRST_PID + 3);
		requests += !strcmp(slice->name, "handle_request") && slice->begin < slice->end;
		round_trips += !strcmp(slice->name, "__getppid");
	}
	ck_assert_uint_eq(requests, 1);
	ck_assert_uint_eq(round_trips, 30);
	expect_formats_agree("-i perf.data");
	assert_contains(
		must(run_shell("grep ask_backend time")).out,
		";serve;handle_request;respond;ask_backend;__getppid;[system call] 60000\n");
}
