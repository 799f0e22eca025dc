#include "format/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/table.h"
#include "format/directory.h"

enum {
	NAMING_ATTEMPTS = 1000
};

static void remove_draft(struct draft *draft)
{
	if (draft->exists && unlink(draft->path))
		directory_remove_kcore_recording(draft->path);
	draft->exists = false;
}

void destination_remove_drafts(struct scope *scope)
{
	int saved = errno;

	for (struct draft *draft = scope->drafts; draft; draft = draft->next)
		remove_draft(draft);
	errno = saved;
}

static int fail_errno(const struct destination *destination)
{
	return fail_as(FAILURE_OUTPUT, "%s: %s", destination->name, strerror(errno));
}

/*
 * The draft lies beside the output, since rename() cannot cross file systems. Its first name
 * follows from the output's, so that a later run can find what a killed one has left.
 */
static int name_draft(char draft[PATH_MAX], const char *path, unsigned attempt)
{
	const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
	struct timespec now = { 0 };

	if (attempt)
		clock_gettime(CLOCK_MONOTONIC, &now);
	if (snprintf(draft, PATH_MAX, "%.*s.traceinject-%016" PRIx64, (int)(name - path), path,
		     table_hash((uint64_t)now.tv_nsec + attempt, name, strlen(name))) >= PATH_MAX) {
		errno = ENAMETOOLONG;
		return -1;
	}
	return 0;
}

void destination_remove_leftover(const char *path)
{
	struct draft draft = { .exists = true };

	if (name_draft(draft.path, path, 0) == 0)
		remove_draft(&draft);
}

/* A file without a name leaves nothing behind even after SIGKILL. Not every file system can. */
static int open_nameless(const struct destination *destination, mode_t mode)
{
	const char *slash = strrchr(destination->path, '/');
	char *folder = xprintf("%.*s.", slash ? (int)(slash + 1 - destination->path) : 0,
			       destination->path);
	int fd = access("/proc/self/fd", X_OK)
			 ? -1
			 : open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);

	free(folder);
	return fd;
}

static bool try_draft(struct destination *destination, mode_t mode)
{
	const char *path = destination->draft->path;
	char source[64];

	if (destination->is_directory && destination->fd < 0)
		return mkdir(path, mode) == 0;
	if (destination->fd < 0)
		return (destination->fd =
				open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode)) >= 0;
	snprintf(source, sizeof(source), "/proc/self/fd/%d", destination->fd);
	return linkat(AT_FDCWD, source, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
}

/* Gives a nameless file the draft's name; or, if none is open, makes something of that name. */
static int create_draft(struct destination *destination, mode_t mode)
{
	struct draft *draft = destination->draft;

	for (unsigned attempt = 0; attempt < NAMING_ATTEMPTS; attempt++) {
		draft->exists = name_draft(draft->path, destination->path, attempt) == 0 &&
				try_draft(destination, mode);
		if (draft->exists || errno != EEXIST)
			break;
	}
	return draft->exists ? 0 : fail_errno(destination);
}

static int open_file(struct destination *destination, mode_t mode)
{
	destination->fd = open_nameless(destination, mode);
	return destination->fd < 0 ? create_draft(destination, mode) : 0;
}

/* Text gets the mode that fopen() would leave: that of the `earlier` file, or the umask's. */
static int open_text_file(struct destination *destination, const struct stat *earlier)
{
	if (open_file(destination, earlier ? 0600 : 0666))
		return -1;
	if (earlier)
		fchmod(destination->fd, earlier->st_mode & 0777); /* not every file system can */
	return 0;
}

static int open_directory(struct destination *destination, const char *kcore)
{
	struct draft *draft = destination->draft;
	char *data;

	destination->is_directory = true;
	if (create_draft(destination, 0700))
		return -1;
	data = xprintf("%s/data", draft->path);
	destination->fd = open(data, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	free(data);
	return destination->fd < 0 ? fail_errno(destination)
				   : directory_copy_kcore(kcore, draft->path);
}

static int open_stream(struct destination *destination, int fd)
{
	destination->is_stream = true;
	destination->fd = fd;
	return fd < 0 ? fail_errno(destination) : 0;
}

static void trim_slashes(char *path)
{
	for (size_t end = strlen(path); end > 1 && path[end - 1] == '/'; end--)
		path[end - 1] = '\0';
}

/* Such a file is open in the caller, who would never see one that took its name. */
static bool names_descriptor(const char *path)
{
	return fnmatch("/dev/std*", path, FNM_PATHNAME) == 0 ||
	       fnmatch("/dev/fd/*", path, FNM_PATHNAME) == 0 ||
	       fnmatch("/proc/*/fd/*", path, FNM_PATHNAME) == 0;
}

static int open_path(struct destination *destination, const char *path, const char *kcore,
		     bool is_text)
{
	bool standard = strcmp(path, "-") == 0;
	struct stat status;
	bool exists = !standard && stat(path, &status) == 0;

	*destination = (struct destination){ .name = xstrdup(standard ? "standard output" : path),
					     .fd = -1,
					     .draft = scope_take_draft() };
	if (standard)
		return open_stream(destination, fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
	if (exists && S_ISDIR(status.st_mode)) {
		if (!kcore || !directory_is_kcore_recording(path))
			return fail_as(FAILURE_OUTPUT, "%s is a directory", path);
	} else if (exists && !S_ISREG(status.st_mode)) {
		return open_stream(destination, open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY));
	} else if (is_text && names_descriptor(path)) {
		return open_stream(destination, open(path, O_WRONLY | O_TRUNC | O_CLOEXEC));
	}
	destination->path = exists ? realpath(path, NULL) : xstrdup(path);
	if (!destination->path)
		return fail_errno(destination);
	if (kcore)
		trim_slashes(destination->path);
	if (name_draft(destination->draft->path, destination->path, 0))
		return fail_errno(destination);
	if (is_text)
		return open_text_file(destination, exists ? &status : NULL);
	return kcore ? open_directory(destination, kcore) : open_file(destination, 0600);
}

int destination_open(struct destination *destination, const char *path, const char *kcore)
{
	if (open_path(destination, path, kcore, false))
		return -1;
	if (isatty(destination->fd))
		return fail_as(FAILURE_OUTPUT, "%s is a terminal; the output is binary",
			       destination->name);
	return 0;
}

int destination_open_text(struct destination *destination, const char *path)
{
	return open_path(destination, path, NULL, true);
}

int destination_publish(struct destination *destination)
{
	int fd = destination->fd;

	if (!destination->is_stream && !destination->draft->exists && create_draft(destination, 0))
		return -1;
	destination->fd = -1;
	if (close(fd))
		return fail_errno(destination);
	return destination->is_held ? 0 : destination_release(destination);
}

int destination_release(struct destination *destination)
{
	struct draft *draft = destination->draft;

	if (destination->is_stream)
		return 0;
	/* A directory cannot be renamed over another. After the swap the old one is the draft. */
	if (destination->is_directory &&
	    renameat2(AT_FDCWD, draft->path, AT_FDCWD, destination->path, RENAME_EXCHANGE) == 0)
		return 0;
	if (rename(draft->path, destination->path))
		return fail_errno(destination);
	draft->exists = false;
	return 0;
}

void destination_close(struct destination *destination)
{
	if (!destination->draft)
		return;
	if (destination->fd >= 0)
		close(destination->fd);
	remove_draft(destination->draft);
	destination->draft->is_taken = false;
	free(destination->name);
	free(destination->path);
	*destination = (struct destination){ 0 };
}
