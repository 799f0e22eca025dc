#include "base/paged_file.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/bytes.h"
#include "base/io.h"
#include "base/scope.h"

enum {
	MAX_KEPT_DESCRIPTORS = 256,
	COPY_SIZE = 256 << 10,
	READ_AROUND = 4 * FILE_PAGE_SIZE, /* more costs memory, and less costs system calls */
};

/*
 * An open file is quicker to read, and outlasts its name. Descriptors are handed out from the
 * lowest, so a low one shows that the process has many to spare.
 */
static bool may_keep(int fd)
{
	struct rlimit limit;

	return fd < MAX_KEPT_DESCRIPTORS && getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
	       (rlim_t)fd < limit.rlim_cur / 4;
}

/* The kernel joins neighbouring anonymous mappings, so these do not add up to vm.max_map_count. */
static uint8_t *reserve(size_t size)
{
	void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (bytes == MAP_FAILED)
		return NULL;
	madvise(bytes, size, MADV_NOHUGEPAGE);
	return bytes;
}

struct paged_file *paged_file_new(int fd, const char *path, const struct stat *status)
{
	size_t size = (size_t)status->st_size;
	uint8_t *bytes = reserve(size);
	struct paged_file *file;

	if (!bytes || !may_keep(fd)) {
		close(fd);
		fd = -1;
	}
	if (!bytes) {
		errno = ENOMEM;
		return NULL;
	}
	file = xzalloc(sizeof(*file));
	*file = (struct paged_file){
		.bytes = bytes,
		.size = size,
		.is_read = xcalloc(size / FILE_PAGE_SIZE + 1, sizeof(*file->is_read)),
		.path = xstrdup(path),
		.fd = fd,
		.status = *status,
	};
	pthread_mutex_init(&file->lock, NULL);
	return file;
}

void paged_file_free(struct paged_file *file)
{
	if (file->fd >= 0)
		close(file->fd);
	munmap(file->bytes, file->size);
	pthread_mutex_destroy(&file->lock);
	free(file->is_read);
	free(file->path);
	free(file);
}

bool file_is_unchanged(const struct stat *then, const struct stat *now)
{
	return then->st_dev == now->st_dev && then->st_ino == now->st_ino &&
	       then->st_size == now->st_size && then->st_mtim.tv_sec == now->st_mtim.tv_sec &&
	       then->st_mtim.tv_nsec == now->st_mtim.tv_nsec;
}

/* Gives 0 or an errno. A write sets the time first, so the check comes after the read. */
static int read_unchanged(const struct paged_file *file, uint8_t *to, size_t offset, size_t size)
{
	int fd = file->fd >= 0 ? file->fd : open_regular(file->path), cause;
	struct stat status;

	if (fd < 0)
		return errno;
	cause = pread_all(fd, to, size, offset) ? errno : 0;
	if (fstat(fd, &status))
		cause = errno;
	else if (!file_is_unchanged(&file->status, &status))
		cause = ESTALE;
	if (fd != file->fd)
		close(fd);
	return cause;
}

/* Pages that fail count as read too, so that nothing is written where another thread may look. */
static int read_pages(struct paged_file *file, size_t first, size_t end)
{
	size_t offset = first * FILE_PAGE_SIZE;
	size_t size = min64(end * FILE_PAGE_SIZE, file->size) - offset;
	int cause;

#ifdef MADV_POPULATE_WRITE
	madvise(file->bytes + offset, size, MADV_POPULATE_WRITE); /* quicker than a fault a page */
#endif
	cause = read_unchanged(file, file->bytes + offset, offset, size);
	file->bytes_read += size;
	if (cause) {
		memset(file->bytes + offset, 0, size);
		file->failure = cause;
	}
	for (size_t page = first; page < end; page++)
		atomic_store_explicit(&file->is_read[page], true, memory_order_release);
	return cause;
}

int paged_file_read(struct paged_file *file, const uint8_t *at, size_t size)
{
	size_t offset = (size_t)(at - file->bytes);
	size_t end = size ? (offset + size - 1) / FILE_PAGE_SIZE + 1 : 0;
	int cause = 0;

	pthread_mutex_lock(&file->lock);
	for (size_t first = offset / FILE_PAGE_SIZE, next; first < end; first = next + 1) {
		for (next = first; next < end && !file->is_read[next];)
			next++;
		if (next > first) {
			int result = read_pages(file, first, next);

			cause = cause ? cause : result;
		}
	}
	pthread_mutex_unlock(&file->lock);
	errno = cause;
	return cause ? -1 : 0;
}

void paged_file_read_or_stop(struct paged_file *file, const uint8_t *at, size_t size)
{
	size_t offset = (size_t)(at - file->bytes), start = offset - offset % READ_AROUND;
	size_t end = min64(round_up(offset + size, READ_AROUND), file->size);

	if (paged_file_read(file, file->bytes + start, end - start) == 0)
		return;
	paged_file_fail(file, errno);
	scope_current()->is_cancelled = true;
}

int paged_file_fail(const struct paged_file *file, int cause)
{
	return cause == ESTALE ? fail("%s changed while its code was being read", file->path)
			       : fail("%s: %s", file->path, strerror(cause));
}

int paged_file_print(const struct paged_file *file, FILE *out)
{
	uint8_t *bytes = xrealloc(NULL, COPY_SIZE);
	int cause = 0;

	for (size_t offset = 0; offset < file->size && !cause; offset += COPY_SIZE) {
		size_t size = min64(file->size - offset, COPY_SIZE);

		cause = read_unchanged(file, bytes, offset, size);
		fwrite(bytes, 1, cause ? 0 : size, out);
	}
	free(bytes);
	errno = cause;
	return cause ? -1 : 0;
}
