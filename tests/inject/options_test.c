/* The help, the man page and the completion must each have the table's options, and no others. */
#include "inject/cli/options.h"

#include "tests/rig/check/expect.h"
#include "tests/rig/test.h"

#define MAN_PAGE "'" SOURCE_FOLDER "/docs/traceinject.1'"
#define COMPLETION "'" SOURCE_FOLDER "/scripts/traceinject.bash'"
/* A filter that leaves the whole words that start with a dash, one to a line. */
#define OPTION_WORDS "tr -cs 'a-zA-Z0-9-' '\\n' | grep -E '^--?[a-zA-Z]'"

static bool any(const struct option_entry *entry)
{
	return entry->name;
}

/* -z's level is optional, and has nothing to offer. */
static bool has_value_to_complete(const struct option_entry *entry)
{
	return entry->value[0] && entry->letter != 'z';
}

static const char *table_words(bool (*is_wanted)(const struct option_entry *), bool with_letters)
{
	struct blob words = { 0 };

	for (const struct option_entry *entry = option_table; entry->name; entry++) {
		if (!is_wanted(entry))
			continue;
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
		     table_words(any, true));
}

TEST(options, the_man_page_has_an_entry_for_each)
{
	expect_lines(words_in("sed -n '/^\\.TP/ { n; s/\\\\f.//g; s/\\\\-/-/g; p }' " MAN_PAGE),
		     table_words(any, true));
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
	expect_lines(offers("", "--"), table_words(any, false));
}

TEST(options, the_completion_knows_which_take_a_value)
{
	expect_lines(words_in("grep -oE '^\t-[^)]*\\)' " COMPLETION),
		     table_words(has_value_to_complete, true));
}

TEST(options, the_completion_and_the_man_page_have_every_choice)
{
	const char *page = must(run_shell("tr -d ' \\\\' <" MAN_PAGE)).out;
	unsigned checked = 0;

	for (const struct option_entry *entry = option_table; entry->name; entry++) {
		if (entry->value[0] != '=')
			continue;
		expect_lines(
			offers(rig_format("--%s =", entry->name), ""),
			sort_lines(
				must(run_shell("echo '%s' | tr '|' '\\n'", entry->value + 1)).out));
		assert_contains(page, rig_format("--%s%s\n", entry->name, entry->value));
		checked++;
	}
	ck_assert_uint_gt(checked, 0);
}

TEST(options, a_repeated_list_is_extended)
{
	char *arguments[] = { rig_format("traceinject"), rig_format("-C0"), rig_format("--cpu=2-3"),
			      NULL };
	struct options options;

	ck_assert_int_eq(options_parse(3, arguments, &options), GO_ON);
	ck_assert_str_eq(options.settings.cpu, "0,2-3");
	options_free(&options);
}
