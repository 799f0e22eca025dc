/* Where the names of functions come from, when a symbol table does not simply give them. */
#include <inttypes.h>
#include <stdlib.h>

#include "tests/rig/emulate/encode_etm.h"
#include "tests/rig/emulate/go.h"
#include "tests/rig/emulate/linked.h"
#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"
#include "tests/rig/write/spe_scene.h"

#define STRIP "aarch64-linux-gnu-strip"

enum {
	JIT_TEXT = 0x900000,
	GO_BASE = 0x10000,
};

/* Of an SPE recording, the function of each record. */
static const char *sampled_names(const char *options)
{
	return one_line(
		must(run_traceinject("-i perf.data --format=records %s | tail -n +2 | cut -d, -f9",
				     options))
			.out);
}

/* A function's calls, and its own and total instructions. */
static const char *counts_of(const char *function)
{
	return one_line(
		must(run_traceinject(
			     "-i perf.data --format=functions | awk -F, -v OFS=, '$1 == \"%s\" { print $3, $4, $5 }'",
			     function))
			.out);
}

static uint64_t address_of(const char *file, const char *symbol)
{
	return strtoull(must(run_shell("aarch64-linux-gnu-nm %s | grep ' %s$'", file, symbol)).out,
			NULL, 16);
}

static void map_at(struct scene *scene, uint64_t start, uint64_t offset, const char *path)
{
	capture_mmap2(scene->capture, scene->now,
		      (struct rig_mapping){
			      .start = start, .size = 0x400000, .offset = offset, .path = path });
}

static void record_app(void)
{
	run_to_etm(run_record((const char *[]){ "./app", NULL }, UINT64_MAX),
		   (struct run_etm_options){ 0 });
}

TEST_LOOP(names, a_stripped_files_functions_come_from_its_unwind_table, 2)
{
	static const char *const formats[] = { "folded", "timeline", "instructions", "pprof" };
	const char *name, *counts;

	must(run_shell("cp '%s' app", program_path("dynamic")));
	record_app();
	name = rig_format("app+0x%" PRIx64, address_of("app", "compare_words"));
	counts = counts_of("compare_words");
	ck_assert_str_ne(counts, "");
	must(run_shell(STRIP " %s app", iteration ? "--discard-all" : "--strip-all"));
	ck_assert_str_eq(counts_of(name), counts);
	for (size_t i = 0; i < COUNT_OF(formats); i++)
		must(run_traceinject("-i perf.data --format=%s %s | zcat -f | grep -caF '%s'",
				     formats[i], i == 3 ? "--itrace=i1i" : "", name));
}

static const char *const copiers[] = {
	CROSS_GCC, /* whose libc is stripped */
	CROSS_GCC " -static",
	CROSS_CLANG " -static -fuse-ld=lld",
	/* For this, lld makes the stub the function's address. */
	CROSS_CLANG " -static -fuse-ld=lld -fno-pic -DTAKES_ADDRESS",
};

static const char *lacks_lld(void)
{
	return first_absent((const char *[]){ "clang", "ld.lld", NULL });
}

TEST_WITH(names, memcpy_is_the_code_that_ran_for_it, .iterations = COUNT_OF(copiers),
	  .lacks = lacks_lld)
{
	rig_write_text("app.c", "#include <string.h>\n"
				"void *(*volatile pointer)(void *, const void *, size_t);\n"
				"char to[40], from[40];\n"
				"void copy(size_t size) { memcpy(to, from, size); }\n"
				"int main(void) {\n"
				"#ifdef TAKES_ADDRESS\n"
				"pointer = memcpy;\n"
				"#endif\n"
				"for (int i = 0; i < 1000; i++) copy(40); }\n");
	must(run_shell("%s -Wl,-z,now app.c -o app", copiers[iteration]));
	record_app();

	const char *folded = must(run_traceinject("-i perf.data --format=folded")).out;

	assert_contains(folded, ";main;copy;memcpy ");
	assert_contains(folded, ";main;copy;memcpy@plt 4000\n");
	assert_contains(folded, ";memcpy@resolver ");
	ck_assert_int_ge(
		strtol(must(run_traceinject(
				    "-i perf.data --format=functions | grep ^memcpy, | cut -d, -f3"))
			       .out,
		       NULL, 10),
		1000);
}

/* The source has one instruction in each of `count` places from 0x1000 on. */
static void sample_assembly(const char *source, uint64_t count)
{
	struct scene *scene = spe_app();

	rig_write_text("app.s", source);
	must(run_shell(CROSS_GCC " app.s -o app -nostdlib -static -Wl,--build-id=none,-e0,"
				 "-Ttext=0x1000,-z,max-page-size=0x1000"));
	map_at(scene, 0, 0, rig_absolute("app"));
	for (uint64_t i = 0; i < count; i++)
		spe_sample(scene, (struct spe_op){ .pc = 0x1000 + 4 * i });
	spe_finish(scene);
}

TEST(names, of_aliases_the_one_that_perf_shows_is_taken)
{
	sample_assembly(".macro f name, binding; \\binding \\name; .type \\name, %function\n"
			".size \\name, 4; \\name:\n.endm\n"
			"f bcmp, .weak; f memcmp, .globl; nop\n"
			"f open, .weak; f __open, .local; nop\n"
			"f inner, .local; f __outer, .globl; nop\n"
			"f __libc_free, .globl; f free, .globl; nop\n"
			"f abs, .globl; f absolute, .globl; nop\n",
			5);
	ck_assert_str_eq(sampled_names(""), "memcmp, __open, __outer, free, absolute");
	ck_assert_str_eq(one_line(must(run_traceinject("-i perf.data -o out.data -q")).out), "");
	ck_assert_str_eq(perf_script_of_output("-F ip,sym"),
			 "1000 memcmp, 1004 __open, 1008 __outer, 100c free, 1010 absolute");
}

TEST(names, a_resolver_does_not_rename_what_is_not_its_variant)
{
	sample_assembly(".macro f name, type; .type \\name, %\\type; \\name:\n.endm\n"
			"f sum_neon, function; ret\n"
			"f general, function; ret\n"
			"f sum_init, function; ret\n"
			"f sum, gnu_indirect_function; adr x0, sum_init; bl general\n"
			"adr x0, sum_neon; adr x1, general; csel x0, x0, x1, eq; ret\n"
			".size sum, . - sum\n",
			4);
	ck_assert_str_eq(sampled_names(""), "sum, general, sum_init, sum@resolver");
}

/* Newer Go writes GNU's build ID unless it is told not to; older Go does not know that word. */
static void record_go(const char *flags)
{
	struct scene *scene = spe_app();

	go_use();
	must(run_shell("cp '%s' . && mkdir code && export GOARCH=arm64 && "
		       "{ go build %s -ldflags=-B=none -o code/app main.go || "
		       "go build %s -o code/app main.go; }",
		       source_path("tests/programs/go/main.go"), flags, flags));
	map_at(scene, GO_BASE, 0, rig_absolute("code/app"));
	spe_sample(scene, (struct spe_op){ .pc = address_of("code/app", "main.mix") });
	spe_sample(scene, (struct spe_op){ .pc = address_of("code/app", "main.main") + 8 });
	spe_sample(scene, (struct spe_op){ .pc = address_of("code/app", "gogo") });
	spe_finish(scene);
}

TEST_WITH(names, stripped_go_has_a_table_of_its_own, .iterations = 2, .needs_program = "go")
{
	record_go(iteration ? "-buildmode=pie" : "");
	must(run_shell(STRIP " code/app"));
	ck_assert_str_eq(sampled_names(""), "main.mix, main.main, gogo");
}

TEST_WITH(names, a_program_with_only_gos_build_id_is_saved_for_perf, .needs_program = "go")
{
	record_go("");
	must(run_traceinject("-i perf.data -o out.data --code-dir code --save-code saved "
			     "--summary summary.json"));
	ck_assert_str_eq(summary_value(".unsaved_code"), "[]");
	assert_contains(
		must(run_traceinject(
			     "-i out.data --code-dir code --format=pprof | zcat | tr -d '\\0'"))
			.out,
		"main.mix");
	must(run_shell("rm -r code"));
	assert_contains(
		must(run_traceinject(
			     "-i out.data --buildid-dir saved --format=pprof | zcat | tr -d '\\0'"))
			.out,
		"main.mix");
	assert_contains(must(run_perf("--buildid-dir saved script -i out.data -F ip,sym")).out,
			"main.mix");
}

/* Two processes have code at the same addresses. */
static void record_jits(void)
{
	struct scene *scene = spe_app();

	for (uint32_t pid = 4100100; pid <= 4100101; pid++) {
		scene_process(scene, pid, "java");
		map_at(scene, JIT_TEXT, JIT_TEXT, "//anon");
		for (uint64_t i = 0; i < 3; i++)
			spe_sample(scene, (struct spe_op){ .pc = JIT_TEXT + 0x100 * i });
	}
	spe_finish(scene);
	rig_write_text("root/tmp/perf-4100100.map", "900100 10 JS:* /node_modules/@a/b.js\r\n"
						    "no entry\n"
						    "0x900000 0x100 void Server.handle(int)\n"
						    "900200 10 still being wri");
	rig_write_text("root/tmp/perf-4100101.map", "900000 8 same\n900000 10 same\n"
						    "900100 10 earlier\n9000f8 10 later\n"
						    "900200 10 last\n");
}

#define JIT_NAMES "void Server.handle(int), JS:* /node_modules/@a/b.js, [anon], same, [anon], last"

TEST(names, each_process_has_its_own_perf_map)
{
	record_jits();
	assert_contains(must(run_traceinject("-i perf.data --format=functions")).err,
			"have the runtime write /tmp/perf-PID.map");
	ck_assert_str_eq(sampled_names("--symfs root"), JIT_NAMES);
	ck_assert_str_eq(sampled_names("--code-dir root"), JIT_NAMES);
	assert_contains(must(run_traceinject("-i perf.data --format=functions --symfs root")).err,
			"perf-4100101.map gives some addresses to several functions");
	must(run_traceinject("-i perf.data --format=functions --symfs root | grep ^last,"));
	must(run_traceinject("-i perf.data --format=instructions --symfs root | grep ,last,"));
	must(run_traceinject("-i perf.data --format=pprof --symfs root | zcat | grep -c Server"));
}

TEST(names, perf_maps_are_saved_once_and_for_each_recording)
{
	record_jits();
	must(run_shell("mkdir in && cp perf.data in/a && cp perf.data in/b"));
	must(run_traceinject("-o out --symfs root --save-code saved in"));
	must(run_shell("rm -r root"));
	ck_assert_str_eq(run_shell("find saved -type f | wc -l").out, "2\n");
	ck_assert_str_eq(sampled_names("--code-dir saved/jit/in/b"), JIT_NAMES);
}
