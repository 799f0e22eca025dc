#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/io.h"
#include "inject/cli/interrupt.h"
#include "inject/conversion/overwrite.h"
#include "inject/summary/json.h"
#include "inject/summary/text.h"

static void set_up_streams(void)
{
#ifdef __GLIBC__
	FILE *out = open_blocking_stream(STDOUT_FILENO), *err = open_blocking_stream(STDERR_FILENO);

	stdout = out ? out : stdout;
	stderr = err ? err : stderr;
	if (isatty(STDOUT_FILENO))
		setvbuf(stdout, NULL, _IOLBF, 0);
#endif
	/* A line at a time, so that the messages of parallel runs do not mix. */
	setvbuf(stderr, NULL, _IOLBF, 0);
}

static void set_up_process(const struct settings *options)
{
	/* These become failed writes, with a message and no partial output. A dump may just stop.
	 */
	if (!options->dump)
		signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	/* A dump keeps nothing that Ctrl-C could lose. */
	if (!options->dump)
		interrupt_defer(options->input, options->quiet);
#ifdef __GLIBC__
	/* Tasks free and allocate large buffers all the time; fresh pages would cost more. */
	mallopt(M_MMAP_THRESHOLD, 4 << 20);
	mallopt(M_TRIM_THRESHOLD, 16 << 20);
	mallopt(M_TOP_PAD, 4 << 20);
#endif
}

static void say(const char *text)
{
	fputs("traceinject: ", stderr);
	print_escaped(stderr, text);
	fputc('\n', stderr);
}

static void log_line(void *unused, const char *text)
{
	(void)unused;
	flockfile(stderr);
	say(text);
	funlockfile(stderr);
}

static void read_environment(struct code_settings *code)
{
	const char *servers = getenv("DEBUGINFOD_URLS");

	code->home = getenv("HOME");
	code->perf_config = getenv("PERF_CONFIG");
	code->uses_debuginfod = servers && servers[0];
	code->log = code->verbose ? log_line : NULL;
}

/* It is opened first, so that a wrong path fails the run before the work is done. */
static int open_summary(const struct settings *options, struct destination *summary)
{
	if (!options->summary)
		return 0;
	if (refuse_to_overwrite(options, options->summary) ||
	    destination_open_text(summary, options->summary)) {
		destination_close(summary);
		return -1;
	}
	summary->is_held = true;
	return 0;
}

static int write_summary(const struct report *report, struct destination *summary)
{
	FILE *file = open_blocking_stream(summary->fd);
	bool failed;

	if (!file)
		return fail("%s: %s", summary->name, strerror(errno));
	fflush(stdout); /* a dump comes first */
	summary_print_json(report, file);
	failed = ferror(file);
	if (fclose(file) || failed)
		return fail("%s: %s", summary->name, strerror(errno));
	return destination_publish(summary);
}

/* Both files are complete before either replaces an earlier one. */
static int publish(struct conversion *conversion, const struct report *report,
		   struct destination *summary, bool failed)
{
	if (summary->name && write_summary(report, summary))
		return -1;
	if (!failed && conversion_publish(conversion))
		return -1;
	return summary->name ? destination_release(summary) : 0;
}

static void print_report(const struct report *report, bool failed)
{
	bool quiet = report->conversion->settings->quiet;

	for (size_t i = 0; !quiet && note_at(i); i++)
		say(note_at(i));
	if (!quiet)
		(failed ? summary_print_missing : summary_print_text)(report, stderr);
	if (failed)
		say(error_cause());
}

static bool convert(struct settings *options)
{
	struct conversion conversion;
	struct report report;
	struct destination summary = { 0 };
	bool failed;

	conversion_init(&conversion, options);
	failed = open_summary(options, &summary) || conversion_run(&conversion);
	report_gather(&report, &conversion);
	failed = failed || report_judge(&report) || conversion_finish(&conversion);
	failed = publish(&conversion, &report, &summary, failed) || failed;
	destination_close(&summary);
	print_report(&report, failed);
	report_free(&report);
	conversion_free(&conversion);
	return !failed;
}

int main(int argc, char **argv)
{
	struct settings options;
	int status;

	set_up_streams();
	status = options_parse(argc, argv, &options);
	if (status < 0) {
		set_up_process(&options);
		read_environment(&options.code);
		status = convert(&options) ? EXIT_SUCCESS : EXIT_FAILURE;
	}
	options_free(&options);
	errors_forget();
	return status;
}
