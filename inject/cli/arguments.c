#include "inject/cli/options.h"

#include <getopt.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include "base/escape.h"
#include "inject/cli/help.h"

static int point_to_help(void)
{
	fputs("\nTry 'traceinject --help'.\n", stderr);
	return EXIT_USAGE;
}

static PRINTF_LIKE(1, 2) int complain(const char *format, ...)
{
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	fputs("traceinject: ", stderr);
	print_escaped(stderr, text);
	return point_to_help();
}

static int expect(bool sound, const char *option, const char *wanted, const char *value)
{
	return sound ? GO_ON : complain("%s takes %s, not '%s'", option, wanted, value);
}

static unsigned number_up_to(const char *text, unsigned highest)
{
	char *end;
	unsigned long number = strtoul(text, &end, 10);

	return *end || strchr(text, '-') || number > highest ? 0 : (unsigned)number;
}

/* Plain decimals only: strtod() would also take signs, exponents, hexadecimals and "nan". */
static bool parse_percent(const char *text, double *percent)
{
	char *end;

	*percent = strtod(text, &end);
	return end != text && end == text + strspn(text, "0123456789.") &&
	       (!*end || strcmp(end, "%") == 0) && *percent <= 100;
}

/* Sets `index` to the place of `value` among the entry's "=this|that". */
static int choose(const struct option_entry *entry, const char *value, unsigned *index)
{
	size_t length;

	*index = 0;
	for (const char *at = entry->value; *at++; at += length, ++*index) {
		length = strcspn(at, "|");
		if (length == strlen(value) && strncmp(at, value, length) == 0)
			return GO_ON;
	}
	return complain("--%s takes %s, not '%s'", entry->name, entry->value + 1, value);
}

/* The setters have one signature, of which few need all. */
#define SETTER(name)                                                              \
	static int name(__attribute__((unused)) struct options *options,          \
			__attribute__((unused)) const struct option_entry *entry, \
			__attribute__((unused)) const char *value)

static void *field_of(struct options *options, const struct option_entry *entry)
{
	return (char *)options + entry->field;
}

SETTER(set_flag)
{
	*(bool *)field_of(options, entry) = true;
	return GO_ON;
}

SETTER(set_text)
{
	*(const char **)field_of(options, entry) = value;
	return GO_ON;
}

SETTER(extend_list)
{
	const char **list = field_of(options, entry);
	char *joined = *list ? xprintf("%s,%s", *list, value) : xstrdup(value);

	*vec_add(&options->joined_lists) = joined;
	*list = joined;
	return GO_ON;
}

SETTER(add_code_dir)
{
	*vec_add(&options->code_dirs) = value;
	return GO_ON;
}

/* "--itrace=" has no letters and so leaves the choice to us, while "--itrace" has perf's. */
SETTER(set_itrace)
{
	options->settings.itrace = !value ? "" : value[0] ? value : NULL;
	return GO_ON;
}

SETTER(set_level)
{
	unsigned level = value ? number_up_to(value, TI_MAX_COMPRESSION_LEVEL) : 1;

	options->settings.compression_level = level;
	return expect(level, "-z", "a level from 1 to 22", value);
}

SETTER(set_threads)
{
	options->settings.threads = number_up_to(value, TI_MAX_THREADS);
	return expect(options->settings.threads, "--threads", "a number from 1 to 256", value);
}

SETTER(set_max_loss)
{
	options->settings.has_max_loss = true;
	return expect(parse_percent(value, &options->settings.max_loss), "--max-loss",
		      "a percentage from 0 to 100, such as 2.5", value);
}

/* Of two values, the second sets the flag. */
SETTER(set_either)
{
	unsigned index;
	int status = choose(entry, value, &index);

	*(bool *)field_of(options, entry) = index;
	return status;
}

SETTER(set_decoder)
{
	unsigned index;
	int status = choose(entry, value, &index);

	options->settings.decoder = TI_DECODER_AUTO + index;
	return status;
}

SETTER(set_dump)
{
	unsigned index;
	int status = choose(entry, value, &index);

	options->settings.format = TI_FORMAT_DUMP_PACKETS + index;
	return status;
}

SETTER(set_format)
{
	unsigned index;
	int status = choose(entry, value, &index);

	options->settings.format = index ? TI_FORMAT_AUTOFDO + index - 1 : TI_FORMAT_PERF_DATA;
	return status;
}

SETTER(set_weight)
{
	unsigned index;
	int status = choose(entry, value, &index);

	options->settings.weight = TI_WEIGHT_INSTRUCTIONS + index;
	return status;
}

SETTER(ignore)
{
	return GO_ON;
}

SETTER(show_help)
{
	print_help(option_table);
	return EXIT_SUCCESS;
}

SETTER(show_version)
{
	printf("traceinject %s\n", ti_version());
	return EXIT_SUCCESS;
}

#define FLAG(name) .set = set_flag, .field = offsetof(struct options, name)
#define EITHER(name) .set = set_either, .field = offsetof(struct options, name)
#define TEXT(name) .set = set_text, .field = offsetof(struct options, name)
#define LIST(name) .set = extend_list, .field = offsetof(struct options, name)

/* clang-format off */
const struct option_entry option_table[] = {
	{ "input", 'i', " FILE", "a file, a perf record directory, or - (the default)",
	  TEXT(settings.input), .heading = "Input and output" },
	{ "output", 'o', " FILE", "a file, or - (the default); a folder for many recordings",
	  TEXT(settings.output) },
	{ "compression-level", 'z', "[=LEVEL]",
	  "compress as perf record -z does (1 to 22; default 1)", .set = set_level },
	{ "strip", 0, "", "drop the recording's own samples and switch records",
	  FLAG(settings.strip) },
	{ "keep-unknown", 0, "", "keep record types that stop older perf",
	  FLAG(settings.keep_unknown) },
	{ "build-ids", 'b', "", "also list the build IDs that own samples hit",
	  FLAG(settings.build_ids) },
	{ "save-code", 0, " DIR", "copy the code that ran into this build-ID cache",
	  TEXT(settings.save_code) },
	{ "shard", 0, " K/N", "take only the Kth of N shares of the recordings",
	  TEXT(settings.shard) },
	{ "force", 'f', "", "accepted, as in perf inject; it changes nothing", .set = ignore },

	{ "format", 0, "=perf|autofdo|llvm|bolt|folded|functions|timeline",
	  "samples for perf (the default); exact counts for a compiler\n"
	  "                          or BOLT; stacks for a flame graph; a CSV of calls; a timeline",
	  .set = set_format, .heading = "What to write" },
	{ "binary", 0, " FILE", "the program to profile; without it, -o is a folder for all",
	  TEXT(settings.binary) },
	{ "autofdo", 0, "=current|0.19", "which create_gcov will read it; Debian 12 has 0.19",
	  EITHER(settings.old_autofdo) },
	{ "weight", 0, "=instructions|time", "of folded stacks (default: instructions)",
	  .set = set_weight },
	{ "min-duration", 0, " TIME", "leave shorter calls out of a timeline, such as 1us",
	  TEXT(settings.min_duration) },

	{ "itrace", 0, "[=LETTERS]", "which to make; by default a profile of a useful size\n"
	  "            iN{i,ns,us,ms,t} instructions   yN cycles   b branches   c calls   r returns\n"
	  "            lN branch stacks   gN call chains   LN GN the same on own samples\n"
	  "            sN skip N   e error records   Z ignore trace time   T trust it\n"
	  "            SPE: f L1D   m last-level cache   t TLB   a remote   M memory",
	  .set = set_itrace, .heading = "Samples" },
	{ "time", 0, " RANGES", "keep these times: +10ms,+11ms, START,END in s, or 0%-10%",
	  TEXT(settings.time) },
	{ "cpu", 'C', " LIST", "keep these CPUs, such as 0,2-3", LIST(settings.cpu) },
	{ "pid", 0, " LIST", "keep these processes", LIST(settings.pid) },
	{ "tid", 0, " LIST", "keep these threads", LIST(settings.tid) },
	{ "brbe", 0, "=mend|keep", "whether to mend faulty branch stacks (default: mend)",
	  EITHER(settings.keep_brbe) },
	{ "issue-latency", 0, "", "give SPE samples their issue latency, as perf's ins_lat",
	  FLAG(settings.issue_latency) },

	{ "code-dir", 0, " DIR", "any file below it, by build ID or name; may be repeated",
	  .set = add_code_dir,
	  .heading = "Finding code (then debuginfod, if DEBUGINFOD_URLS is set)" },
	{ "symfs", 0, " DIR[,flat]", "the root of the recorded machine's files; flat: no folders",
	  TEXT(settings.symfs) },
	{ "buildid-dir", 0, " DIR", "the build-ID cache (default: perf's, such as ~/.debug)",
	  TEXT(settings.buildid_dir) },
	{ "vmlinux", 'k', " FILE", "the kernel", TEXT(settings.vmlinux) },
	{ "kallsyms", 0, " FILE", "its symbols, to place it and its modules",
	  TEXT(settings.kallsyms) },
	{ "ignore-vmlinux", 0, "", "use no vmlinux", FLAG(settings.ignore_vmlinux) },
	{ "guestvmlinux", 0, " FILE", "the guest's kernel", TEXT(settings.guest_vmlinux) },

	{ "threads", 0, " N", "at most so many workers (default: all usable cores)", .set = set_threads,
	  .heading = "Decoding" },
	{ "decoder", 0, "=auto|portable|opencsd",
	  "decode ETM without vector instructions, or with OpenCSD", .set = set_decoder },
	{ "no-code-check", 0, "", "follow trace even where it contradicts the code",
	  FLAG(settings.no_code_check) },
	{ "dump", 0, "=packets|flow", "print what the decoder sees, and write no output",
	  .set = set_dump },

	{ "summary", 0, " FILE", "also write the summary as JSON", TEXT(settings.summary),
	  .heading = "Reporting" },
	{ "strict", 0, "", "fail if any trace was lost", FLAG(settings.strict) },
	{ "max-loss", 0, " PERCENT", "fail if more than this share of the trace's bytes was lost",
	  .set = set_max_loss },
	{ "quiet", 'q', "", "print only errors", FLAG(quiet) },
	{ "verbose", 'v', "", "also print where code was looked for", FLAG(settings.verbose) },
	{ "help", 'h', "", "", .set = show_help },
	{ "version", 0, "", "", .set = show_version },
	{ 0 },
};
/* clang-format on */

/* The other jobs of perf inject. They are known only to be refused with advice. */
#define PERF_JOB_LETTERS "jsB"
static const char *const perf_jobs[] = {
	"buildid-all", "convert-callchain",   "guest-data",	   "guestmount",
	"jit",	       "known-build-ids",     "mmap2-buildid-all", "mmap2-buildids",
	"sched-stat",  "vm-time-correlation",
};

enum {
	OPTION_COUNT = ARRAY_SIZE(option_table) - 1,
	PERF_JOB = 256,
	FIRST_WITHOUT_LETTER
};

struct getopt_tables {
	char letters[3 * OPTION_COUNT + sizeof(":" PERF_JOB_LETTERS)];
	struct option names[OPTION_COUNT + ARRAY_SIZE(perf_jobs) + 1];
};

/* What getopt returns for an entry of the table. */
static int code_of(int index)
{
	return option_table[index].letter ? option_table[index].letter
					  : FIRST_WITHOUT_LETTER + index;
}

static void fill_getopt_tables(struct getopt_tables *tables)
{
	char *letters = stpcpy(tables->letters, ":" PERF_JOB_LETTERS);
	struct option *name = tables->names;

	for (int i = 0; i < OPTION_COUNT; i++) {
		const struct option_entry *entry = &option_table[i];
		int takes = !entry->value[0]	     ? no_argument
			    : entry->value[0] == '[' ? optional_argument
						     : required_argument;

		*name++ = (struct option){ entry->name, takes, NULL, code_of(i) };
		if (!entry->letter)
			continue;
		*letters++ = entry->letter;
		letters = stpcpy(letters, takes == no_argument	       ? ""
					  : takes == required_argument ? ":"
								       : "::");
	}
	for (size_t i = 0; i < ARRAY_SIZE(perf_jobs); i++)
		*name++ = (struct option){ perf_jobs[i], optional_argument, NULL, PERF_JOB };
	*name = (struct option){ 0 };
}

static const struct option_entry *entry_for(int code)
{
	for (int i = 0; i < OPTION_COUNT; i++) {
		if (code_of(i) == code)
			return &option_table[i];
	}
	return NULL;
}

static int refuse_job(const char *dashes, const char *name)
{
	return complain("%s%s is a job of perf inject: run `perf inject %s%s` first, and give its "
			"output to traceinject",
			dashes, name, dashes, name);
}

/* For what getopt returns that is not in the table. `word` is the argument that it last took. */
static int refuse(int code, const char *long_name, const char *word)
{
	char letter[2] = { (char)(code == '?' ? optopt : code), '\0' };

	if (code == PERF_JOB)
		return refuse_job("--", long_name);
	if (code == ':')
		return complain("%s needs a value", word);
	if (code != '?')
		return refuse_job("-", letter);
	if (optopt && strncmp(word, "--", 2) != 0)
		return complain("unknown option -%s", letter);
	return complain("unknown, ambiguous or misused option %s", word);
}

/* getopt takes an optional value only where it is attached, but people also type "-z 3". */
static void take_detached_level(int argc, char **argv)
{
	if (!optarg && optind < argc && argv[optind][0] &&
	    !argv[optind][strspn(argv[optind], "0123456789")])
		optarg = argv[optind++];
}

static int take_operands(char **operands, struct options *options)
{
	struct ti_settings *settings = &options->settings;

	if (operands[0] && settings->itrace && !settings->itrace[0] && access(operands[0], F_OK))
		return complain("unexpected argument '%s': --itrace takes its letters after '='",
				operands[0]);
	if (!operands[0] && !settings->input)
		settings->input = "-";
	settings->operands = (const char *const *)operands;
	return GO_ON;
}

int options_parse(int argc, char **argv, struct options *options)
{
	struct getopt_tables tables;
	int code, index = 0, status = GO_ON;

	*options = (struct options){ .settings = { .output = "-", .dump_file = stdout } };
	fill_getopt_tables(&tables);
	while (status == GO_ON &&
	       (code = getopt_long(argc, argv, tables.letters, tables.names, &index)) != -1) {
		const struct option_entry *entry = entry_for(code);

		if (code == 'z')
			take_detached_level(argc, argv);
		status = entry ? entry->set(options, entry, optarg)
			       : refuse(code, tables.names[index].name, argv[optind - 1]);
	}
	if (status == GO_ON)
		status = take_operands(argv + optind, options);
	*vec_add(&options->code_dirs) = NULL;
	options->settings.code_dirs = options->code_dirs.items;
	return status;
}

static int point_into_itrace(const char *itrace, const struct ti_error *error)
{
	fprintf(stderr, "traceinject: %s\n  --itrace=", error->message);
	print_escaped(stderr, itrace);
	fprintf(stderr, "\n  %*s^", (int)(strlen("--itrace=") + error->offset), "");
	return point_to_help();
}

int options_check(const struct options *options, const struct ti_error *error)
{
	const struct ti_settings *settings = &options->settings;

	if (error && error->offset != TI_NO_OFFSET)
		return point_into_itrace(settings->itrace, error);
	if (error)
		return complain("%s", error->message);
	if (settings->input && strcmp(settings->input, "-") == 0 && isatty(STDIN_FILENO))
		return complain("standard input is a terminal; name the recording with -i");
	if (settings->format == TI_FORMAT_PERF_DATA && strcmp(settings->output, "-") == 0 &&
	    isatty(STDOUT_FILENO))
		return complain(
			"standard output is a terminal, and the output is binary; name a file with -o");
	return GO_ON;
}

void options_free(struct options *options)
{
	for (size_t i = 0; i < options->joined_lists.count; i++)
		free(options->joined_lists.items[i]);
	vec_free(&options->joined_lists);
	vec_free(&options->code_dirs);
}
