#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/scope.h"

enum {
	CANCEL_CHECK_MILLISECONDS = 100
};

int wait_until_ready(int fd, short events)
{
	struct pollfd waiting = { .fd = fd, .events = events };

	while (!scope_is_cancelled(scope_current())) {
		int count = poll(&waiting, 1, CANCEL_CHECK_MILLISECONDS);

		/* What is wrong with the descriptor is for the read or write to tell. */
		if (count > 0 || (count < 0 && errno != EINTR))
			return 0;
	}
	return fail_cancelled();
}

static int write_waiting(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t count = write(fd, (const char *)bytes + done, size - done);

		/* Another program that shares a pipe may have made it non-blocking. */
		if (count < 0 && (errno == EAGAIN ? wait_until_ready(fd, POLLOUT) : errno != EINTR))
			return -1;
		done += count > 0 ? (size_t)count : 0;
	}
	return 0;
}

/* How SIGPIPE is handled is the program's affair. So it is blocked, and taken back if it came. */
int write_all(int fd, const void *bytes, size_t size)
{
	sigset_t only_sigpipe, before;
	int result, cause;

	sigemptyset(&only_sigpipe);
	sigaddset(&only_sigpipe, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &only_sigpipe, &before);
	result = write_waiting(fd, bytes, size);
	cause = errno;
	if (result && cause == EPIPE && !sigismember(&before, SIGPIPE))
		sigtimedwait(&only_sigpipe, NULL, &(struct timespec){ 0 });
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	errno = cause;
	return result;
}

static ssize_t write_to_stream(void *fd, const char *bytes, size_t size)
{
	return write_waiting((int)(intptr_t)fd, bytes, size) ? 0 : (ssize_t)size;
}

FILE *open_blocking_stream(int fd)
{
	return fopencookie((void *)(intptr_t)fd, "w",
			   (cookie_io_functions_t){ .write = write_to_stream });
}

int pwrite_all(int fd, const void *bytes, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t count =
			pwrite(fd, (const char *)bytes + done, size - done, (off_t)(offset + done));

		if (count < 0 && errno != EINTR)
			return -1;
		done += count > 0 ? (size_t)count : 0;
	}
	return 0;
}

int pread_all(int fd, void *bytes, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t count =
			pread(fd, (char *)bytes + done, size - done, (off_t)(offset + done));

		if (count == 0)
			errno = ENODATA;
		if (count <= 0 && errno != EINTR)
			return -1;
		done += count > 0 ? (size_t)count : 0;
	}
	return 0;
}

int open_regular(const char *path)
{
	struct stat status;

	if (stat(path, &status))
		return -1;
	if (!S_ISREG(status.st_mode)) {
		errno = EINVAL;
		return -1;
	}
	/* Should the path turn into a FIFO just now, O_NONBLOCK keeps us from hanging on it. */
	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

ssize_t read_start(const char *path, void *bytes, size_t size)
{
	int fd = open_regular(path);
	ssize_t count = fd < 0 ? -1 : read(fd, bytes, size);

	if (fd >= 0)
		close(fd);
	return count;
}

bool is_folder(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool is_regular(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool is_same_file(const char *a, const char *b)
{
	struct stat first, second;

	return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
	       first.st_ino == second.st_ino;
}

char *folder_of(const char *path)
{
	char *copy = xstrdup(path), *folder = xstrdup(dirname(copy));

	free(copy);
	return folder;
}

int make_folders(const char *path)
{
	if (is_folder(path))
		return 0;
	if (make_folders_above(path))
		return -1;
	if (mkdir(path, 0777) == 0)
		return 0;
	if (errno != EEXIST)
		return -1;
	if (is_folder(path)) /* another run was quicker */
		return 0;
	errno = ENOTDIR;
	return -1;
}

int make_folders_above(const char *path)
{
	char *folder = folder_of(path);
	int result = strcmp(folder, path) ? make_folders(folder) : 0, cause = errno;

	free(folder);
	errno = cause;
	return result;
}

static const char *scratch_directory(void)
{
	const char *directory = scope_current()->scratch_directory;

	return directory && directory[0] ? directory : "/tmp";
}

void error_set_in_scratch(void)
{
	error_set("temporary file in %s: %s; set TMPDIR to a writable folder with free space",
		  scratch_directory(), strerror(errno));
}

int open_scratch(void)
{
	char *path = xprintf("%s/traceinject-XXXXXX", scratch_directory());
	int fd = mkostemp(path, O_CLOEXEC);

	if (fd >= 0)
		unlink(path);
	free(path);
	return fd;
}
