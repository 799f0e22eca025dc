#include "inject/cli/supervisor.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/io.h"
#include "base/table.h"
#include "inject/api/options.h"

enum {
	/* A sum starts from nothing each time, and may itself be what takes the memory. */
	MAX_RESTARTS_OF_SUM = 16,
	MAX_CAUSE_SIZE = 8192
};

/* What a child leaves behind, in memory that it shares with its parent. */
struct trail {
	_Atomic uint64_t under_way[TI_MAX_THREADS]; /* keys of recordings, or 0 */
	atomic_bool has_cause;
	char cause[MAX_CAUSE_SIZE];
};

static struct trail *trail;

/*
 * By key, from earlier children. A culprit was alone when one died, and has the cause. Suspects
 * were not, so each is converted with no other beside it.
 */
static struct table culprits, suspects;
static pthread_rwlock_t solitude = PTHREAD_RWLOCK_INITIALIZER;

static uint64_t key_of(const char *path)
{
	return table_hash(0, path, strlen(path)) | UINT64_C(1) << 63;
}

static void replace_key(uint64_t old, uint64_t new)
{
	for (size_t i = 0; i < TI_MAX_THREADS; i++) {
		uint64_t expected = old;

		if (atomic_compare_exchange_strong(&trail->under_way[i], &expected, new))
			return;
	}
}

const char *supervisor_on_recording_start(void *context, const char *path)
{
	const char *cause = table_get(&culprits, key_of(path));

	(void)context;
	if (cause || !trail)
		return cause;
	if (table_get(&suspects, key_of(path)))
		pthread_rwlock_wrlock(&solitude);
	else
		pthread_rwlock_rdlock(&solitude);
	replace_key(0, key_of(path));
	return NULL;
}

void supervisor_on_recording_end(void *context, const char *path)
{
	(void)context;
	if (!trail)
		return;
	replace_key(key_of(path), 0);
	pthread_rwlock_unlock(&solitude);
}

bool supervisor_takes_fatal(const char *message)
{
	if (!trail)
		return false;
	/* The first thread ends the process, and must be let finish. */
	while (atomic_exchange(&trail->has_cause, true))
		pause();
	snprintf(trail->cause, sizeof(trail->cause), "%s", message);
	return true;
}

static bool can_be_read_again(const char *path)
{
	return !path || access(path, F_OK) || is_regular(path) || is_folder(path);
}

static bool is_worth_supervising(const struct ti_settings *settings)
{
	const char *const *operands = settings->operands;

	if (!operands || !operands[0] || (!operands[1] && !is_folder(operands[0])))
		return false;
	for (; *operands; operands++) {
		if (!can_be_read_again(*operands))
			return false;
	}
	return can_be_read_again(settings->kallsyms);
}

static sigset_t awaited_signals(void)
{
	static const int numbers[] = { SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM };
	struct sigaction action;
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
			sigaddset(&set, numbers[i]);
	}
	return set;
}

static _Noreturn void die_of(int number)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, number);
	signal(number, SIG_DFL);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	raise(number);
	_exit(128 + number);
}

/* A signal from the terminal has reached the child by itself. */
static int wait_for(pid_t child, const sigset_t *signals)
{
	int status = 0, ending = 0;
	siginfo_t info;

	while (waitpid(child, &status, WNOHANG) == 0) {
		if (sigwaitinfo(signals, &info) < 0 || info.si_signo == SIGCHLD)
			continue;
		ending = info.si_signo;
		if (info.si_code != SI_KERNEL)
			kill(child, ending);
	}
	if (ending)
		die_of(ending);
	return status;
}

/* To be freed; NULL if the child ended in order, or was asked to. */
static char *cause_of_death(int status)
{
	int number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;

	if (trail->has_cause)
		return xprintf("%.*s", MAX_CAUSE_SIZE - 1, trail->cause);
	if (number == SIGKILL)
		return xstrdup("the conversion was killed, as happens when memory runs out");
	if (number == SIGSEGV || number == SIGBUS || number == SIGABRT || number == SIGILL ||
	    number == SIGFPE)
		return xprintf("the conversion crashed: %s", strsignal(number));
	return NULL;
}

/* False if no recording was under way. */
static bool blame(const char *cause)
{
	size_t count = 0;
	uint64_t last = 0;

	for (size_t i = 0; i < TI_MAX_THREADS; i++) {
		if (!trail->under_way[i])
			continue;
		last = trail->under_way[i];
		table_put(&suspects, last, &suspects);
		count++;
	}
	if (count == 1)
		table_put(&culprits, last, xstrdup(cause));
	return count;
}

static _Noreturn void end_as_child_did(int status, const char *cause)
{
	if (cause) {
		fputs("traceinject: ", stderr);
		print_escaped(stderr, cause);
		fputc('\n', stderr);
	}
	if (WIFSIGNALED(status))
		die_of(WTERMSIG(status));
	_exit(WEXITSTATUS(status));
}

static void bind_to(pid_t parent)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != parent)
		_exit(EXIT_FAILURE);
}

static void run_children(bool adds_up, struct ti_conversion *conversion, const sigset_t *signals)
{
	pid_t parent = getpid(), child;

	for (unsigned restarts = 0; (child = fork()) > 0; restarts++) {
		int status = wait_for(child, signals);
		char *cause = cause_of_death(status);

		if (!cause || (adds_up && restarts == MAX_RESTARTS_OF_SUM) || !blame(cause))
			end_as_child_did(status, cause);
		free(cause);
		memset(trail, 0, sizeof(*trail));
		if (!adds_up)
			ti_conversion_add_note(
				conversion, "the run had to start again, so what it had converted "
					    "by then counts as up to date");
	}
	if (child == 0)
		bind_to(parent);
	else
		trail = NULL; /* this process does the work after all */
}

void supervisor_start(const struct ti_settings *settings, struct ti_conversion *conversion)
{
	sigset_t signals, before;
	void *memory = is_worth_supervising(settings)
			       ? mmap(NULL, sizeof(*trail), PROT_READ | PROT_WRITE,
				      MAP_SHARED | MAP_ANONYMOUS, -1, 0)
			       : MAP_FAILED;

	if (memory == MAP_FAILED)
		return;
	trail = memory;
	signal(SIGCHLD, SIG_DFL);
	signals = awaited_signals();
	sigprocmask(SIG_BLOCK, &signals, &before);
	run_children(format_of(settings->format)->adds_up, conversion, &signals);
	sigprocmask(SIG_SETMASK, &before, NULL);
}
