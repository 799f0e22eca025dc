#include "format/draft.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "format/directory.h"

#define DRAFT_PREFIX HIDDEN_PREFIX "-"

enum {
	NAME_DIGITS = 16
};

/* It lies beside the output, as rename() cannot cross file systems. A later run can work it out. */
int draft_name(char name[PATH_MAX], const char *output, uint64_t attempt)
{
	const char *base = base_name(output);

	if (snprintf(name, PATH_MAX, "%.*s" DRAFT_PREFIX "%0*" PRIx64, (int)(base - output), output,
		     NAME_DIGITS, table_hash(0, base, strlen(base)) + attempt) < PATH_MAX)
		return 0;
	errno = ENAMETOOLONG;
	return -1;
}

static bool names_draft(const char *name)
{
	return starts_with(name, DRAFT_PREFIX) &&
	       strspn(name + strlen(DRAFT_PREFIX), "0123456789abcdef") == NAME_DIGITS &&
	       strlen(name) == strlen(DRAFT_PREFIX) + NAME_DIGITS;
}

/* The only other holder is a run that looks whether the draft is dead, so the wait is short. */
void draft_lock(int fd)
{
	while (flock(fd, LOCK_EX) && errno == EINTR)
		continue;
}

/* NFS passes on only the locks of regular files, so a directory's is on its data. */
bool draft_is_file(const char *name, int fd)
{
	char *path = recording_first_file(name);
	struct stat named, opened;
	bool result = lstat(path, &named) == 0 && fstat(fd, &opened) == 0 &&
		      named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;

	free(path);
	return result;
}

static void remove_name(const char *name)
{
	if (unlink(name))
		directory_remove_kcore_recording(name);
}

void draft_remove(struct draft *draft)
{
	if (draft->exists)
		remove_name(draft->path);
	draft->exists = false;
}

bool draft_remove_if_dead(const char *name)
{
	int flags = O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, fd;
	struct stat status;
	bool is_dead;
	char *path;

	if (lstat(name, &status) || (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)))
		return false;
	/* A writer who has only just made the directory finds the data there, and starts anew. */
	path = recording_first_file(name);
	fd = open(path, flags | (S_ISDIR(status.st_mode) ? O_CREAT : 0), 0600);
	free(path);
	if (fd < 0)
		return false;
	is_dead = flock(fd, LOCK_EX | LOCK_NB) == 0 && draft_is_file(name, fd);
	if (is_dead)
		remove_name(name);
	close(fd);
	return is_dead;
}

void drafts_sweep(const char *folder)
{
	DIR *entries = opendir(folder);

	for (const struct dirent *entry; entries && (entry = readdir(entries));) {
		char *name =
			names_draft(entry->d_name) ? xprintf("%s/%s", folder, entry->d_name) : NULL;

		if (name)
			draft_remove_if_dead(name);
		free(name);
	}
	if (entries)
		closedir(entries);
}
