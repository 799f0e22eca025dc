#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"

int write_all(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t count = write(fd, (const char *)bytes + done, size - done);

		/* Another program that shares a pipe may have made it non-blocking. */
		if (count < 0 && errno == EAGAIN)
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		else if (count < 0 && errno != EINTR)
			return -1;
		done += count > 0 ? (size_t)count : 0;
	}
	return 0;
}

static ssize_t write_to_stream(void *fd, const char *bytes, size_t size)
{
	return write_all((int)(intptr_t)fd, bytes, size) ? 0 : (ssize_t)size;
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

const char *scratch_directory(void)
{
	const char *directory = getenv("TMPDIR");

	return directory && directory[0] ? directory : "/tmp";
}

int fail_in_scratch(void)
{
	return fail("temporary file in %s: %s; set TMPDIR to a writable folder with free space",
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
