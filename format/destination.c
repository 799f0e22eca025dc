#include "format/destination.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/io.h"
#include "base/protect.h"
#include "base/text.h"
#include "format/directory.h"
#include "format/draft.h"

enum {
	NAMING_ATTEMPTS = 1000
};

void destination_remove_drafts(struct scope *scope)
{
	int saved = errno;

	for (struct draft *draft = scope->drafts; draft; draft = draft->next)
		draft_remove(draft);
	errno = saved;
}

static int fail_errno(const struct destination *destination)
{
	return fail_as(FAILURE_OUTPUT, "%s: %s", destination->name, strerror(errno));
}

/* A file without a name leaves nothing behind even after SIGKILL. Not every file system can. */
static int open_nameless(const struct destination *destination, mode_t mode)
{
	const char *path = destination->path;
	char *folder = xprintf("%.*s.", (int)(base_name(path) - path), path);
	int fd = access("/proc/self/fd", X_OK)
			 ? -1
			 : open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);

	free(folder);
	return fd;
}

static int open_data(const char *directory)
{
	char *data = xprintf("%s/data", directory);
	int fd = open(data, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600), cause = errno;

	free(data);
	errno = cause == ENOENT ? EEXIST : cause;
	return fd;
}

/* Until it is locked, another run may take it for dead. That gives EEXIST, as a taken name does. */
static bool make_draft(struct destination *destination, mode_t mode)
{
	const char *name = destination->draft->path;
	int fd;

	if (destination->is_directory)
		fd = mkdir(name, mode) ? -1 : open_data(name);
	else
		fd = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	if (fd < 0)
		return false;
	draft_lock(fd);
	if (draft_is_file(name, fd)) {
		destination->fd = fd;
		return true;
	}
	close(fd);
	errno = EEXIST;
	return false;
}

static bool link_draft(const struct destination *destination)
{
	char source[64];

	draft_lock(destination->fd);
	snprintf(source, sizeof(source), "/proc/self/fd/%d", destination->fd);
	return linkat(AT_FDCWD, source, AT_FDCWD, destination->draft->path, AT_SYMLINK_FOLLOW) == 0;
}

/* Runs that overlapped have taken names one after the other, and the first may be free again. */
static void remove_dead_drafts(const char *output)
{
	char name[PATH_MAX];

	for (unsigned attempt = 0; draft_name(name, output, attempt) == 0; attempt++) {
		if (access(name, F_OK) == 0)
			draft_remove_if_dead(name);
		else if (attempt)
			break;
	}
}

/* Gives a nameless file the draft's name; or, if none is open, makes something of that name. */
static int create_draft(struct destination *destination, mode_t mode)
{
	struct draft *draft = destination->draft;

	remove_dead_drafts(destination->path);
	for (unsigned attempt = 0; attempt < NAMING_ATTEMPTS; attempt++) {
		draft->exists = draft_name(draft->path, destination->path, attempt) == 0 &&
				(destination->fd < 0 ? make_draft(destination, mode)
						     : link_draft(destination));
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
	destination->is_directory = true;
	return create_draft(destination, 0700)
		       ? -1
		       : directory_copy_kcore(kcore, destination->draft->path);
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

bool destination_is_stream(const char *path)
{
	return strcmp(path, "-") == 0 || names_descriptor(path) ||
	       (access(path, F_OK) == 0 && !is_regular(path) && !is_folder(path));
}

/* A run may end, or have no need of a program's code, before it knows that the program ran. */
static int refuse_if_program(const char *path)
{
	char magic[SELFMAG];

	if (read_start(path, magic, SELFMAG) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0)
		return fail_as(
			FAILURE_OUTPUT,
			"%s: this is a program or other ELF file, which is never overwritten",
			path);
	return 0;
}

static const char *name_of(const char *path)
{
	return strcmp(path, "-") == 0 ? "standard output" : path;
}

int destination_check_path(const char *path)
{
	bool standard = strcmp(path, "-") == 0;
	struct stat status;

	if (standard ? fstat(STDOUT_FILENO, &status) : stat(path, &status))
		return 0;
	if (refuse_if_protected(&status, name_of(path)))
		return -1;
	return standard ? 0 : refuse_if_program(path);
}

static void begin(struct destination *destination, const char *name)
{
	*destination = (struct destination){
		.name = xstrdup(name), .fd = -1, .lock = -1, .draft = scope_take_draft()
	};
}

/* A file takes the place of a directory only if that is known to be an earlier output. */
static bool may_replace_directory(const char *path, bool is_directory)
{
	const char *own = scope_current()->earlier_output;

	return (is_directory || (own && is_same_file(own, path))) &&
	       directory_is_kcore_recording(path);
}

static int open_path(struct destination *destination, const char *path, const char *kcore,
		     bool is_text)
{
	bool standard = strcmp(path, "-") == 0;
	struct stat status;
	bool exists = !standard && stat(path, &status) == 0;

	begin(destination, name_of(path));
	if (destination_check_path(path))
		return -1;
	if (standard)
		return open_stream(destination, fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
	if (exists && S_ISDIR(status.st_mode)) {
		if (!may_replace_directory(path, kcore))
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
	if (draft_name(destination->draft->path, destination->path, 0))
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

int destination_open_copy(struct destination *destination, const char *path, mode_t mode)
{
	begin(destination, path);
	destination->is_copy = true;
	destination->path = xstrdup(path);
	return open_file(destination, mode);
}

/* Closing is what reports a failed write on NFS. A second descriptor keeps the lock. */
int destination_publish(struct destination *destination)
{
	int fd = destination->fd;

	if (!destination->is_stream) {
		if (!destination->draft->exists && create_draft(destination, 0))
			return -1;
		destination->lock = fcntl(fd, F_DUPFD_CLOEXEC, 0);
		if (destination->lock < 0)
			return fail_errno(destination);
	}
	destination->fd = -1;
	if (close(fd))
		return fail_errno(destination);
	return destination->is_held ? 0 : destination_release(destination);
}

static void unlock(struct destination *destination)
{
	if (destination->lock >= 0)
		close(destination->lock);
	destination->lock = -1;
}

/* It takes a name that no other output would take for that of a dead draft of its own. */
int destination_set_aside(struct destination *destination)
{
	struct draft *draft = destination->draft;
	char name[PATH_MAX];
	struct stat status;

	if (fstat(destination->lock, &status) ||
	    draft_name(name, destination->path, NAMING_ATTEMPTS + status.st_ino) ||
	    rename(draft->path, name))
		return fail_errno(destination);
	memcpy(draft->path, name, strlen(name) + 1);
	unlock(destination);
	return 0;
}

/* Where locks do not reach from machine to machine, another run may have taken the name. */
static bool has_lost_draft(const struct destination *destination)
{
	int fd = destination->fd >= 0 ? destination->fd : destination->lock;

	return fd >= 0 && destination->draft->exists &&
	       !draft_is_file(destination->draft->path, fd);
}

static int rename_draft(struct destination *destination)
{
	struct draft *draft = destination->draft;
	/* A directory and a file cannot be renamed over each other. The old one becomes a dead
	 * draft. */
	bool has_swapped =
		(destination->is_directory || (is_folder(destination->path) &&
					       may_replace_directory(destination->path, false))) &&
		renameat2(AT_FDCWD, draft->path, AT_FDCWD, destination->path, RENAME_EXCHANGE) == 0;

	if (!has_swapped && rename(draft->path, destination->path))
		return fail_errno(destination);
	draft->exists = false;
	if (has_swapped)
		draft_remove_if_dead(draft->path);
	return 0;
}

int destination_check(const struct destination *destination)
{
	if (destination->is_stream)
		return 0;
	if (has_lost_draft(destination))
		return fail_as(FAILURE_OUTPUT, "%s: its unfinished file was removed meanwhile",
			       destination->name);
	return destination->is_copy ? 0 : destination_check_path(destination->name);
}

int destination_release(struct destination *destination)
{
	if (destination->is_stream)
		return 0;
	if (destination_check(destination) || rename_draft(destination))
		return -1;
	unlock(destination);
	protect_path(destination->path, "another output of this run");
	return 0;
}

void destination_close(struct destination *destination)
{
	if (!destination->draft)
		return;
	if (has_lost_draft(destination))
		destination->draft->exists = false;
	draft_remove(destination->draft);
	if (destination->fd >= 0)
		close(destination->fd);
	unlock(destination);
	scope_return_draft(destination->draft);
	free(destination->name);
	free(destination->path);
	*destination = (struct destination){ 0 };
}
