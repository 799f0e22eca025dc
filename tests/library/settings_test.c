/* What the library makes of settings, and how it tells of results and errors. */
#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/library/convert.h"
#include "tests/rig/check/expect.h"
#include "tests/rig/write/loop_recording.h"

static void record_loop(void)
{
	loop_record((struct scene_options){ 0 }, 2, 3);
}

TEST(library_settings, the_result_is_that_of_the_command)
{
	struct ti_conversion *conversion = conversion_of((struct ti_settings){ FILES });

	record_loop();
	must(run_traceinject("-i perf.data -o out.data --summary summary.json"));
	must(run_shell("mv out.data expected.data"));
	ck_assert_ptr_null(ti_conversion_summary(conversion, TI_SUMMARY_JSON));
	expect_success(conversion);
	must(run_shell("cmp out.data expected.data"));
	ck_assert_str_eq(ti_conversion_summary(conversion, TI_SUMMARY_JSON),
			 (const char *)rig_read_file("summary.json").data);
	assert_contains(ti_conversion_summary(conversion, TI_SUMMARY_TEXT), "12 instructions");
	ck_assert_uint_eq(ti_conversion_stats(conversion)->instructions, 12);
	ck_assert_uint_eq(ti_conversion_stats(conversion)->samples, 12);
	ck_assert_uint_eq(ti_conversion_stats(conversion)->trace_bytes,
			  strtoull(summary_says(".trace.bytes"), NULL, 10));
	ti_conversion_free(conversion);
}

TEST(library_settings, zeros_read_standard_input_and_write_nothing)
{
	record_loop();
	ck_assert_ptr_nonnull(freopen("perf.data", "r", stdin));
	ck_assert_uint_eq(convert((struct ti_settings){ 0 }).instructions, 12);
	ck_assert_str_eq(must(run_shell("ls -A")).out, "app\nperf.data\n");
}

TEST(library_settings, a_second_run_does_nothing)
{
	struct ti_conversion *conversion = conversion_of((struct ti_settings){ FILES });

	record_loop();
	expect_success(conversion);
	ck_assert_int_eq(unlink("out.data"), 0);
	expect_success(conversion);
	ck_assert_int_ne(access("out.data", F_OK), 0);
	ti_conversion_free(conversion);
}

TEST(library_settings, a_dump_goes_to_its_file)
{
	FILE *file = fopen("dump.txt", "w");

	record_loop();
	convert((struct ti_settings){ FILES, .format = TI_FORMAT_DUMP_FLOW, .dump_file = file });
	ck_assert_int_eq(fclose(file), 0);
	expect_lines((const char *)rig_read_file("dump.txt").data,
		     must(run_traceinject("-i perf.data --dump=flow")).out);
	ck_assert_int_ne(access("out.data", F_OK), 0);
}

TEST(library_settings, an_older_struct_has_defaults_for_what_it_lacks)
{
	const struct ti_settings whole = { FILES, .itrace = "not read" };
	size_t size = offsetof(struct ti_settings, itrace);
	/* On the heap, so that AddressSanitizer sees a read past its end. */
	void *older = memcpy(rig_alloc(size), &whole, size);
	struct ti_conversion *conversion = ti_conversion_new(older, size);

	free(older);
	record_loop();
	expect_success(conversion);
	ck_assert_str_eq(render_samples("out.data", "ip"), loop_addresses(6));
	ti_conversion_free(conversion);
}

TEST(library_settings, a_newer_struct_is_taken_unless_it_uses_its_new_fields)
{
	struct {
		struct ti_settings known;
		uint64_t added[2];
	} newer = { .known = { FILES } };
	struct ti_conversion *conversion = ti_conversion_new(&newer.known, sizeof(newer));

	record_loop();
	expect_success(conversion);
	ti_conversion_free(conversion);
	newer.added[1] = UINT64_C(1) << 63;
	expect_failure(ti_conversion_new(&newer.known, sizeof(newer)), TI_ERROR_SETTINGS, "newer");
}

TEST(library_settings, what_is_no_struct_is_refused)
{
	const struct ti_settings settings = { FILES };

	expect_failure(ti_conversion_new(NULL, sizeof(settings)), TI_ERROR_SETTINGS, "no settings");
	expect_failure(ti_conversion_new(&settings, 0), TI_ERROR_SETTINGS, "size");
	expect_failure(ti_conversion_new(&settings, 11), TI_ERROR_SETTINGS, "size");
	ti_conversion_free(NULL);
}

static int ignore_range(void *context, const struct ti_range *range)
{
	(void)context;
	(void)range;
	return 0;
}

static const struct {
	struct ti_settings settings;
	const char *part;
} wrong[] = {
	{ { FILES, .format = (enum ti_format)(TI_FORMAT_PPROF + 1) }, "format" },
	{ { FILES, .decoder = (enum ti_decoder)3 }, "decoder" },
	{ { FILES, .format = TI_FORMAT_DUMP_FLOW }, "dump_file" },
	{ { FILES, .threads = TI_MAX_THREADS + 1 }, "threads" },
	{ { FILES, .compression_level = TI_MAX_COMPRESSION_LEVEL + 1 }, "compression_level" },
	{ { FILES, .has_max_loss = true, .max_loss = -1 }, "max_loss" },
	{ { FILES, .has_max_loss = true, .max_loss = NAN }, "max_loss" },
	{ { FILES, .itrace = "i1i?" }, "--itrace" },
	{ { FILES, .time = "soon" }, "--time" },
	{ { FILES, .cpu = "1,x", .symfs = "." }, "--cpu" },
	{ { FILES, .pid = "" }, "--pid" },
	{ { FILES, .tid = "-1" }, "--tid" },
	{ { FILES, .on_range = ignore_range }, "callbacks" },
	{ { FILES, .summary = "./out.data" }, "one file" },
	{ { .input = "perf.data", .output = "-", .summary = "-" }, "standard output" },
};

TEST_LOOP(library_settings, wrong_ones_are_an_error_before_the_run, COUNT_OF(wrong))
{
	struct ti_conversion *conversion = conversion_of(wrong[iteration].settings);

	record_loop();
	ck_assert_ptr_nonnull(ti_conversion_error(conversion));
	ck_assert_int_eq(ti_conversion_run(conversion), TI_ERROR_SETTINGS);
	ck_assert_ptr_null(ti_conversion_summary(conversion, TI_SUMMARY_TEXT));
	expect_failure(conversion, TI_ERROR_SETTINGS, wrong[iteration].part);
	ck_assert_int_ne(access("out.data", F_OK), 0);
}

static const struct {
	struct ti_settings settings;
	const char *preparation;
	enum ti_error_code code;
	const char *part;
} failures[] = {
	{ { FILES }, "rm perf.data", TI_ERROR_INPUT, "No such file" },
	{ { FILES }, "seq 100 >perf.data", TI_ERROR_INPUT, "perf.data" },
	{ { FILES }, "mkdir out.data", TI_ERROR_OUTPUT, "directory" },
	{ { FILES, .summary = "absent/summary" }, "true", TI_ERROR_OUTPUT, "absent/summary" },
	{ { FILES, .summary = "perf.data" }, "true", TI_ERROR_OUTPUT, "this is the input" },
	{ { FILES, .vmlinux = "absent" }, "true", TI_ERROR_SETTINGS, "absent" },
	{ { FILES }, "rm app", TI_ERROR_LOSS, "none of the trace" },
	{ { FILES, .strict = true }, "truncate -s -500 perf.data", TI_ERROR_LOSS, "cut short" },
};

TEST_LOOP(library_settings, a_failed_run_has_the_code_of_its_cause, COUNT_OF(failures))
{
	struct ti_conversion *conversion = conversion_of(failures[iteration].settings);

	record_loop();
	must(run_shell("%s", failures[iteration].preparation));
	ck_assert_ptr_null(ti_conversion_error(conversion));
	ck_assert_int_ne(ti_conversion_run(conversion), TI_OK);
	assert_contains(ti_conversion_summary(conversion, TI_SUMMARY_JSON),
			failures[iteration].part);
	expect_failure(conversion, failures[iteration].code, failures[iteration].part);
}

TEST(library_settings, an_error_has_the_offset_of_the_fault)
{
	struct ti_conversion *conversion = conversion_of((struct ti_settings){ .itrace = "i1i?" });
	size_t size;

	ck_assert_uint_eq(ti_conversion_error(conversion)->offset, 3);
	ti_conversion_free(conversion);

	loop_record((struct scene_options){ .pipe = true }, 2, 3);
	size = rig_read_file("perf.data").size;
	must(run_shell("head -c 8 /dev/zero >>perf.data"));
	conversion = conversion_of((struct ti_settings){ FILES });
	ck_assert_int_eq(ti_conversion_run(conversion), TI_ERROR_INPUT);
	ck_assert_uint_eq(ti_conversion_error(conversion)->offset, size);
	ti_conversion_free(conversion);
}

TEST(library_settings, the_callers_note_is_in_the_summary)
{
	struct ti_conversion *conversion =
		conversion_of((struct ti_settings){ FILES, .itrace = "i1iM" });

	record_loop();
	ti_conversion_add_note(conversion, "100%s mine");
	expect_success(conversion);
	ck_assert_str_eq(ti_conversion_note(conversion, 0), "100%s mine");
	assert_contains(ti_conversion_note(conversion, 1), "--itrace=M does not apply");
	ck_assert_ptr_null(ti_conversion_note(conversion, 2));
	assert_contains(ti_conversion_summary(conversion, TI_SUMMARY_JSON), "\"100%s mine\"");
	ti_conversion_free(conversion);
}

static void keep_line(void *log, const char *line)
{
	blob_printf(log, "%s\n", line);
}

TEST(library_settings, the_cache_is_looked_for_in_the_given_home_and_not_the_environments)
{
	struct blob log = { 0 };
	struct ti_settings settings = { FILES, .threads = 1, .on_log = keep_line, .context = &log };

	record_loop();
	ck_assert_int_eq(unlink("app"), 0);
	expect_failure(conversion_of(settings), TI_ERROR_LOSS, "app");
	ck_assert_ptr_null(strstr(blob_to_text(&log), ".debug"));
	settings.home = "elsewhere";
	expect_failure(conversion_of(settings), TI_ERROR_LOSS, "app");
	assert_contains(blob_to_text(&log), "elsewhere/.debug");
}

TEST(library_settings, a_summary_keeps_the_mode_of_the_earlier_one)
{
	struct stat status;

	record_loop();
	must(run_shell("touch summary.json && chmod 640 summary.json"));
	convert((struct ti_settings){ FILES, .summary = "summary.json" });
	ck_assert_int_eq(stat("summary.json", &status), 0);
	ck_assert_uint_eq(status.st_mode, S_IFREG | 0640);
	ck_assert_str_eq(summary_says(".instructions"), "12");
}
