#include "format/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "format/directory.h"

/* A temporary name, where a signal handler can reach it. */
struct draft {
	char path[PATH_MAX];
	volatile sig_atomic_t exists;
};

static struct draft output_draft, text_draft;

static void remove_draft(struct draft *draft)
{
	if (draft->exists && unlink(draft->path))
		directory_remove_kcore_recording(draft->path);
	draft->exists = false;
}

static void remove_drafts(void)
{
	remove_draft(&output_draft);
	remove_draft(&text_draft);
}

static void remove_drafts_and_die(int number)
{
	remove_drafts();
	raise(number);
}

static void guard_drafts(void)
{
	static const int fatal[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGBUS, SIGXCPU };
	static bool guarded;
	struct sigaction action = { .sa_handler = remove_drafts_and_die, .sa_flags = SA_RESETHAND };
	struct sigaction before;

	if (guarded)
		return;
	guarded = true;
	atexit(remove_drafts);
	for (size_t i = 0; i < ARRAY_SIZE(fatal); i++) {
		if (sigaction(fatal[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
			sigaction(fatal[i], &action, NULL);
	}
}

static int fail_errno(const struct destination *destination)
{
	return fail("%s: %s", destination->name, strerror(errno));
}

/* The draft lies beside the output, since rename() cannot cross file systems. */
static int name_draft(const struct destination *destination)
{
	const char *slash = strrchr(destination->path, '/');
	int folder = slash ? (int)(slash + 1 - destination->path) : 0;

	if (snprintf(destination->draft->path, PATH_MAX, "%.*s.traceinject-XXXXXX", folder,
		     destination->path) >= PATH_MAX) {
		errno = ENAMETOOLONG;
		return -1;
	}
	return 0;
}

/* A file without a name leaves nothing behind even after SIGKILL. Not every file system can. */
static int open_nameless(const struct destination *destination)
{
	const char *slash = strrchr(destination->path, '/');
	char *folder = xprintf("%.*s.", slash ? (int)(slash + 1 - destination->path) : 0,
			       destination->path);
	int fd = access("/proc/self/fd", X_OK)
			 ? -1
			 : open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);

	free(folder);
	return fd;
}

static int open_file(struct destination *destination)
{
	destination->fd = open_nameless(destination);
	if (destination->fd < 0) {
		guard_drafts();
		destination->fd = mkostemp(destination->draft->path, O_CLOEXEC);
		destination->draft->exists = destination->fd >= 0;
	}
	return destination->fd < 0 ? fail_errno(destination) : 0;
}

static int open_directory(struct destination *destination, const char *kcore)
{
	struct draft *draft = destination->draft;
	char *data;

	destination->is_directory = true;
	guard_drafts();
	if (!mkdtemp(draft->path))
		return fail_errno(destination);
	draft->exists = true;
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
		     struct draft *draft)
{
	bool standard = strcmp(path, "-") == 0;
	struct stat status;
	bool exists = !standard && stat(path, &status) == 0;

	*destination = (struct destination){ .name = xstrdup(standard ? "standard output" : path),
					     .fd = -1,
					     .draft = draft };
	if (standard)
		return open_stream(destination, dup(STDOUT_FILENO));
	if (exists && S_ISDIR(status.st_mode)) {
		if (!kcore || !directory_is_kcore_recording(path))
			return fail("%s is a directory", path);
	} else if (exists && !S_ISREG(status.st_mode)) {
		return open_stream(destination, open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY));
	} else if (draft == &text_draft && names_descriptor(path)) {
		return open_stream(destination, open(path, O_WRONLY | O_TRUNC | O_CLOEXEC));
	}
	destination->path = exists ? realpath(path, NULL) : xstrdup(path);
	if (!destination->path)
		return fail_errno(destination);
	if (kcore)
		trim_slashes(destination->path);
	if (name_draft(destination))
		return fail_errno(destination);
	return kcore ? open_directory(destination, kcore) : open_file(destination);
}

int destination_open(struct destination *destination, const char *path, const char *kcore)
{
	if (open_path(destination, path, kcore, &output_draft))
		return -1;
	if (isatty(destination->fd))
		return fail("%s is a terminal; the output is binary", destination->name);
	return 0;
}

/* What fopen() would leave a file with. */
static mode_t usual_mode(const char *path)
{
	struct stat status;
	mode_t mask = umask(0);

	umask(mask);
	return stat(path, &status) == 0 ? status.st_mode & 0777 : 0666 & ~mask;
}

int destination_open_text(struct destination *destination, const char *path)
{
	if (open_path(destination, path, NULL, &text_draft))
		return -1;
	if (!destination->is_stream)
		fchmod(destination->fd, usual_mode(path)); /* not every file system has modes */
	return 0;
}

static int link_draft(struct draft *draft, int fd)
{
	char *unique = draft->path + strlen(draft->path) - 6;
	char source[64];

	guard_drafts();
	snprintf(source, sizeof(source), "/proc/self/fd/%d", fd);
	for (unsigned attempt = 0; attempt < 1000; attempt++) {
		snprintf(unique, 7, "%06x", ((unsigned)getpid() + attempt * 0x10001) & 0xffffff);
		draft->exists =
			linkat(AT_FDCWD, source, AT_FDCWD, draft->path, AT_SYMLINK_FOLLOW) == 0;
		if (draft->exists || errno != EEXIST)
			break;
	}
	return draft->exists ? 0 : -1;
}

int destination_publish(struct destination *destination)
{
	int fd = destination->fd;

	if (!destination->is_stream && !destination->draft->exists &&
	    link_draft(destination->draft, fd))
		return fail_errno(destination);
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
	free(destination->name);
	free(destination->path);
	*destination = (struct destination){ 0 };
}
