#include "inject/api/options.h"

#include <string.h>

#include "base/readable.h"

#define FIELD(type, name) \
	.kind = OPTION_##type, .field_name = #name, .field = offsetof(struct ti_settings, name)

/* clang-format off */
const struct option_entry option_table[] = {
	{ "input", 'i', " FILE", "a file, a perf record directory, or - (the default)",
	  FIELD(TEXT, input), .record = NOWHERE, .heading = "Input and output" },
	{ "output", 'o', " FILE", "a file, or - (the default); a folder for many recordings",
	  FIELD(TEXT, output), .record = NOWHERE },
	{ "shard", 0, " K/N", "take only the Kth of N shares of the recordings",
	  FIELD(TEXT, shard), .record = NOWHERE },
	{ "force", 'f', "", "accepted, as in perf inject; it changes nothing", .kind = OPTION_IGNORED },

	{ "format", 0, "=", "", FIELD(FORMAT, format), .heading = "What to write" },
	{ "dump", 0, "=", "print what the decoder sees, and write no output", FIELD(FORMAT, format) },
	{ "binary", 0, " FILE", "the one file to profile; else a compiler's -o is a folder",
	  FIELD(TEXT, binary), .record = IN_SUMMARY },
	{ "autofdo", 0, "=current|0.19", "which create_gcov will read it; Debian 12 has 0.19",
	  FIELD(EITHER, old_autofdo) },
	{ "weight", 0, "=instructions|time|wall", "of folded stacks (default: instructions)",
	  FIELD(CHOICE, weight) },
	{ "min-duration", 0, " TIME", "leave shorter calls out of a timeline, such as 1us",
	  FIELD(TEXT, min_duration) },

	{ "itrace", 0, "[=LETTERS]", "which to make; by default a profile of a useful size\n"
	  "            iN{i,ns,us,ms,t} instructions   yN cycles   b branches   c calls   r returns\n"
	  "            lN branch stacks   gN call chains   LN GN the same on own samples\n"
	  "            sN skip N   e error records   Z ignore trace time   T trust it\n"
	  "            SPE: f L1D   m last-level cache   t TLB   a remote   M memory",
	  FIELD(TEXT, itrace), .heading = "Samples" },
	{ "time", 0, " RANGES", "keep these times: +10ms,+11ms, START,END in s, or 0%-10%",
	  FIELD(TEXT, time) },
	{ "cpu", 'C', " LIST", "keep these CPUs, such as 0,2-3", FIELD(LIST, cpu) },
	{ "pid", 0, " LIST", "keep these processes", FIELD(LIST, pid) },
	{ "tid", 0, " LIST", "keep these threads", FIELD(LIST, tid) },
	{ "strip", 0, "", "drop the recording's own samples and switch records", FIELD(FLAG, strip) },
	{ "keep-unknown", 0, "", "keep record types that stop older perf", FIELD(FLAG, keep_unknown) },
	{ "build-ids", 'b', "", "also list the build IDs that own samples hit",
	  FIELD(FLAG, build_ids) },
	{ "brbe", 0, "=mend|keep", "whether to mend faulty branch stacks (default: mend)",
	  FIELD(EITHER, keep_brbe) },
	{ "issue-latency", 0, "", "give SPE samples their issue latency, as perf's ins_lat",
	  FIELD(FLAG, issue_latency) },
	{ "no-code-check", 0, "", "follow trace even where it contradicts the code",
	  FIELD(FLAG, no_code_check) },
	{ "compression-level", 'z', "[=LEVEL]", "compress them as perf record -z does (1 to 22; default 1)",
	  FIELD(NUMBER, compression_level), .highest = TI_MAX_COMPRESSION_LEVEL,
	  .advice = "compress text with a program such as zstd" },

	{ "code-dir", 0, " DIR", "any file below it, by build ID or name; may be repeated",
	  FIELD(TEXTS, code_dirs), .record = IN_SUMMARY,
	  .heading = "Finding code (then debuginfod, if DEBUGINFOD_URLS is set)" },
	{ "symfs", 0, " DIR[,flat]", "the root of the recorded machine's files; flat: no folders",
	  FIELD(TEXT, symfs), .record = IN_SUMMARY },
	{ "buildid-dir", 0, " DIR", "the build-ID cache (default: perf's, such as ~/.debug)",
	  FIELD(TEXT, buildid_dir), .record = IN_SUMMARY },
	{ "vmlinux", 'k', " FILE", "the kernel", FIELD(TEXT, vmlinux), .record = IN_SUMMARY },
	{ "kallsyms", 0, " FILE", "its symbols, to place it and its modules",
	  FIELD(TEXT, kallsyms), .record = IN_SUMMARY },
	{ "guestvmlinux", 0, " FILE", "the guest's kernel",
	  FIELD(TEXT, guest_vmlinux), .record = IN_SUMMARY },
	{ "ignore-vmlinux", 0, "", "use no vmlinux", FIELD(FLAG, ignore_vmlinux), .record = IN_SUMMARY },
	{ "save-code", 0, " DIR", "copy the code that ran into this build-ID cache",
	  FIELD(TEXT, save_code), .record = IN_SUMMARY },

	{ "threads", 0, " N", "at most so many workers (default: all usable cores)",
	  FIELD(NUMBER, threads), .highest = TI_MAX_THREADS, .record = NOWHERE, .heading = "Decoding" },
	{ "decoder", 0, "=auto|portable|opencsd",
	  "decode ETM without vector instructions, or with OpenCSD",
	  FIELD(CHOICE, decoder), .record = IN_SUMMARY },

	{ "summary", 0, " FILE", "also write the summary as JSON",
	  FIELD(TEXT, summary), .record = NOWHERE, .heading = "Reporting" },
	{ "strict", 0, "", "fail if any trace was lost", FIELD(FLAG, strict), .record = IN_SUMMARY },
	{ "max-loss", 0, " PERCENT", "fail if more than this share of the trace's bytes was lost",
	  FIELD(PERCENT, max_loss), offsetof(struct ti_settings, has_max_loss), .record = IN_SUMMARY },
	{ "quiet", 'q', "", "print only errors", .kind = OPTION_QUIET },
	{ "verbose", 'v', "", "also print where code was looked for",
	  FIELD(FLAG, verbose), .record = NOWHERE },
	{ "help", 'h', "", "", .kind = OPTION_HELP },
	{ "version", 0, "", "", .kind = OPTION_VERSION },
	{ 0 },
};
/* clang-format on */

#define VALUE_AT(type, given, offset) (*(type const *)((const char *)(given) + (offset)))
#define VALUE(type, given, entry) VALUE_AT(type, given, (entry)->field)

const char *option_for(const struct format *format)
{
	return format->medium == MEDIUM_DUMP ? "dump" : "format";
}

static void print_value(const void *subject, FILE *out)
{
	const struct option_entry *entry = subject;
	const char *separator = "";

	fputs(entry->value, out);
	for (const struct format *format = formats; format->name; format++) {
		if (strcmp(option_for(format), entry->name) != 0)
			continue;
		fprintf(out, "%s%s", separator, format->name);
		separator = "|";
	}
}

char *option_value(const struct option_entry *entry)
{
	return print_to_text(print_value, entry);
}

const char *option_choice(const struct option_entry *entry, unsigned index, size_t *length)
{
	for (const char *at = entry->value; *at++; at += *length) {
		*length = strcspn(at, "|");
		if (!index--)
			return at;
	}
	return NULL;
}

static unsigned choice_in(const struct ti_settings *given, const struct option_entry *entry)
{
	return entry->kind == OPTION_EITHER ? VALUE(bool, given, entry)
					    : VALUE(unsigned, given, entry);
}

static bool is_set(const struct ti_settings *given, const struct option_entry *entry)
{
	switch (entry->kind) {
	case OPTION_FLAG:
		return VALUE(bool, given, entry);
	case OPTION_EITHER:
	case OPTION_CHOICE:
	case OPTION_NUMBER:
		return choice_in(given, entry);
	case OPTION_FORMAT:
		return given->format &&
		       strcmp(option_for(format_of(given->format)), entry->name) == 0;
	case OPTION_PERCENT:
		return VALUE_AT(bool, given, entry->is_set_field);
	case OPTION_TEXT:
	case OPTION_LIST:
		return VALUE(const char *, given, entry);
	case OPTION_TEXTS:
		return VALUE(const char *const *, given, entry);
	default:
		return false;
	}
}

static int check_range(const struct ti_settings *given, const struct option_entry *entry)
{
	size_t length;

	if (entry->kind == OPTION_CHOICE && !option_choice(entry, choice_in(given, entry), &length))
		return fail_as(FAILURE_SETTINGS, "there is no %s %d", entry->name,
			       (int)choice_in(given, entry));
	if (entry->kind == OPTION_NUMBER && VALUE(unsigned, given, entry) > entry->highest)
		return fail_as(FAILURE_SETTINGS, "%s is at most %u", entry->field_name,
			       entry->highest);
	if (entry->kind == OPTION_PERCENT &&
	    !(VALUE(double, given, entry) >= 0 && VALUE(double, given, entry) <= 100))
		return fail_as(FAILURE_SETTINGS, "%s is a percentage from 0 to 100",
			       entry->field_name);
	return 0;
}

static bool takes(const struct format *format, const struct option_entry *entry)
{
	for (size_t i = 0; i < ARRAY_SIZE(format->options) && format->options[i]; i++) {
		if (strcmp(format->options[i], entry->name) == 0)
			return true;
	}
	return false;
}

/* As in "autofdo, llvm and bolt". It is empty for an option that every format takes. */
static void print_takers(const void *entry, FILE *out)
{
	const char *last = NULL, *separator = "";

	for (const struct format *format = formats; format->name; format++) {
		if (format->medium == MEDIUM_DUMP || !takes(format, entry))
			continue;
		if (last)
			fprintf(out, "%s%s", separator, last);
		separator = last ? ", " : "";
		last = format->name;
	}
	fprintf(out, "%s%s", separator[0] ? " and " : "", last ? last : "");
}

char *option_spelling(const struct option_entry *entry)
{
	return entry->letter && entry->value[0] == '[' ? xprintf("-%c", entry->letter)
						       : xprintf("--%s", entry->name);
}

static int check_format(const struct format *format, const struct option_entry *entry)
{
	char *takers = print_to_text(print_takers, entry), *spelling = option_spelling(entry);
	int result =
		!takers[0] || takes(format, entry)
			? 0
			: fail_as(FAILURE_SETTINGS, "%s is for --format=%s%s%s", spelling, takers,
				  entry->advice ? "; " : "", entry->advice ? entry->advice : "");

	free(takers);
	free(spelling);
	return result;
}

int options_check(const struct ti_settings *given)
{
	const struct format *format = format_of(given->format);

	if (!format)
		return fail_as(FAILURE_SETTINGS, "there is no format %d", (int)given->format);
	for (const struct option_entry *entry = option_table; entry->name; entry++) {
		if (is_set(given, entry) &&
		    (check_range(given, entry) || check_format(format, entry)))
			return -1;
	}
	return 0;
}

/* Frees `value`. */
static void add_word(struct settings *settings, const struct option_entry *entry, char *value)
{
	char *spelling = option_spelling(entry);

	*vec_add(&settings->options) =
		xprintf("%s%s%s", spelling, value[0] && spelling[1] == '-' ? "=" : "", value);
	free(spelling);
	free(value);
}

static char *value_word(const struct settings *settings, const struct option_entry *entry)
{
	const struct ti_settings *given = settings->given;
	const char *choice;
	size_t length = 0;

	switch (entry->kind) {
	case OPTION_EITHER:
	case OPTION_CHOICE:
		choice = option_choice(entry, choice_in(given, entry), &length);
		return xprintf("%.*s", (int)length, choice);
	case OPTION_FORMAT:
		return xstrdup(settings->format->name);
	case OPTION_NUMBER:
		return xprintf("%u", VALUE(unsigned, given, entry));
	case OPTION_PERCENT:
		return xprintf("%g", VALUE(double, given, entry));
	case OPTION_TEXT:
	case OPTION_LIST:
		return xstrdup(VALUE(const char *, given, entry));
	default:
		return xstrdup("");
	}
}

static void add_words(struct settings *settings, enum option_record record)
{
	for (const struct option_entry *entry = option_table; entry->name; entry++) {
		if (entry->record != record || !is_set(settings->given, entry))
			continue;
		if (entry->kind != OPTION_TEXTS) {
			add_word(settings, entry, value_word(settings, entry));
			continue;
		}
		for (const char *const *text = VALUE(const char *const *, settings->given, entry);
		     *text; text++)
			add_word(settings, entry, xstrdup(*text));
	}
}

void options_list_words(struct settings *settings)
{
	add_words(settings, IN_OUTPUT);
	settings->sample_option_count = settings->options.count;
	add_words(settings, IN_SUMMARY);
}
