#include "tests/rig/check/expect.h"

#include <string.h>

#include "tests/rig/check/render.h"
#include "tests/rig/command.h"

size_t count_lines(const char *text)
{
	size_t count = 0;

	for (; *text; text++)
		count += *text == '\n';
	return count;
}

const char *sort_lines(const char *text)
{
	rig_write_text("unsorted.txt", text);
	return must(run_shell("LC_ALL=C sort unsorted.txt")).out;
}

void expect_lines(const char *actual, const char *expected)
{
	if (!*expected)
		rig_fail("there are no lines to compare with");
	for (size_t line = 1; *actual || *expected; line++) {
		int length = strcspn(actual, "\n");
		int expected_length = strcspn(expected, "\n");

		if (strncmp(actual, expected, length + 1) != 0)
			rig_fail("line %zu is \"%.*s\", not \"%.*s\"", line, length, actual,
				 expected_length, expected);
		actual += length + !!actual[length];
		expected += length + !!expected[length];
	}
}

void expect_second_run_changes_nothing(const char *options)
{
	static const char fields[] = "event mode pid tid cpu time ip addr period weight data_src "
				     "phys_addr chain branch_flags";

	must(run_traceinject("-i out.data -o again.data %s", options));
	expect_lines(render_samples("again.data", fields), render_samples("out.data", fields));
}
