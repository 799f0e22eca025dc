#include "inject/cli/arguments.h"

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

/* Frees `wanted`. */
static int expect(bool sound, const struct option_entry *entry, char *wanted, const char *value)
{
	char *spelling = option_spelling(entry);
	int status = sound ? GO_ON : complain("%s takes %s, not '%s'", spelling, wanted, value);

	free(spelling);
	free(wanted);
	return status;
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

static bool find_choice(const struct option_entry *entry, const char *value, unsigned *index)
{
	const char *choice;
	size_t length;

	for (const struct format *format = formats; format->name; format++) {
		*index = format->id;
		if (strcmp(option_for(format), entry->name) == 0 &&
		    strcmp(format->name, value) == 0)
			return true;
	}
	for (*index = 0; (choice = option_choice(entry, *index, &length)); ++*index) {
		if (length && length == strlen(value) && strncmp(choice, value, length) == 0)
			return true;
	}
	return false;
}

static int set_choice(void *field, const struct option_entry *entry, const char *value)
{
	char *choices = option_value(entry);
	unsigned index;
	int status = expect(find_choice(entry, value, &index), entry, xstrdup(choices + 1), value);

	if (entry->kind == OPTION_EITHER)
		*(bool *)field = index;
	else
		*(unsigned *)field = index;
	free(choices);
	return status;
}

static void *keep(struct arguments *arguments, void *memory)
{
	return *vec_add(&arguments->kept) = memory;
}

static const char *const *with_text(const char *const *texts, const char *text)
{
	size_t count = 0;
	const char **longer;

	while (texts && texts[count])
		count++;
	longer = xcalloc(count + 2, sizeof(*longer));
	for (size_t i = 0; i < count; i++)
		longer[i] = texts[i];
	longer[count] = text;
	return longer;
}

static void set_text(struct arguments *arguments, void *field, const struct option_entry *entry,
		     const char *value)
{
	const char **text = field;
	const char *const **texts = field;

	if (entry->kind == OPTION_TEXTS)
		*texts = keep(arguments, (void *)with_text(*texts, value));
	else if (entry->kind == OPTION_LIST && *text)
		*text = keep(arguments, xprintf("%s,%s", *text, value));
	else if (entry->value[0] == '[') /* "--itrace=" is the default, and "--itrace" is perf's */
		*text = !value ? "" : value[0] ? value : NULL;
	else
		*text = value;
}

static int set(struct arguments *arguments, const struct option_entry *entry, const char *value)
{
	char *settings = (char *)&arguments->settings;
	void *field = settings + entry->field;

	switch (entry->kind) {
	case OPTION_FLAG:
		*(bool *)field = true;
		break;
	case OPTION_EITHER:
	case OPTION_CHOICE:
	case OPTION_FORMAT:
		return set_choice(field, entry, value);
	case OPTION_NUMBER:
		*(unsigned *)field = value ? number_up_to(value, entry->highest) : 1;
		return expect(*(unsigned *)field, entry,
			      xprintf("a number from 1 to %u", entry->highest), value);
	case OPTION_PERCENT:
		*(bool *)(settings + entry->is_set_field) = true;
		return expect(parse_percent(value, field), entry,
			      xstrdup("a percentage from 0 to 100, such as 2.5"), value);
	case OPTION_TEXT:
	case OPTION_LIST:
	case OPTION_TEXTS:
		set_text(arguments, field, entry, value);
		break;
	case OPTION_QUIET:
		arguments->quiet = true;
		break;
	case OPTION_HELP:
		print_help();
		return EXIT_SUCCESS;
	case OPTION_VERSION:
		printf("traceinject %s\n", ti_version());
		return EXIT_SUCCESS;
	case OPTION_IGNORED:
		break;
	}
	return GO_ON;
}

/* The other jobs of perf inject. They are known only to be refused with advice. */
#define PERF_JOB_LETTERS "jsB"
static const char *const perf_jobs[] = {
	"buildid-all", "convert-callchain",   "guest-data",	   "guestmount",
	"jit",	       "known-build-ids",     "mmap2-buildid-all", "mmap2-buildids",
	"sched-stat",  "vm-time-correlation",
};

enum {
	PERF_JOB = 256,
	FIRST_WITHOUT_LETTER
};

struct getopt_tables {
	char letters[3 * PERF_JOB];
	VEC(struct option) names;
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

	for (int i = 0; option_table[i].name; i++) {
		const struct option_entry *entry = &option_table[i];
		int takes = !entry->value[0]	     ? no_argument
			    : entry->value[0] == '[' ? optional_argument
						     : required_argument;

		*vec_add(&tables->names) = (struct option){ entry->name, takes, NULL, code_of(i) };
		if (!entry->letter)
			continue;
		*letters++ = entry->letter;
		letters = stpcpy(letters, takes == no_argument	       ? ""
					  : takes == required_argument ? ":"
								       : "::");
	}
	for (size_t i = 0; i < ARRAY_SIZE(perf_jobs); i++)
		*vec_add(&tables->names) =
			(struct option){ perf_jobs[i], optional_argument, NULL, PERF_JOB };
	*vec_add(&tables->names) = (struct option){ 0 };
}

static const struct option_entry *entry_for(int code)
{
	for (int i = 0; option_table[i].name; i++) {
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
static void take_detached_number(int argc, char **argv)
{
	if (!optarg && optind < argc && argv[optind][0] &&
	    !argv[optind][strspn(argv[optind], "0123456789")])
		optarg = argv[optind++];
}

static int take_operands(char **operands, struct arguments *arguments)
{
	struct ti_settings *settings = &arguments->settings;

	if (operands[0] && settings->itrace && !settings->itrace[0] && access(operands[0], F_OK))
		return complain("unexpected argument '%s': --itrace takes its letters after '='",
				operands[0]);
	if (!operands[0] && !settings->input)
		settings->input = "-";
	settings->operands = (const char *const *)operands;
	return GO_ON;
}

int arguments_parse(int argc, char **argv, struct arguments *arguments)
{
	struct getopt_tables tables = { 0 };
	int code, index = 0, status = GO_ON;

	*arguments = (struct arguments){ .settings = { .output = "-", .dump_file = stdout } };
	fill_getopt_tables(&tables);
	while (status == GO_ON &&
	       (code = getopt_long(argc, argv, tables.letters, tables.names.items, &index)) != -1) {
		const struct option_entry *entry = entry_for(code);

		if (entry && entry->kind == OPTION_NUMBER)
			take_detached_number(argc, argv);
		status = entry ? set(arguments, entry, optarg)
			       : refuse(code, tables.names.items[index].name, argv[optind - 1]);
	}
	if (status == GO_ON)
		status = take_operands(argv + optind, arguments);
	vec_free(&tables.names);
	return status;
}

static int point_into_itrace(const char *itrace, const struct ti_error *error)
{
	fprintf(stderr, "traceinject: %s\n  --itrace=", error->message);
	print_escaped(stderr, itrace);
	fprintf(stderr, "\n  %*s^", (int)(strlen("--itrace=") + error->offset), "");
	return point_to_help();
}

int arguments_check(const struct arguments *arguments, const struct ti_error *error)
{
	const struct ti_settings *settings = &arguments->settings;

	if (error && error->offset != TI_NO_OFFSET)
		return point_into_itrace(settings->itrace, error);
	if (error)
		return complain("%s", error->message);
	if (settings->input && strcmp(settings->input, "-") == 0 && isatty(STDIN_FILENO))
		return complain("standard input is a terminal; name the recording with -i");
	if (format_of(settings->format)->is_binary && strcmp(settings->output, "-") == 0 &&
	    isatty(STDOUT_FILENO))
		return complain(
			"standard output is a terminal, and the output is binary; name a file with -o");
	return GO_ON;
}

void arguments_free(struct arguments *arguments)
{
	for (size_t i = 0; i < arguments->kept.count; i++)
		free(arguments->kept.items[i]);
	vec_free(&arguments->kept);
}
