#include "tests/rig/command.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static struct outcome run_line(const char *line)
{
	int out = memfd_create("out", MFD_CLOEXEC);
	int err = memfd_create("err", MFD_CLOEXEC);
	pid_t child = out < 0 || err < 0 ? -1 : fork();
	struct rusage usage;
	int status;

	if (!child) {
		if (freopen("/dev/null", "r", stdin) && dup2(out, STDOUT_FILENO) >= 0 &&
		    dup2(err, STDERR_FILENO) >= 0)
			execl("/bin/sh", "sh", "-c", line, (char *)NULL);
		_exit(127);
	}
	if (child < 0 || wait4(child, &status, 0, &usage) < 0)
		rig_fail("cannot run %s", line);
	return (struct outcome){
		.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
		.out = rig_take_text(out),
		.err = rig_take_text(err),
		.peak_kib = usage.ru_maxrss,
	};
}

__attribute__((format(printf, 2, 0))) static const char *
format_after(const char *prefix, const char *format, va_list arguments)
{
	char *rest;

	if (vasprintf(&rest, format, arguments) < 0)
		rig_fail("out of memory");
	return rig_format("%s%s", prefix, (char *)rig_keep(rest));
}

struct outcome run_shell(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	struct outcome outcome = run_line(format_after("", format, arguments));
	va_end(arguments);
	return outcome;
}

struct outcome run_traceinject(const char *format, ...)
{
	const char *preload = "", *options;
	va_list arguments;

	va_start(arguments, format);
	options = format_after("", format, arguments);
	va_end(arguments);
	if (strstr(options, "--threads"))
		preload = rig_format("LD_PRELOAD='%s' ", tool_path("preload/many_cores.so"));
	return run_shell("%s'%s' %s", preload, traceinject_path(), options);
}

struct outcome run_perf(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	struct outcome outcome = run_line(format_after("\"${PERF:-perf}\" ", format, arguments));
	va_end(arguments);
	return outcome;
}

struct outcome must(struct outcome outcome)
{
	if (outcome.status)
		rig_fail("a command ended with status %d:\n%s", outcome.status, outcome.err);
	return outcome;
}

const char *squeeze(const char *text)
{
	struct blob result = { 0 };
	bool after_blank = false;
	char last = '\n';

	for (; *text; text++) {
		if (*text == ' ' || *text == '\t') {
			after_blank = true;
			continue;
		}
		if (after_blank && last != '\n' && *text != '\n')
			blob_u8(&result, ' ');
		blob_u8(&result, *text);
		last = *text;
		after_blank = false;
	}
	return blob_to_text(&result);
}

const char *tool_path(const char *name)
{
	char *self = rig_format("%s", rig_absolute("/proc/self/exe"));

	return rig_format("%s/%s", dirname(self), name);
}

const char *traceinject_path(void)
{
	const char *chosen = getenv("TRACEINJECT");

	return chosen ? chosen : tool_path("../traceinject");
}

const char *program_path(const char *name)
{
	return tool_path(rig_format("programs/%s", name));
}

bool corpus_is_present(void)
{
	const char *corpus = getenv("TRACEINJECT_CORPUS");

	return corpus && !access(corpus, R_OK);
}

const char *corpus_path(const char *name)
{
	if (!corpus_is_present())
		rig_fail("a test that reads the corpus must declare .needs_corpus");
	return rig_format("%s/%s", getenv("TRACEINJECT_CORPUS"), name);
}

bool program_is_installed(const char *name)
{
	return !run_shell("command -v '%s'", name).status;
}

const char *lacks_simpleperf_programs(void)
{
	return getenv(SIMPLEPERF_SYMFS) ? NULL : "simpleperf's programs (set " SIMPLEPERF_SYMFS ")";
}
