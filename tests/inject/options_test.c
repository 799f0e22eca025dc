/* The help, the man page and the completion must each have the table's options, and no others. */
#include <getopt.h>

#include "inject/api/settings_parse.h"
#include "inject/cli/arguments.h"
#include "tests/rig/check/expect.h"
#include "tests/rig/test.h"

#define MAN_PAGE "'" SOURCE_FOLDER "/docs/traceinject.1'"
#define COMPLETION "'" SOURCE_FOLDER "/scripts/traceinject.bash'"
/* A filter that leaves the whole words that start with a dash, one to a line. */
#define OPTION_WORDS "tr -cs 'a-zA-Z0-9-' '\\n' | grep -E '^--?[a-zA-Z]'"

static const char *table_words(bool with_letters)
{
	struct blob words = { 0 };

	for (const struct option_entry *entry = option_table; entry->name; entry++) {
		blob_printf(&words, "--%s\n", entry->name);
		if (entry->letter && with_letters)
			blob_printf(&words, "-%c\n", entry->letter);
	}
	return sort_lines(blob_to_text(&words));
}

static const char *words_in(const char *command)
{
	return sort_lines(must(run_shell("%s | " OPTION_WORDS, command)).out);
}

TEST(options, the_help_has_an_entry_for_each)
{
	expect_lines(words_in(rig_format("'%s' --help | grep -oE '^  (-.,|   ) --[^ ]*'",
					 traceinject_path())),
		     table_words(true));
}

TEST(options, the_man_page_has_an_entry_for_each)
{
	expect_lines(words_in("sed -n '/^\\.TP/ { n; s/\\\\f.//g; s/\\\\-/-/g; p }' " MAN_PAGE),
		     table_words(true));
}

/* What the completion offers for a word, which follows `before` on the line. */
static const char *offers(const char *before, const char *word)
{
	return sort_lines(
		must(run_shell("bash -c '. \"$0\"; COMP_WORDS=(\"$@\"); COMP_CWORD=$(($# - 1));"
			       " _traceinject \"$1\" \"${@: -1}\" \"${@: -2:1}\";"
			       " printf \"%%s\\n\" \"${COMPREPLY[@]}\"' " COMPLETION
			       " '%s' %s '%s'",
			       traceinject_path(), before, word))
			.out);
}

TEST(options, the_completion_offers_each)
{
	expect_lines(offers("", "--"), table_words(false));
}

TEST(options, the_completion_knows_what_each_takes)
{
	rig_write_text("only/file", "");
	ck_assert_str_eq(offers("-k", "only/"), "only/file\n");
	ck_assert_str_eq(offers("--summary =", "only/"), "only/file\n");
	ck_assert_str_eq(offers("--symfs", "on"), "only\n");
	ck_assert_str_eq(offers("--code-dir", "only/"), "\n");
	ck_assert_str_eq(offers("--threads", "-"), "\n");
	ck_assert_str_eq(offers("--itrace =", "b"), "b\nbl\n");
	ck_assert_str_eq(offers("--itrace", "--stri"), "--strict\n--strip\n");
	ck_assert_str_eq(offers("--strip", "--stric"), "--strict\n");
}

TEST(options, a_format_names_only_options_that_there_are)
{
	for (const struct format *format = formats; format->name; format++) {
		for (size_t i = 0; i < COUNT_OF(format->options) && format->options[i]; i++)
			assert_contains(table_words(false),
					rig_format("--%s\n", format->options[i]));
	}
}

TEST(options, the_completion_and_the_man_page_have_every_choice)
{
	const char *page = must(run_shell("tr -d ' \\\\' <" MAN_PAGE)).out;
	unsigned checked = 0;

	for (const struct option_entry *entry = option_table; entry->name; entry++) {
		const char *value = rig_keep(option_value(entry));

		if (value[0] != '=')
			continue;
		expect_lines(
			offers(rig_format("--%s =", entry->name), ""),
			sort_lines(must(run_shell("echo '%s' | tr '|' '\\n'", value + 1)).out));
		assert_contains(page, rig_format("--%s%s\n", entry->name, value));
		checked++;
	}
	ck_assert_uint_gt(checked, 0);
}

/* The options that are recorded for these arguments, as one line. */
static const char *words_for(const char *line)
{
	char *argv[32] = { rig_format("traceinject") }, *rest = rig_format("%s", line);
	struct arguments arguments;
	struct settings settings;
	struct blob words = { 0 };
	int argc = 1;

	while (rest)
		argv[argc++] = strsep(&rest, " ");
	optind = 0;
	ck_assert_int_eq(arguments_parse(argc, argv, &arguments), GO_ON);
	ck_assert_int_eq(settings_parse(&settings, &arguments.settings), 0);
	for (size_t i = 0; i < settings.options.count; i++)
		blob_printf(&words, "%s%s", i ? " " : "", settings.options.items[i]);
	settings_free(&settings);
	arguments_free(&arguments);
	return blob_to_text(&words);
}

static const char *const recorded_lines[] = {
	"--itrace --time=1,2 --cpu=1 --pid=2 --tid=3 --strip --keep-unknown --build-ids",
	"--brbe=keep --issue-latency --no-code-check -z3 --code-dir=a --code-dir=b --symfs=c,flat",
	"--buildid-dir=d --vmlinux=e --kallsyms=f --guestvmlinux=g --ignore-vmlinux",
	"--dump=flow --decoder=opencsd --strict --max-loss=0",
	"--format=autofdo --autofdo=0.19 --binary=app",
	"--format=folded --weight=time",
	"--format=timeline --min-duration=1us",
};

TEST_LOOP(options, are_recorded_as_they_would_be_typed, COUNT_OF(recorded_lines))
{
	ck_assert_str_eq(words_for(recorded_lines[iteration]), recorded_lines[iteration]);
}

TEST(options, those_that_cannot_change_an_output_are_not_recorded)
{
	ck_assert_str_eq(words_for("-i a -o b --summary c --threads 1 -qvf --format=perf"), "");
}

TEST(options, a_repeated_list_is_extended)
{
	ck_assert_str_eq(words_for("-C0 --cpu=2-3"), "--cpu=0,2-3");
}
