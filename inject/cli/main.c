#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/io.h"
#include "base/scope.h"
#include "inject/cli/arguments.h"
#include "inject/cli/progress.h"
#include "inject/cli/signals.h"
#include "inject/cli/supervisor.h"

enum {
	EXIT_CLOSED_PIPE = 128 + SIGPIPE
};

struct command {
	struct arguments arguments;
	struct ti_conversion *conversion;
	struct progress progress;
	bool input_is_live;
	bool dies_of_sigpipe; /* unless the caller ignores it */
};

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

static bool dumps(const struct arguments *arguments)
{
	return format_of(arguments->settings.format)->medium == MEDIUM_DUMP;
}

static void set_up_process(struct command *command)
{
	const struct arguments *arguments = &command->arguments;

	/* These become failed writes, so that drafts are removed. A dump may just stop. */
	if (!dumps(arguments))
		command->dies_of_sigpipe = signal(SIGPIPE, SIG_IGN) == SIG_DFL;
	signal(SIGXFSZ, SIG_IGN);
	/* A dump keeps nothing that Ctrl-C could lose. */
	if (!dumps(arguments))
		interrupt_defer(arguments->settings.input ? arguments->settings.input
							  : arguments->settings.operands[0],
				arguments->quiet);
#ifdef __GLIBC__
	/* Tasks free and allocate large buffers all the time; fresh pages would cost more. */
	mallopt(M_MMAP_THRESHOLD, 4 << 20);
	mallopt(M_TRIM_THRESHOLD, 16 << 20);
	mallopt(M_TOP_PAD, 4 << 20);
#endif
}

static void say(const char *text)
{
	flockfile(stderr);
	fputs("traceinject: ", stderr);
	print_escaped(stderr, text);
	fputc('\n', stderr);
	funlockfile(stderr);
}

static void on_log(void *unused, const char *line)
{
	(void)unused;
	say(line);
}

static void on_fatal(void *unused, const char *message)
{
	(void)unused;
	if (!supervisor_takes_fatal(message))
		say(message);
	exit(EXIT_FAILURE);
}

static int on_progress(void *context, uint64_t done, uint64_t total)
{
	struct command *command = context;

	/* Only a live recording, which has no size, is lost by stopping. */
	command->input_is_live = !total;
	if (total)
		interrupt_stop_deferring();
	else if (interrupt_was_deferred())
		ti_conversion_add_note(command->conversion,
				       "Ctrl-C ended the recording; all that arrived is used");
	progress_update(&command->progress, done, total);
	return 0;
}

static struct ti_conversion *new_conversion(struct command *command)
{
	struct ti_settings settings = command->arguments.settings;
	const char *servers = getenv("DEBUGINFOD_URLS");

	settings.home = getenv("HOME");
	settings.perf_config = getenv("PERF_CONFIG");
	settings.temp_dir = getenv("TMPDIR");
	settings.debuginfod = servers && servers[0];
	settings.context = command;
	settings.on_progress = on_progress;
	settings.on_log = settings.verbose ? on_log : NULL;
	settings.on_fatal = on_fatal;
	settings.on_recording_start = supervisor_on_recording_start;
	settings.on_recording_end = supervisor_on_recording_end;
	return ti_conversion_new(&settings, sizeof(settings));
}

static void print_report(const struct ti_conversion *conversion, bool quiet)
{
	const struct ti_error *error = ti_conversion_error(conversion);

	for (size_t i = 0; !quiet && ti_conversion_note(conversion, i); i++)
		say(ti_conversion_note(conversion, i));
	for (size_t i = 0; ti_conversion_failure(conversion, i); i++)
		say(ti_conversion_failure(conversion, i));
	if (!quiet)
		fputs(ti_conversion_summary(conversion, TI_SUMMARY_TEXT), stderr);
	if (error)
		say(error->message);
}

/* The message of a failed write ends with its cause. */
static bool is_closed_pipe(const struct ti_error *error)
{
	const char *cause = error ? strrchr(error->message, ':') : NULL;

	return cause && error->code == TI_ERROR_OUTPUT && cause[1] &&
	       strcmp(cause + 2, strerror(EPIPE)) == 0;
}

static int run(struct command *command)
{
	const struct arguments *arguments = &command->arguments;
	bool failed;

	supervisor_start(&arguments->settings, command->conversion);
	set_up_process(command);
	cleanup_start(command->conversion);
	progress_start(&command->progress, !arguments->quiet && !dumps(arguments));
	failed = ti_conversion_run(command->conversion) != TI_OK;
	progress_clear(&command->progress);
	if (!command->input_is_live)
		interrupt_stop_deferring();
	if (command->dies_of_sigpipe && is_closed_pipe(ti_conversion_error(command->conversion)))
		return EXIT_CLOSED_PIPE;
	print_report(command->conversion, arguments->quiet);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int convert(struct command *command)
{
	int status;

	command->conversion = new_conversion(command);
	if (!command->conversion)
		give_up("out of memory");
	status = arguments_check(&command->arguments, ti_conversion_error(command->conversion));
	if (status == GO_ON)
		status = run(command);
	if (cleanup_stop())
		ti_conversion_free(command->conversion);
	return status;
}

int main(int argc, char **argv)
{
	struct command command = { 0 };
	int status;

	scope_current()->on_fatal = on_fatal;
	set_up_streams();
	status = arguments_parse(argc, argv, &command.arguments);
	if (status == GO_ON)
		status = convert(&command);
	arguments_free(&command.arguments);
	/* The reader has had enough, as with `| head`. Any other filter ends like this too. */
	if (status == EXIT_CLOSED_PIPE) {
		signal(SIGPIPE, SIG_DFL);
		raise(SIGPIPE);
	}
	return status;
}
