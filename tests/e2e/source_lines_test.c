/* Functions, inlined functions and lines, against llvm-symbolizer; and where they are found. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/rig/check/expect.h"
#include "tests/rig/code_server.h"
#include "tests/rig/elf_facts.h"
#include "tests/rig/emulate/go.h"
#include "tests/rig/emulate/linked.h"
#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"
#include "tests/rig/write/spe_scene.h"

#define LOAD_BIAS 0x7f0000000000ULL
#define OBJCOPY "aarch64-linux-gnu-objcopy"
#define CLANG CROSS_CLANG " -fuse-ld=lld"

/* The product's own code serves as a program with much inlining. */
#define FEW_SOURCES "decode/spe/parser.c decode/spe/layouts.c"
#define MANY_SOURCES \
	FEW_SOURCES " decode/etm/native/[flnrw]*.c decode/etm/flow/*.c decode/etm/packet/*.c"

enum {
	MAX_ADDRESSES = 10000
};

static void build(const char *compiler, const char *sources)
{
	must(run_shell(
		"%s -O2 -g -D_GNU_SOURCE -I'%s' -shared -fpic -Wl,--build-id -o app $(cd '%s' && realpath %s)",
		compiler, source_path(""), source_path(""), sources));
}

/* Samples instructions from all over the .text of "app". Returns how many. */
static size_t record_addresses(void)
{
	const struct elf_facts facts = elf_facts_of("app");
	struct scene *scene = spe_app();
	uint64_t size, start, count;

	ck_assert_int_eq(
		sscanf(must(run_shell(
				    "aarch64-linux-gnu-objdump -h app | awk '$2 == \".text\" { print $3, $4 }'"))
			       .out,
		       "%" SCNx64 " %" SCNx64, &size, &start),
		2);
	capture_mmap2(
		scene->capture, scene->now,
		(struct rig_mapping){ .start = LOAD_BIAS + facts.code_address,
				      .size = facts.code_size,
				      .offset = facts.code_offset,
				      .path = rig_absolute("app"),
				      .build_id = facts.build_id[0] ? facts.build_id : NULL });
	count = size / 4 < MAX_ADDRESSES ? size / 4 : MAX_ADDRESSES;
	for (uint64_t i = 0; i < count; i++)
		spe_sample(scene,
			   (struct spe_op){ .pc = LOAD_BIAS + start + size / 4 * i / count * 4 });
	spe_finish(scene);
	return count;
}

/*
 * Lines of `address,function,inlined,source`, without quotes. The summary is left in the file
 * "messages".
 */
static const char *our_names(const char *options)
{
	must(run_traceinject(
		"-i perf.data --format=instructions -o table.csv --summary summary.json %s 2>messages",
		options));
	return must(run_shell("sed -E '1d; s/^[^,]*,//; s/(,[^,]*){11}$//; s/\"//g' table.csv"))
		.out;
}

/* The same for the addresses of the last table. The padding between functions is of none. */
static const char *llvm_names(void)
{
	return must(run_shell(
			    "tail -n +2 table.csv | cut -d, -f2 | llvm-symbolizer-19 --obj=app --output-style=JSON | jq -r '"
			    ".Symbol as $s | [.Address, ($s[-1].FunctionName | if . == \"\" then \"[app]\" else . end), "
			    "if $s[1] then $s[0].FunctionName else \"\" end, "
			    "if $s[0].Line + $s[0].StartLine > 0 and $s[0].FileName != \"\" then \"\\($s[0].FileName):\\($s[0].Line)\" else \"\" end] | join(\",\")'"))
		.out;
}

static size_t count_matches(const char *pattern)
{
	return strtoul(run_shell("grep -c '%s' table.csv", pattern).out, NULL, 10);
}

#define INLINED_ROW "^[^,]*,0x[^,]*,[^,]*,[^,][^,]*,[^,]*:[1-9]"

static void expect_the_names_of_llvm(size_t count)
{
	const char *ours = our_names("");

	ck_assert_uint_eq(count_lines(ours), count);
	ck_assert_uint_gt(count_matches(INLINED_ROW), count / 10);
	expect_lines(ours, llvm_names());
	ck_assert_str_eq(summary_says(".without_lines"), "[]");
}

static const char *lacks_llvm(void)
{
	return first_absent((const char *[]){ "clang", "ld.lld", "llvm-symbolizer-19", NULL });
}

TEST_WITH(source_lines, are_those_of_llvm_at_ten_thousand_addresses, .iterations = 2,
	  .lacks = lacks_llvm)
{
	build(iteration ? CLANG : CROSS_GCC, MANY_SOURCES);
	ck_assert_uint_eq(record_addresses(), MAX_ADDRESSES);
	expect_the_names_of_llvm(MAX_ADDRESSES);
}

static const char *const compilers[] = {
	CROSS_GCC " -gdwarf-4",
	CROSS_GCC " -gdwarf-5 -gz",
	CROSS_GCC " -gdwarf-4 -gsplit-dwarf",
	CROSS_GCC " -gdwarf-5 -gsplit-dwarf",
	CROSS_GCC " -flto",
	CLANG " -gdwarf-4 -ffunction-sections -fvisibility=hidden -Wl,--gc-sections,-u,spe_decode",
	CLANG " -gdwarf64",
};

TEST_WITH(source_lines, are_read_from_each_form_of_dwarf, .iterations = COUNT_OF(compilers),
	  .lacks = lacks_llvm)
{
	build(compilers[iteration], FEW_SOURCES);
	expect_the_names_of_llvm(record_addresses());
}

static const char *lacks_go_or_llvm(void)
{
	return lacks_llvm() ? lacks_llvm() : lacks_go();
}

TEST_WITH(source_lines, are_those_of_llvm_for_go, .lacks = lacks_go_or_llvm)
{
	go_build();
	ck_assert_uint_eq(record_addresses(), MAX_ADDRESSES);
	expect_the_names_of_llvm(MAX_ADDRESSES);
}

/* Returns the names that "app" gave before it was stripped. Its debug file is "app.debug". */
static const char *record_and_strip(void)
{
	const char *names;

	build(CROSS_GCC, "decode/spe/parser.c");
	record_addresses();
	names = our_names("");
	ck_assert_uint_gt(count_matches(INLINED_ROW), 100);
	must(run_shell(OBJCOPY " --only-keep-debug app app.debug && " OBJCOPY
			       " --strip-debug app"));
	return names;
}

static const struct {
	const char *command, *options;
} debug_places[] = {
	{ OBJCOPY " --add-gnu-debuglink=app.debug app", "" },
	{ "mkdir -p debug/deep && mv app.debug debug/deep/any-name", "--code-dir debug" },
	{ "d=root/usr/lib/debug/.build-id/$(echo $ID | sed 's|..|&/|') && mkdir -p ${d%/*} root$PWD && "
	  "mv app.debug $d.debug && mv app root$PWD",
	  "--symfs root" },
	/* The first file of that build ID has only symbols. */
	{ "d=.debug/.build-id/$(echo $ID | sed 's|..|&/|') && mkdir -p $d debug && cp app $d/debug && "
	  "mv app.debug debug",
	  "--code-dir debug" },
};

TEST_LOOP(source_lines, come_from_a_separate_debug_file, COUNT_OF(debug_places))
{
	const char *names = record_and_strip();

	must(run_shell("ID=%s && %s", elf_facts_of("app").build_id,
		       debug_places[iteration].command));
	expect_lines(our_names(debug_places[iteration].options), names);
}

TEST_WITH(source_lines, come_from_debuginfod, .lacks = lacks_debuginfod)
{
	const char *names = record_and_strip();

	code_server_use_debug_file(elf_facts_of("app").build_id, "app.debug");
	expect_lines(our_names(""), names);
}

/* LLVM no longer reads this form. */
TEST(source_lines, come_from_sections_that_are_compressed_in_the_older_way)
{
	const char *names = record_and_strip();

	must(run_shell(OBJCOPY " --compress-debug-sections=zlib-gnu app.debug"));
	expect_lines(our_names("--code-dir ."), names);
}

TEST_WITH(source_lines, follow_what_dwz_has_moved_to_a_shared_file, .needs_program = "dwz")
{
	const char *names = record_and_strip();

	must(run_shell("mkdir debug && mv app.debug debug && cp debug/app.debug twin && "
		       "dwz -m common -M /nowhere/common debug/app.debug twin"));
	our_names("--code-dir debug");
	assert_contains(summary_says(".notes"), "needs /nowhere/common too");
	must(run_shell("mv common debug"));
	expect_lines(our_names("--code-dir debug"), names);
}

TEST(source_lines, are_empty_without_debug_information_and_the_summary_says_how_to_get_them)
{
	record_and_strip();
	assert_contains(our_names(""), ",spe_decode,,\n");
	ck_assert_uint_eq(count_matches(":[0-9]"), 0);
	assert_contains(
		squeeze((const char *)rig_read_file("messages").data),
		rig_format(
			"No lines for 100.0%%, in %s\nbuild with -g, or supply debug files by --code-dir",
			rig_absolute("app")));
	ck_assert_str_eq(summary_value(".without_lines[].build_id"), elf_facts_of("app").build_id);
}

TEST(source_lines, outlast_a_missing_dwo_file)
{
	build(CROSS_GCC " -gsplit-dwarf", "decode/spe/parser.c");
	record_addresses();
	must(run_shell("for file in *.dwo; do rm $file && mkfifo $file; done"));
	assert_contains(our_names(""),
			rig_format(",spe_decode,,%s:", source_path("decode/spe/parser.c")));
	assert_contains(summary_says(".notes"), ".dwo files");
}

TEST(source_lines, are_not_taken_from_dwarf_that_unpacks_to_too_much)
{
	build(CROSS_GCC, "decode/spe/parser.c");
	must(run_shell("head -c 40M /dev/zero >zeros && " OBJCOPY
		       " --update-section .debug_str=zeros app && " OBJCOPY
		       " --compress-debug-sections app"));
	record_addresses();
	assert_contains(our_names(""), ",spe_decode,,\n");
	assert_contains(summary_says(".notes"), "unpacks to more than 64 times");
}

TEST(source_lines, of_a_module_are_relocated)
{
	struct scene *scene = scene_with_app(WITH_KERNEL, LOOP);

	rig_write_text("demo.c",
		       "static inline void pause(void)\n{\n	__asm__ volatile(\"nop\");\n}\n"
		       "void entry(void)\n{\n	for (;;)\n		pause();\n}\n");
	must(run_shell(CROSS_GCC " -O2 -g -gz -c -o demo.ko demo.c"));
	capture_mmap(scene->capture, (struct stamp){ .pid = -1, .event = SCENE_DUMMY_EVENT },
		     (struct rig_mapping){ .start = KERNEL_TEXT,
					   .size = 0x1000,
					   .path = rig_absolute("demo.ko"),
					   .cpumode = PERF_RECORD_MISC_KERNEL });
	trace_in_kernel(scene, KERNEL_TEXT, 1, "E");
	scene_finish(scene);
	assert_contains(our_names(""),
			rig_format("0x0,entry,pause,%s:3\n", rig_absolute("demo.c")));
}
