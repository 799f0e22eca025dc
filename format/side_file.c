#include "format/side_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "format/draft.h"
#include "format/limits.h"

enum {
	LOCK_RETRY_MILLISECONDS = 20
};

char *side_file_path(const char *folder, const char *kind, const char *name)
{
	return xprintf("%s/" HIDDEN_PREFIX "/%s%016" PRIx64, folder, kind,
		       table_hash(0, name, strlen(name)));
}

static int fail_errno(const char *path)
{
	return fail_as(FAILURE_OUTPUT, "%s: %s", path, strerror(errno));
}

int side_file_open(const char *path, mode_t mode)
{
	int fd = make_folders_above(path)
			 ? -1
			 : open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, mode);

	return fd < 0 ? fail_errno(path) : fd;
}

enum lock_outcome side_file_try_lock(int fd)
{
	if (flock(fd, LOCK_EX | LOCK_NB) == 0)
		return LOCK_TAKEN;
	return errno == EWOULDBLOCK || errno == EINTR ? LOCK_BUSY : LOCK_UNSUPPORTED;
}

int side_file_lock(int fd)
{
	while (side_file_try_lock(fd) == LOCK_BUSY) {
		if (check_cancelled())
			return -1;
		poll(NULL, 0, LOCK_RETRY_MILLISECONDS);
	}
	return 0;
}

int side_file_read(int fd, struct buffer *bytes)
{
	struct stat status;
	size_t size;

	if (fstat(fd, &status))
		return -1;
	size = min64((uint64_t)status.st_size, LIMIT_SIDE_FILE_BYTES);
	if (pread_all(fd, buffer_room(bytes, size), size, 0))
		return -1;
	bytes->size += size;
	return 0;
}

int side_file_write(int fd, const char *path, const struct buffer *bytes)
{
	struct stat status;

	/* Cutting a file to nothing would make ext4 write it out as it is closed. */
	if (pwrite_all(fd, bytes->bytes, bytes->size, 0) || fstat(fd, &status) ||
	    ((uint64_t)status.st_size > bytes->size && ftruncate(fd, (off_t)bytes->size)))
		return fail_errno(path);
	return 0;
}
