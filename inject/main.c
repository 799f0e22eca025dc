#include <errno.h>
#include <malloc.h>
#include <signal.h>

#include "inject/cli/escape.h"
#include "inject/summary/json.h"
#include "inject/summary/text.h"

static void set_up_process(const struct options *options)
{
	/* These become failed writes, with a message and no partial output. A dump may just stop.
	 */
	if (!options->dump)
		signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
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

/* It is opened first, so that a wrong path fails the run before the work is done. */
static int open_summary(const struct options *options, FILE **file)
{
	const char *path = options->summary;

	if (!path)
		return 0;
	if (refuse_to_overwrite(options->input, path))
		return -1;
	*file = strcmp(path, "-") ? fopen(path, "we") : stdout;
	return *file ? 0 : fail("%s: %s", path, strerror(errno));
}

static int write_summary(const struct findings *findings, FILE *file)
{
	bool failed;

	summary_print_json(findings, file);
	failed = ferror(file);
	if (fclose(file) || failed)
		return fail("%s: %s", findings->conversion->options->summary, strerror(errno));
	return 0;
}

static void report(const struct findings *findings, bool failed)
{
	bool quiet = findings->conversion->options->quiet;

	for (size_t i = 0; !quiet && note_at(i); i++)
		say(note_at(i));
	if (!quiet)
		(failed ? summary_print_missing : summary_print_text)(findings, stderr);
	if (failed)
		say(error_cause());
}

static bool convert(struct options *options)
{
	struct conversion conversion;
	struct findings findings;
	FILE *summary = NULL;
	bool failed;

	conversion_init(&conversion, options);
	failed = open_summary(options, &summary) || conversion_run(&conversion);
	findings_gather(&findings, &conversion);
	failed = failed || findings_judge(&findings) || conversion_publish(&conversion);
	if (summary && write_summary(&findings, summary))
		failed = true;
	report(&findings, failed);
	findings_free(&findings);
	conversion_free(&conversion);
	return !failed;
}

int main(int argc, char **argv)
{
	struct options options;
	int status;

	/* A line at a time, so that the messages of parallel runs do not mix. */
	setvbuf(stderr, NULL, _IOLBF, 0);
	status = options_parse(argc, argv, &options);
	if (status < 0) {
		set_up_process(&options);
		status = convert(&options) ? EXIT_SUCCESS : EXIT_FAILURE;
	}
	filter_free(&options.filter);
	errors_forget();
	return status;
}
