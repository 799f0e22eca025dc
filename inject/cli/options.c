#include "inject/cli/options.h"

#include <getopt.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/escape.h"
#include "inject/cli/help.h"
#include "inject/conversion/overwrite.h"

enum {
	GO_ON = -1,
	MAX_ZSTD_LEVEL = 22
};

enum {
	OPTION_BRBE = 256,
	OPTION_BUILDID_DIR,
	OPTION_CODE_DIR,
	OPTION_DECODER,
	OPTION_DUMP,
	OPTION_GUEST_VMLINUX,
	OPTION_IGNORE_VMLINUX,
	OPTION_ISSUE_LATENCY,
	OPTION_ITRACE,
	OPTION_KALLSYMS,
	OPTION_KEEP_UNKNOWN,
	OPTION_MAX_LOSS,
	OPTION_NO_CODE_CHECK,
	OPTION_PERF_JOB,
	OPTION_PID,
	OPTION_STRICT,
	OPTION_STRIP,
	OPTION_SUMMARY,
	OPTION_SYMFS,
	OPTION_THREADS,
	OPTION_TID,
	OPTION_TIME,
	OPTION_VERSION,
};

static const struct option long_options[] = {
	{ "brbe", required_argument, NULL, OPTION_BRBE },
	{ "build-ids", no_argument, NULL, 'b' },
	{ "buildid-dir", required_argument, NULL, OPTION_BUILDID_DIR },
	{ "code-dir", required_argument, NULL, OPTION_CODE_DIR },
	{ "compression-level", optional_argument, NULL, 'z' },
	{ "cpu", required_argument, NULL, 'C' },
	{ "decoder", required_argument, NULL, OPTION_DECODER },
	{ "dump", required_argument, NULL, OPTION_DUMP },
	{ "force", no_argument, NULL, 'f' },
	{ "guestvmlinux", required_argument, NULL, OPTION_GUEST_VMLINUX },
	{ "help", no_argument, NULL, 'h' },
	{ "ignore-vmlinux", no_argument, NULL, OPTION_IGNORE_VMLINUX },
	{ "input", required_argument, NULL, 'i' },
	{ "issue-latency", no_argument, NULL, OPTION_ISSUE_LATENCY },
	{ "itrace", optional_argument, NULL, OPTION_ITRACE },
	{ "kallsyms", required_argument, NULL, OPTION_KALLSYMS },
	{ "keep-unknown", no_argument, NULL, OPTION_KEEP_UNKNOWN },
	{ "max-loss", required_argument, NULL, OPTION_MAX_LOSS },
	{ "no-code-check", no_argument, NULL, OPTION_NO_CODE_CHECK },
	{ "output", required_argument, NULL, 'o' },
	{ "pid", required_argument, NULL, OPTION_PID },
	{ "quiet", no_argument, NULL, 'q' },
	{ "strict", no_argument, NULL, OPTION_STRICT },
	{ "strip", no_argument, NULL, OPTION_STRIP },
	{ "summary", required_argument, NULL, OPTION_SUMMARY },
	{ "symfs", required_argument, NULL, OPTION_SYMFS },
	{ "threads", required_argument, NULL, OPTION_THREADS },
	{ "tid", required_argument, NULL, OPTION_TID },
	{ "time", required_argument, NULL, OPTION_TIME },
	{ "verbose", no_argument, NULL, 'v' },
	{ "version", no_argument, NULL, OPTION_VERSION },
	{ "vmlinux", required_argument, NULL, 'k' },
	/* The other jobs of perf inject. */
	{ "buildid-all", no_argument, NULL, OPTION_PERF_JOB },
	{ "convert-callchain", no_argument, NULL, OPTION_PERF_JOB },
	{ "guest-data", optional_argument, NULL, OPTION_PERF_JOB },
	{ "guestmount", optional_argument, NULL, OPTION_PERF_JOB },
	{ "jit", no_argument, NULL, OPTION_PERF_JOB },
	{ "known-build-ids", optional_argument, NULL, OPTION_PERF_JOB },
	{ "mmap2-buildid-all", no_argument, NULL, OPTION_PERF_JOB },
	{ "mmap2-buildids", no_argument, NULL, OPTION_PERF_JOB },
	{ "sched-stat", no_argument, NULL, OPTION_PERF_JOB },
	{ "vm-time-correlation", optional_argument, NULL, OPTION_PERF_JOB },
	{ NULL, 0, NULL, 0 },
};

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

static int expect(bool sound, const char *option, const char *wanted)
{
	return sound ? GO_ON : complain("%s takes %s, not '%s'", option, wanted, optarg);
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

static int set_itrace(struct itrace *itrace)
{
	struct itrace_error error;

	if (itrace_parse(optarg, itrace, &error))
		return GO_ON;
	fprintf(stderr, "traceinject: bad --itrace string: %s\n  --itrace=", error.problem);
	print_escaped(stderr, optarg);
	fprintf(stderr, "\n  %*s^", (int)(strlen("--itrace=") + error.position), "");
	return point_to_help();
}

static int choose(bool *flag, const char *option, const char *off, const char *on)
{
	*flag = strcmp(optarg, on) == 0;
	if (*flag || strcmp(optarg, off) == 0)
		return GO_ON;
	return complain("%s takes %s or %s, not '%s'", option, off, on, optarg);
}

static int set_decoder(struct settings *options)
{
	static const char *const names[] = { "auto", "portable", "opencsd" };

	for (options->decoder = 0; options->decoder < ARRAY_SIZE(names); options->decoder++) {
		if (strcmp(optarg, names[options->decoder]) == 0)
			return GO_ON;
	}
	return complain("--decoder takes auto, portable or opencsd, not '%s'", optarg);
}

/* DIR, DIR,flat or DIR,hierarchy. A folder may have a comma in its name too. */
static void set_symfs(struct code_settings *code)
{
	char *comma;

	free(code->symfs);
	code->symfs = xstrdup(optarg);
	comma = access(optarg, F_OK) ? strrchr(code->symfs, ',') : NULL;
	code->symfs_is_flat = comma && strcmp(comma, ",flat") == 0;
	if (comma && (code->symfs_is_flat || strcmp(comma, ",hierarchy") == 0))
		*comma = '\0';
}

static int set_checked_option(struct settings *options, int option)
{
	bool flow;
	int status;

	switch (option) {
	case 'z':
		options->zstd_level = optarg ? (int)number_up_to(optarg, MAX_ZSTD_LEVEL) : 1;
		return expect(options->zstd_level, "-z", "a level from 1 to 22");
	case 'C':
		return expect(filter_parse_numbers(&options->filter.cpus, optarg), "--cpu",
			      "a list such as 0,2-3");
	case OPTION_PID:
		return expect(filter_parse_numbers(&options->filter.pids, optarg), "--pid",
			      "a list of numbers");
	case OPTION_TID:
		return expect(filter_parse_numbers(&options->filter.tids, optarg), "--tid",
			      "a list of numbers");
	case OPTION_TIME:
		return expect(
			filter_parse_times(&options->filter, optarg), "--time",
			"START,END in seconds, without a space, or shares such as 10%/2 and 0%-10%");
	case OPTION_THREADS:
		options->threads = number_up_to(optarg, MAX_THREADS);
		return expect(options->threads, "--threads", "a number from 1 to 256");
	case OPTION_MAX_LOSS:
		return expect(parse_percent(optarg, &options->max_loss), "--max-loss",
			      "a percentage from 0 to 100, such as 2.5");
	case OPTION_SYMFS:
		set_symfs(&options->code);
		return GO_ON;
	case OPTION_CODE_DIR:
		*vec_add(&options->code.code_dirs) = optarg;
		return GO_ON;
	case OPTION_ITRACE:
		return set_itrace(&options->itrace);
	case OPTION_BRBE:
		return choose(&options->keep_brbe, "--brbe", "mend", "keep");
	case OPTION_DECODER:
		return set_decoder(options);
	case OPTION_DUMP:
		status = choose(&flow, "--dump", "packets", "flow");
		options->dump = flow ? DUMP_FLOW : DUMP_PACKETS;
		return status;
	case 'h':
		print_help();
		return EXIT_SUCCESS;
	case OPTION_VERSION:
		puts("traceinject " TRACEINJECT_VERSION);
		return EXIT_SUCCESS;
	default:
		return GO_ON;
	}
}

static int set_option(struct settings *options, int option)
{
	const struct {
		int option;
		const char **text;
		bool *flag;
	} plain[] = {
		{ 'i', &options->input, NULL },
		{ 'o', &options->output, NULL },
		{ 'k', &options->code.vmlinux, NULL },
		{ OPTION_SUMMARY, &options->summary, NULL },
		{ OPTION_SYMFS, &options->code.symfs_argument, NULL },
		{ OPTION_BUILDID_DIR, &options->code.buildid_dir, NULL },
		{ OPTION_KALLSYMS, &options->code.kallsyms, NULL },
		{ OPTION_GUEST_VMLINUX, &options->code.guest_vmlinux, NULL },
		{ 'b', NULL, &options->build_ids },
		{ 'q', NULL, &options->quiet },
		{ 'v', NULL, &options->code.verbose },
		{ OPTION_IGNORE_VMLINUX, NULL, &options->code.ignore_vmlinux },
		{ OPTION_ISSUE_LATENCY, NULL, &options->issue_latency },
		{ OPTION_KEEP_UNKNOWN, NULL, &options->keep_unknown },
		{ OPTION_NO_CODE_CHECK, NULL, &options->no_code_check },
		{ OPTION_STRICT, NULL, &options->strict },
		{ OPTION_STRIP, NULL, &options->strip },
	};

	for (size_t i = 0; i < ARRAY_SIZE(plain); i++) {
		if (plain[i].option == option && plain[i].text)
			*plain[i].text = optarg;
		else if (plain[i].option == option)
			*plain[i].flag = true;
	}
	return set_checked_option(options, option);
}

static unsigned usable_cores(void)
{
	cpu_set_t set;
	long count = sched_getaffinity(0, sizeof(set), &set) ? sysconf(_SC_NPROCESSORS_ONLN)
							     : CPU_COUNT(&set);

	return count < 1 ? 1 : count > MAX_THREADS ? MAX_THREADS : (unsigned)count;
}

static int check_streams(const struct settings *options)
{
	bool binary_to_stdout = !options->dump && strcmp(options->output, "-") == 0;

	if (strcmp(options->input, "-") == 0 && isatty(STDIN_FILENO))
		return complain("standard input is a terminal; name the recording with -i");
	if (binary_to_stdout && isatty(STDOUT_FILENO))
		return complain(
			"standard output is a terminal, and the output is binary; name a file with -o");
	if (binary_to_stdout && options->summary && strcmp(options->summary, "-") == 0)
		return complain("the summary and the output cannot both go to standard output");
	if (options->summary && !options->dump && summary_overwrites_output(options))
		return complain("the summary and the output cannot be one file");
	return GO_ON;
}

static int refuse_job(const char *dashes, const char *name)
{
	return complain("%s%s is a job of perf inject: run `perf inject %s%s` first, and give its "
			"output to traceinject",
			dashes, name, dashes, name);
}

/* getopt takes an optional value only where it is attached, but people also type "-z 3". */
static void take_detached_level(int argc, char **argv)
{
	if (!optarg && optind < argc && argv[optind][0] &&
	    !argv[optind][strspn(argv[optind], "0123456789")])
		optarg = argv[optind++];
}

int options_parse(int argc, char **argv, struct settings *options)
{
	int option, index = 0, status = GO_ON;

	*options = (struct settings){ .input = "-",
				      .output = "-",
				      .threads = usable_cores(),
				      .max_loss = 100,
				      .dump_file = stdout };
	while (status == GO_ON && (option = getopt_long(argc, argv, ":i:o:k:C:z::bfqvhjsB",
							long_options, &index)) != -1) {
		char letter[2] = { (char)(option == '?' ? optopt : option), '\0' };

		if (option == 'z')
			take_detached_level(argc, argv);
		if (option == OPTION_PERF_JOB)
			status = refuse_job("--", long_options[index].name);
		else if (option == 'j' || option == 's' || option == 'B')
			status = refuse_job("-", letter);
		else if (option == ':')
			status = complain("%s needs a value", argv[optind - 1]);
		else if (option == '?' && optopt && strncmp(argv[optind - 1], "--", 2) != 0)
			status = complain("unknown option -%s", letter);
		else if (option == '?')
			status = complain("unknown, ambiguous or misused option %s",
					  argv[optind - 1]);
		else
			status = set_option(options, option);
	}
	if (status == GO_ON && optind < argc)
		return complain("unexpected argument '%s': the input goes after -i, and --itrace "
				"takes its letters after '='",
				argv[optind]);
	options->code.is_checked = !options->no_code_check;
	return status == GO_ON ? check_streams(options) : status;
}

void options_free(struct settings *options)
{
	filter_free(&options->filter);
	free(options->code.symfs);
	vec_free(&options->code.code_dirs);
}
