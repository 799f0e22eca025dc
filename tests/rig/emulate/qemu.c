/* Runs a program under qemu-aarch64 and hands its logs to the parser. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/rig/emulate/qemu_log.h"

enum {
	PIPE_SIZE = 1 << 20,
	READ_PAUSE_MICROSECONDS = 1000
};

static const char *sysroot(void)
{
	const char *chosen = getenv("QEMU_LD_PREFIX");

	return chosen ? chosen : "/usr/aarch64-linux-gnu";
}

static const char *log_path(const char *folder, long tid)
{
	return rig_format("%s/%ld", folder, tid);
}

/* The main thread's log, which can be gigabytes, goes to the pipe; the others go to files. */
static _Noreturn void become_qemu(const char *const *argv, const char *folder, int pipe_end)
{
	/* A fixed seed and no environment make the runs repeatable. */
	const char *options[] = { "qemu-aarch64",
				  "-cpu",
				  "cortex-a76",
				  "-seed",
				  "1",
				  "-L",
				  sysroot(),
				  "-d",
				  QEMU_LOG_ITEMS,
				  "-D",
				  rig_format("%s/%%d", folder) };
	char *no_environment[] = { NULL };
	struct blob line = { 0 };

	blob_put(&line, options, sizeof(options));
	do
		blob_put(&line, argv, sizeof(*argv));
	while (*argv++);
	if (!symlink(rig_format("/proc/self/fd/%d", pipe_end), log_path(folder, getpid())) &&
	    freopen("/dev/null", "w", stdout))
		execvpe(options[0], (char **)line.data, no_environment);
	perror(options[0]);
	_exit(127);
}

/* qemu writes line by line. Waking for each line would take most of the time. */
static ssize_t read_patiently(void *descriptor, char *buffer, size_t size)
{
	ssize_t count = read(*(int *)descriptor, buffer, size);

	if (count > 0 && (size_t)count < size)
		usleep(READ_PAUSE_MICROSECONDS);
	return count;
}

static bool read_log(struct qemu_log *log, FILE *file, const char *path)
{
	if (!file)
		rig_fail("%s: %s", path, strerror(errno));

	bool is_whole = qemu_log_read(log, file);

	fclose(file);
	unlink(path);
	return is_whole;
}

struct run *run_record(const char *const *argv, uint64_t limit)
{
	const char *program = rig_absolute(argv[0]);
	const char *temporary = getenv("TMPDIR");
	char *folder = rig_format("%s/qemu-log-XXXXXX", temporary ? temporary : "/tmp");
	int ends[2];
	int status;

	fflush(NULL);

	pid_t qemu = !mkdtemp(folder) || pipe(ends) ? -1 : fork();

	if (qemu < 0)
		rig_fail("cannot start qemu-aarch64: %s", strerror(errno));
	if (!qemu) {
		close(ends[0]);
		become_qemu(argv, folder, ends[1]);
	}
	close(ends[1]);
	fcntl(ends[0], F_SETPIPE_SZ, PIPE_SIZE);

	struct qemu_log *log = qemu_log_new(program, sysroot(), qemu, limit);
	FILE *main_log =
		fopencookie(&ends[0], "r", (cookie_io_functions_t){ .read = read_patiently });
	bool is_whole = read_log(log, main_log, log_path(folder, qemu));

	if (!is_whole)
		kill(qemu, SIGKILL);
	close(ends[0]);
	if (waitpid(qemu, &status, 0) < 0 || (status && is_whole))
		rig_fail("%s failed under qemu-aarch64", program);
	for (long tid; (tid = qemu_log_next_tid(log));)
		read_log(log, fopen(log_path(folder, tid), "r"), log_path(folder, tid));
	rmdir(folder);
	return qemu_log_finish(log);
}
