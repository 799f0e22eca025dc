#include "inject/cli/help.h"

#include <string.h>

#include "inject/api/options.h"

enum {
	HELP_COLUMN = 26
};

/* clang-format off */
static const char opening[] =
"Usage: traceinject [OPTION]... -i perf.data -o out.data\n"
"  or:  traceinject [OPTION]... -o OUTDIR RECORDING|FOLDER...\n"
"Turns the Arm hardware trace in a perf recording (CoreSight ETM/ETE, SPE, BRBE)\n"
"into ordinary samples that perf report reads.\n";

static const char closing[] =
"\n"
"Examples\n"
"  traceinject -i perf.data -o out.data && perf report -i out.data\n"
"  traceinject -i perf.data -o app.folded --format=folded             # flame graph\n"
"  traceinject -i perf.data -o app.counts --format=llvm --binary app  # for clang\n"
"  traceinject -o converted --save-code code archive                  # a folder\n"
"  perf record -e cs_etm//u -o - ./app | traceinject | perf report -i -\n"
"\n"
"Exit status: 0 done (gaps are counted, not fatal), 1 failed, 2 wrong usage.\n";
/* clang-format on */

static void print_formats(const struct option_entry *entry)
{
	for (const struct format *format = formats; format->name; format++) {
		if (strcmp(option_for(format), entry->name) == 0)
			printf("%12s%-*s%s\n", "", HELP_COLUMN - 12, format->name, format->help);
	}
}

static void print_option(const struct option_entry *entry)
{
	int width = entry->letter ? printf("  -%c, ", entry->letter) : printf("      ");
	char *value = option_value(entry);

	width += printf("--%s%s", entry->name, value);
	if (entry->help[0] && width >= HELP_COLUMN) {
		putchar('\n');
		width = 0;
	}
	printf("%*s%s\n", entry->help[0] ? HELP_COLUMN - width : 0, "", entry->help);
	print_formats(entry);
	free(value);
}

void print_help(void)
{
	fputs(opening, stdout);
	for (const struct option_entry *entry = option_table; entry->name; entry++) {
		if (entry->heading)
			printf("\n%s\n", entry->heading);
		print_option(entry);
	}
	fputs(closing, stdout);
}
