#include "inject/cli/signals.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/io.h"

enum {
	NOT_DEFERRING,
	DEFERRING,
	DEFERRED
};

static atomic_int state;
static bool is_quiet;

static struct ti_conversion *_Atomic current;
static atomic_bool is_ending;

static sigset_t only_sigint(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	return set;
}

static void mask_sigint(int how)
{
	sigset_t set = only_sigint();

	pthread_sigmask(how, &set, NULL);
}

static void die_of_sigint(void)
{
	mask_sigint(SIG_UNBLOCK);
	raise(SIGINT);
}

/* Not through stdio, whose lock a stalled thread may hold. */
static void announce_wait(void)
{
	static const char text[] =
		"\ntraceinject: waiting for the end of the recording; Ctrl-C again aborts\n";
	bool is_unsaid = is_quiet || write_all(STDERR_FILENO, text, strlen(text));

	(void)is_unsaid; /* the wait is the same either way */
}

/* A thread rather than a handler, so that no system call of the others is interrupted. */
static void *wait_for_sigint(void *unused)
{
	sigset_t set = only_sigint();
	int number, expected = DEFERRING;

	sigwait(&set, &number);
	if (atomic_compare_exchange_strong(&state, &expected, DEFERRED)) {
		announce_wait();
		sigwait(&set, &number);
	}
	die_of_sigint();
	return unused;
}

static bool is_pipe(const char *path)
{
	struct stat status;

	return (strcmp(path, "-") ? stat(path, &status) : fstat(STDIN_FILENO, &status)) == 0 &&
	       (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

void interrupt_defer(const char *input, bool quiet)
{
	struct sigaction action;
	pthread_t thread;

	if (!is_pipe(input) || sigaction(SIGINT, NULL, &action) || action.sa_handler == SIG_IGN)
		return;
	is_quiet = quiet;
	state = DEFERRING;
	mask_sigint(SIG_BLOCK);
	if (pthread_create(&thread, NULL, wait_for_sigint, NULL) == 0)
		pthread_detach(thread);
	else
		mask_sigint(SIG_UNBLOCK);
}

void interrupt_stop_deferring(void)
{
	if (atomic_exchange(&state, NOT_DEFERRING) == DEFERRED)
		die_of_sigint();
}

bool interrupt_was_deferred(void)
{
	return state == DEFERRED;
}

static void clean_up_and_die(int number)
{
	struct ti_conversion *conversion;

	is_ending = true;
	conversion = current;
	if (conversion)
		ti_conversion_abandon(conversion);
	raise(number);
}

void cleanup_start(struct ti_conversion *conversion)
{
	static const int fatal[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGBUS, SIGXCPU };
	struct sigaction action = { .sa_handler = clean_up_and_die, .sa_flags = SA_RESETHAND };
	struct sigaction before;

	current = conversion;
	for (size_t i = 0; i < ARRAY_SIZE(fatal); i++) {
		if (sigaction(fatal[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
			sigaction(fatal[i], &action, NULL);
	}
}

bool cleanup_stop(void)
{
	current = NULL;
	return !is_ending;
}
