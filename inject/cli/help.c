#include "inject/cli/help.h"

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

static void print_option(const struct option_entry *entry)
{
	int width = entry->letter ? printf("  -%c, ", entry->letter) : printf("      ");

	width += printf("--%s%s", entry->name, entry->value);
	if (width >= HELP_COLUMN) {
		putchar('\n');
		width = 0;
	}
	printf("%*s%s\n", entry->help[0] ? HELP_COLUMN - width : 0, "", entry->help);
}

void print_help(const struct option_entry *table)
{
	fputs(opening, stdout);
	for (const struct option_entry *entry = table; entry->name; entry++) {
		if (entry->heading)
			printf("\n%s\n", entry->heading);
		print_option(entry);
	}
	fputs(closing, stdout);
}
