/* Function tables, folded stacks and timelines must be those of the emulator's run. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/rig/check/agreement.h"
#include "tests/rig/check/calls.h"
#include "tests/rig/check/expect.h"
#include "tests/rig/check/truth.h"
#include "tests/rig/emulate/encode_etm.h"
#include "tests/rig/emulate/linked.h"
#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"

#define DENSE .per_cpu = true, .cpus = 3, .virtual_time = true, .unit = UNIT_ETE, .raw = true
#define CROSS_CXX "aarch64-linux-gnu-g++"

static const struct run_etm_options encodings[] = {
	{ .scene = { .return_stack = true } },
	{ .scene = { DENSE }, .timestamp_atoms = 2, .turn_steps = 331 },
	{ .scene = { DENSE, .cycle_threshold = 16 }, .turn_steps = 5000 },
	{ .scene = { DENSE }, .timestamp_atoms = 2, .syscall_period = 500 }, /* with a kernel */
};

static const char *const programs[] = { "calls", "dynamic", "threads" };

enum {
	ENCODING_COUNT = COUNT_OF(encodings),
	CASE_COUNT = COUNT_OF(programs) * ENCODING_COUNT
};

/* Returns the number of instructions in the trace. */
static uint64_t record(const struct run *run, int encoding)
{
	struct run_etm_options options = encodings[encoding];

	if (options.syscall_period)
		options.kernel = run_program("kernel", "50");
	return run_to_etm(run, options).instructions;
}

static char *convert(const char *format, const char *options)
{
	return (char *)must(
		       run_traceinject("-i perf.data --format=%s --code-dir . %s", format, options))
		.out;
}

struct row {
	const char *name, *file;
	uint64_t calls, self, total, self_time, slices;
};

struct rows {
	struct row *list;
	size_t count;
};

static struct rows read_table(const char *options)
{
	char *text = convert("functions", options);
	struct rows rows = { 0 };

	ck_assert_str_eq(
		strsep(&text, "\n"),
		"function,file,calls,self_instructions,total_instructions,self_ns,total_ns,"
		"wall_ns,max_wall_ns,slowest_tid,slowest_time");
	for (char *line; (line = strsep(&text, "\n")) && *line;) {
		struct row *row = RIG_APPEND(rows.list, rows.count);

		row->name = csv_take_field(&line);
		row->file = csv_take_field(&line);
		row->calls = strtoull(csv_take_field(&line), NULL, 10);
		row->self = strtoull(csv_take_field(&line), NULL, 10);
		row->total = strtoull(csv_take_field(&line), NULL, 10);
		row->self_time = strtoull(csv_take_field(&line), NULL, 10);
	}
	rig_keep(rows.list);
	return rows;
}

static struct row *row_named(const struct rows *rows, const char *name)
{
	for (size_t i = 0; i < rows->count; i++) {
		if (strcmp(rows->list[i].name, name) == 0)
			return &rows->list[i];
	}
	return NULL;
}

/* Functions of one name share a row. */
static void expect_true_rows(const struct run *run, const struct rows *rows)
{
	struct run_functions truth = run_functions_of(run);

	for (const struct row *row = rows->list; row < rows->list + rows->count; row++) {
		uint64_t calls = 0, self = 0;
		bool is_listed = false;

		for (size_t i = 0; i < truth.count && !strcmp(row->file, run->mappings[0].path);
		     i++) {
			if (!run_function_is_called(&truth.list[i], row->name))
				continue;
			calls += truth.list[i].calls;
			self += truth.list[i].instructions;
			truth.list[i].instructions = 0;
			is_listed = true;
		}
		if (is_listed && (row->calls != calls || row->self != self))
			ck_abort_msg("%s has %" PRIu64 " calls and %" PRIu64
				     " instructions, not %" PRIu64 " and %" PRIu64,
				     row->name, row->calls, row->self, calls, self);
	}
	for (size_t i = 0; i < truth.count; i++) {
		if (truth.list[i].instructions)
			ck_abort_msg("%s has no row", truth.list[i].names[0]);
	}
}

static uint64_t sum_of_weights(char *folded)
{
	uint64_t sum = 0;

	for (const char *line; (line = strsep(&folded, "\n")) && *line;)
		sum += strtoull(strrchr(line, ' '), NULL, 10);
	return sum;
}

/* Counts each row's slices, which must nest, and lie between these times. */
static void read_timeline(const struct rows *rows, const char *options, int64_t first, int64_t last)
{
	convert("timeline", rig_format("--min-duration 0 -o timeline.json %s", options));

	const struct slices slices = slices_read("timeline.json");

	ck_assert_uint_gt(slices.count, 10);
	for (const struct slice *slice = slices.list; slice < slices.list + slices.count; slice++) {
		struct row *row = row_named(rows, slice->name);

		if (row)
			row->slices++;
		if (slice->begin < first || slice->end > last)
			ck_abort_msg("%s runs from %" PRId64 " to %" PRId64, slice->name,
				     slice->begin, slice->end);
	}
}

/*
 * A stub is not called, and a cycle of tail calls goes back to its first slice. The others are
 * entered at the start of a thread, for a signal, or from the code above.
 */
static bool has_other_slices(const char *name)
{
	return name[0] == '[' || strstr(name, "@plt") ||
	       strstr(" is_even _start __sigsetjmp handle_signal return_from_signal _text __clone __clone3 thread_start ",
		      rig_format(" %s ", name));
}

static void expect_truth(const struct run *run, int encoding)
{
	uint64_t instructions = record(run, encoding), self = 0;
	struct rows rows = read_table("--summary summary.json");
	int64_t span = (int64_t)summary_number(".span | .last_ns - .first_ns");

	expect_true_rows(run, &rows);
	ck_assert_uint_eq(sum_of_weights(convert("folded", "")), instructions);
	ck_assert_str_eq(convert("folded", "--decoder=opencsd --threads 1"), convert("folded", ""));
	read_timeline(&rows, "", 0, encoding ? span : (int64_t)instructions);
	for (const struct row *row = rows.list; row < rows.list + rows.count; row++) {
		self += row->self;
		/* The rig's clock gives an instruction 2 ns. */
		if (encoding % 2 && row->self_time != 2 * row->self)
			ck_abort_msg("%s took %" PRIu64 " ns for %" PRIu64 " instructions",
				     row->name, row->self_time, row->self);
		if (!strcmp(row->file, run->mappings[0].path) &&
		    row == row_named(&rows, row->name) && row->slices != row->calls &&
		    !has_other_slices(row->name))
			ck_abort_msg("%s has %" PRIu64 " slices for %" PRIu64 " calls", row->name,
				     row->slices, row->calls);
	}
	ck_assert_uint_eq(self, instructions);
	if (encoding)
		expect_formats_agree("-i perf.data --code-dir .");
}

TEST_LOOP(calls_truth, c_programs_have_their_calls_instructions_and_slices, CASE_COUNT)
{
	expect_truth(run_program(programs[iteration / ENCODING_COUNT], NULL),
		     iteration % ENCODING_COUNT);
}

static const struct run *run_throws(bool is_static)
{
	const char *linkage = is_static ? "-static" : "";

	return run_built("throws", linkage,
			 rig_format(CROSS_CXX " -O2 -I'%s' -Wl,--build-id %s -o throws '%s'",
				    source_path(""), linkage,
				    source_path("tests/programs/throws.cc")));
}

static const char *stacks_that_end_in(const char *leaf)
{
	convert("folded", "-o stacks");
	return one_line(
		must(run_shell(
			     "sed -n 's/.*;main;\\(.*%s\\) [0-9]*$/\\1/p' stacks | sed 's/demo:://g'",
			     leaf))
			.out);
}

TEST_WITH(calls_truth, an_exception_unwinds_to_the_frame_that_catches_it, .iterations = 2,
	  .needs_program = CROSS_CXX)
{
	expect_truth(run_throws(iteration), iteration ? 3 : 1);
	ck_assert_str_eq(stacks_that_end_in("note_catch()"),
			 "descend(int);descend(int);descend(int);note_catch(), note_catch()");
	ck_assert_str_eq(
		stacks_that_end_in("~guard()"),
		"descend(int);descend(int);descend(int);descend(int);descend(int);descend(int);hold(int);guard::~guard()");
	ck_assert_ptr_null(strstr(convert("folded", ""), "[unknown]"));
}

TEST_WITH(calls_truth, call_chains_outlast_an_exception_even_without_symbols,
	  .needs_program = CROSS_CXX)
{
	record(run_throws(false), 0);
	must(run_shell("cp throws named && aarch64-linux-gnu-strip throws"));
	must(run_traceinject("-i perf.data -o out.data --itrace=i1ig && cp named throws"));
	ck_assert_str_eq(
		one_line(
			must(run_perf(
				     "script -i out.data -F ip,sym -S demo::note_catch | awk -v RS= "
				     "'$2 ~ /note_catch/ { print $4, $6, $8, $10 }' | sort -u | head -n 1"))
				.out),
		"demo::descend demo::descend demo::descend main");
}

static const char *name_in_rows(const struct run_function *function, const struct rows *rows)
{
	size_t alias = 0;

	while (alias + 1 < function->name_count && !row_named(rows, function->names[alias]))
		alias++;
	return function->names[alias];
}

/* The functions that have run in a frame, less the cycles that their tail calls have made. */
struct true_frame {
	const char *names[8];
	size_t count;
};

static void run_in_frame(struct true_frame *frame, const char *name)
{
	size_t index = 0;

	while (index < frame->count && strcmp(frame->names[index], name) != 0)
		index++;
	if (index == COUNT_OF(frame->names))
		ck_abort_msg("too many tail calls lead to %s", name);
	frame->names[index] = name;
	frame->count = index + 1;
}

/* A line for each instruction, as a folded stack, unless it is in a PLT stub. */
static void write_true_stacks(const struct run *run, const struct rows *rows)
{
	struct run_functions functions = run_functions_of(run);
	struct truth truth = truth_of(run, 0);
	struct true_frame frames[256] = { 0 };
	FILE *file = fopen("true", "w");

	for (size_t depth = 0; truth_next_instruction(&truth); depth = truth.depth) {
		const struct run_function *function = run_function_at(&functions, truth.address);

		while (depth < truth.depth && ++depth < COUNT_OF(frames))
			frames[depth].count = 0;
		if (!function)
			continue;
		run_in_frame(&frames[truth.depth], name_in_rows(function, rows));
		for (size_t i = 0; i <= truth.depth; i++) {
			for (size_t j = 0; j < frames[i].count; j++)
				fprintf(file, ";%s", frames[i].names[j]);
		}
		fputs(" 1\n", file);
	}
	fclose(file);
	truth_free(&truth);
}

/* Once is_even and is_odd have shown themselves to be a cycle, they lie side by side. */
static const char *stacks_below_main(const char *path)
{
	return must(run_shell(
			    "grep -v plt %s | sed -n 's/;[^;]*_\\[k\\].*//; t; s/is_even;is_odd/is_odd/; s/.*;main/main/p' | "
			    "awk '{ sum[$1] += $2 } END { for (stack in sum) print stack, sum[stack] }' | sort",
			    path))
		.out;
}

TEST_LOOP(calls_truth, every_stack_has_its_true_weight, ENCODING_COUNT)
{
	const struct run *run = run_program("calls", NULL);

	record(run, iteration);

	struct rows rows = read_table("");

	write_true_stacks(run, &rows);
	convert("folded", "-o ours");
	expect_lines(stacks_below_main("ours"), stacks_below_main("true"));
	/* It calls only itself, and recursion counts once. */
	if (!encodings[iteration].syscall_period)
		ck_assert_uint_eq(row_named(&rows, "descend")->total,
				  row_named(&rows, "descend")->self);
}

TEST_WITH(calls_truth, a_call_through_a_stub_counts_for_its_target, .iterations = LINKAGE_COUNT,
	  .needs_program = "ld.lld")
{
	record(linked_run(CROSS_GCC, iteration), 1);

	struct rows rows = read_table("");

	ck_assert_uint_eq(row_named(&rows, "for_each")->calls, 20);
	ck_assert_uint_eq(row_named(&rows, "for_each@plt")->calls, 0);
	ck_assert_uint_eq(row_named(&rows, "for_each@plt")->self, 20 * 4);
	ck_assert_uint_eq(row_named(&rows, "classify")->calls, 2000);
	assert_contains(convert("folded", ""), ";main;for_each;classify;rare ");
}

TEST(calls_truth, windows_add_up_to_the_whole_and_show_the_frames_that_are_open)
{
	const struct run *run = run_program("branchy", "8000");
	struct run_etm_options options = encodings[1];

	options.turn_steps = 5000;

	uint64_t all = run_to_etm(run, options).instructions;
	uint64_t middle =
		sum_of_weights(convert("folded", "--time +500001ns,+600us --summary summary.json"));
	struct rows rows = read_table("--time +500us,+600us");

	ck_assert_uint_lt(summary_number(".instructions"), all * 2 / 3);
	ck_assert_uint_gt(middle, 40000);
	ck_assert_uint_eq(sum_of_weights(convert("folded", "--time ,+500us")) + middle +
				  sum_of_weights(convert("folded", "--time +600001ns,")),
			  all);
	read_timeline(&rows, "--time +500us,+600us", 500000, 600000);
	ck_assert_str_eq(
		must(run_shell(
			     "jq -c '.traceEvents[] | select(.name == \"main\") | [.ts, .dur | . * 1000 | round]' timeline.json"))
			.out,
		"[500000,100000]\n");
}
