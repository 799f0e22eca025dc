/* ti_locate(), the callback for gaps, and what SPE's records tell of their data. */
#include <inttypes.h>
#include <linux/perf_event.h>

#include "tests/library/convert.h"
#include "tests/rig/elf_facts.h"
#include "tests/rig/emulate/encode_etm.h"
#include "tests/rig/emulate/linked.h"
#include "tests/rig/write/brbe_scene.h"
#include "tests/rig/write/etm_script.h"
#include "tests/rig/write/spe_scene.h"

static const char *or_dash(const char *text)
{
	return text ? text : "-";
}

static const char *last_part(const char *path)
{
	return path && strrchr(path, '/') ? strrchr(path, '/') + 1 : or_dash(path);
}

static void log_location(struct blob *log, struct ti_locator *locator, uint64_t address)
{
	const struct ti_location *at = ti_locate(locator, address);

	if (at)
		blob_printf(log, "%s+%" PRIx64 " %s", last_part(at->file), at->address,
			    or_dash(at->function));
	else
		blob_printf(log, "nowhere");
}

static int log_range(void *log, const struct ti_range *range)
{
	log_location(log, range->locator, range->first);
	blob_printf(log, "\n");
	return 0;
}

static int log_branch(void *log, const struct ti_branch *branch)
{
	log_location(log, branch->locator, branch->from);
	blob_printf(log, " > ");
	log_location(log, branch->locator, branch->to);
	blob_printf(log, "\n");
	return 0;
}

static int log_gap(void *log, const struct ti_gap *gap)
{
	blob_printf(log, "%s of %" PRIu32 " at ", gap->reason, gap->tid);
	log_location(log, gap->locator, gap->address);
	blob_printf(log, "\n");
	return 0;
}

static int log_record(void *log, const struct ti_spe_record *record)
{
	const union perf_mem_data_src source = { record->data_source };

	log_location(log, record->locator, record->pc);
	blob_printf(log, " %s %u %" PRIu32 "\n", or_dash(record->data_source_name),
		    (unsigned)source.mem_lvl_num, record->translation_latency);
	return 0;
}

static const char *logged(struct ti_settings settings)
{
	struct blob log = { 0 };

	settings.input = "perf.data";
	settings.context = &log;
	convert(settings);
	return blob_to_text(&log);
}

/* A row of the table of instructions, up to its source, for each instruction that runs. */
static int log_rows(void *log, const struct ti_range *range)
{
	for (uint64_t address = range->first; address <= range->last; address += 4) {
		const struct ti_location *at = ti_locate(range->locator, address);

		if (at && at->source && at->address >= at->code_start && at->address < at->code_end)
			blob_printf(log, "%s %s,%#" PRIx64 ",%s,%s,%s:%" PRIu32 "\n", at->build_id,
				    at->file, at->address, at->function,
				    at->inlined ? at->inlined : "", at->source, at->line);
	}
	return 0;
}

TEST(library_locate, a_pie_and_its_library_have_the_names_of_the_table)
{
	const char *rows;

	run_to_etm(linked_run(CROSS_GCC, 1), (struct run_etm_options){ .aux_size = 500 });
	rows = logged((struct ti_settings){ .on_range = log_rows, .threads = 3 });
	assert_contains(rows, rig_format("%s %s,", elf_facts_of("libeach.so").build_id,
					 rig_absolute("libeach.so")));
	assert_contains(
		rows, rig_format(",rare,,%s:16\n", source_path("tests/programs/linked/program.c")));
	rig_write_text("rows", rows);
	must(run_traceinject(
		"-i perf.data --format=instructions | awk -F, '$5 ~ /:/ { print $6, $1 FS $2 FS $3 FS $4 FS $5 }' | sort >table && "
		"cut -d ' ' -f 2 rows | sort | uniq -c | sed 's/^ *//' | sort | cmp - table"));
}

TEST(library_locate, an_address_is_of_the_file_that_was_mapped_at_its_time)
{
	struct scene *scene = scene_with_app(TIMED, named("before", LOOP));

	trace_between(scene, 0x1000, "N", 1000, 2000);
	scene_map(scene, "plugin", named("after", LOOP));
	trace_between(scene, 0x1000, "N", 5000, 6000);
	scene_finish(scene);
	ck_assert_str_eq(one_line(logged((struct ti_settings){ .on_range = log_range })),
			 "app+1000 before, plugin+1000 after");
}

TEST(library_locate, a_gap_follows_the_range_and_the_branch_that_led_to_it)
{
	struct scene *scene = scene_with_app(TIMELESS, APP(ASM_NOP, ASM_RET));

	capture_mmap2(scene->capture, scene->now,
		      (struct rig_mapping){ .start = 0x70000, .size = 0x2000, .path = "/lost.so" });
	trace_at(scene, 0x1000, "E");
	etm_address(scene_etm(scene), 0x70010);
	etm_atom(scene_etm(scene), true);
	scene_finish(scene);
	ck_assert_str_eq(
		one_line(logged((struct ti_settings){
			.on_range = log_range, .on_branch = log_branch, .on_gap = log_gap })),
		"nowhere > app+1000 main, app+1000 main, app+1004 main > nowhere, missing_code of 100 at lost.so+10 -");
	ck_assert_str_eq(logged((struct ti_settings){ .on_gap = log_gap }),
			 "missing_code of 100 at lost.so+10 -\n");
}

TEST(library_locate, the_branches_of_brbe_are_located_too)
{
	struct scene *scene = brbe_app((struct brbe_options){ 0 });

	scene_map(scene, "app", LOOP);
	BRBE_SAMPLE(scene, 0x1000, brbe_entry(0x1004, 0x1000, BRBE_TYPE(COND)));
	scene_finish(scene);
	ck_assert_str_eq(logged((struct ti_settings){ .on_branch = log_branch, .keep_brbe = true }),
			 "app+1004 main > app+1000 main\n");
}

TEST(library_locate, spe_gives_its_data_source_its_translation_latency_and_its_gaps)
{
	struct scene *scene = spe_app();

	scene_map(scene, "app", APP(ASM_LDR, ASM_NOP));
	spe_sample(scene, (struct spe_op){ .pc = 0x1000,
					   .operation = SPE_LOAD,
					   .source = SPE_SOURCE(0x8),
					   .translation_latency = 31 });
	spe_sample(scene, (struct spe_op){ .pc = 0x1004 });
	spe_aux(scene, PERF_AUX_FLAG_TRUNCATED);
	spe_finish(scene);
	ck_assert_str_eq(one_line(logged((struct ti_settings){ .on_spe_record = log_record,
							       .on_gap = log_gap })),
			 "app+1000 main L2 2 31, app+1004 main - 0 0, truncated of 100 at nowhere");
}
