#include "format/directory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdbool.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "base/text.h"

static const char *const kcore_files[] = { "kcore_dir/kcore", "kcore_dir/kallsyms",
					   "kcore_dir/modules" };

static const char *after_part_number(const char *name)
{
	size_t digits = starts_with(name, "data.") ? strspn(name + 5, "0123456789") : 0;

	return digits ? name + 5 + digits : NULL;
}

static bool is_packed_ending(const char *ending)
{
	return strcmp(ending, ".gz") == 0 || strcmp(ending, ".zst") == 0 ||
	       strcmp(ending, ".xz") == 0;
}

/* A compressed part is one too, so that it cannot go unnoticed. */
bool directory_names_part(const char *name)
{
	const char *ending = after_part_number(name);

	return ending && (!ending[0] || is_packed_ending(ending));
}

/* A guest's has its machine's number after the name. */
bool directory_names_kcore(const char *name)
{
	return strcmp(name, "kcore_dir") == 0 || starts_with(name, "kcore_dir__");
}

bool directory_names_member(const char *name)
{
	return strcmp(name, "data") == 0 || directory_names_part(name) ||
	       directory_names_kcore(name);
}

static int is_part(const struct dirent *entry)
{
	return directory_names_part(entry->d_name);
}

int directory_scan(const char *path, struct directory *directory)
{
	struct dirent **entries;
	int count = scandir(path, &entries, is_part, versionsort), result = 0;

	if (count < 0)
		return fail_as(FAILURE_INPUT, "%s: %s", path, strerror(errno));
	for (int i = 0; i < count; i++) {
		char *part = xprintf("%s/%s", path, entries[i]->d_name);

		*vec_add(&directory->parts) = part;
		if (after_part_number(entries[i]->d_name)[0])
			result = fail_as(FAILURE_INPUT,
					 "%s: a part of a recording must be unpacked", part);
		free(entries[i]);
	}
	free(entries);
	directory->kcore = xprintf("%s/kcore_dir", path);
	if (access(directory->kcore, F_OK)) {
		free(directory->kcore);
		directory->kcore = NULL;
	}
	return result;
}

void directory_free(struct directory *directory)
{
	for (size_t i = 0; i < directory->parts.count; i++)
		free(directory->parts.items[i]);
	vec_free(&directory->parts);
	free(directory->kcore);
}

char *recording_first_file(const char *path)
{
	return xprintf("%s%s", path, is_folder(path) ? "/data" : "");
}

static void visit_member(const char *path, const char *name, file_visitor *visit, void *context)
{
	char *member = xprintf("%s/%s", path, name);

	visit(context, member);
	free(member);
}

void recording_each_file(const char *path, file_visitor *visit, void *context)
{
	struct dirent **entries = NULL;
	int count = scandir(path, &entries, is_part, versionsort);

	if (count < 0) {
		visit(context, path);
		return;
	}
	visit_member(path, "data", visit, context);
	for (int i = 0; i < count; i++) {
		visit_member(path, entries[i]->d_name, visit, context);
		free(entries[i]);
	}
	free(entries);
	for (size_t i = 0; i < ARRAY_SIZE(kcore_files); i++)
		visit_member(path, kcore_files[i], visit, context);
}

static void add_size(void *size, const char *path)
{
	struct stat status;

	if (stat(path, &status) == 0)
		*(uint64_t *)size += (uint64_t)status.st_size;
}

uint64_t recording_size(const char *path)
{
	uint64_t size = 0;

	recording_each_file(path, add_size, &size);
	return size;
}

static int copy_file(const char *from, const char *to)
{
	int source = open_regular(from), target;
	ssize_t count = -1;

	if (source < 0)
		return errno == ENOENT ? 0
				       : fail_as(FAILURE_INPUT, "%s: %s", from, strerror(errno));
	target = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (target >= 0) {
		/* On XFS and Btrfs the two can share their blocks. */
		count = ioctl(target, FICLONE, source) == 0 ? 0 : 1;
		while (count > 0)
			count = sendfile(target, source, NULL, 1 << 30);
		if (close(target))
			count = -1;
	}
	if (count < 0)
		error_record(FAILURE_OUTPUT, NO_OFFSET, "copying %s: %s", from, strerror(errno));
	close(source);
	return (int)count;
}

int directory_copy_kcore(const char *kcore, const char *to)
{
	char *folder = xprintf("%s/kcore_dir", to);
	int result = mkdir(folder, 0700)
			     ? fail_as(FAILURE_OUTPUT, "%s: %s", folder, strerror(errno))
			     : 0;

	for (size_t i = 0; !result && i < ARRAY_SIZE(kcore_files); i++) {
		char *source = xprintf("%s%s", kcore, strchr(kcore_files[i], '/'));
		char *target = xprintf("%s/%s", to, kcore_files[i]);

		result = copy_file(source, target);
		free(source);
		free(target);
	}
	free(folder);
	return result;
}

static int is_foreign(const struct dirent *entry)
{
	static const char *const known[] = { ".",     "..",	  "data",   "kcore_dir",
					     "kcore", "kallsyms", "modules" };

	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		if (strcmp(entry->d_name, known[i]) == 0)
			return 0;
	}
	return 1;
}

static bool holds_foreign_files(const char *path)
{
	struct dirent **entries;
	int count = scandir(path, &entries, is_foreign, NULL);

	if (count < 0)
		return errno != ENOENT;
	for (int i = 0; i < count; i++)
		free(entries[i]);
	free(entries);
	return count > 0;
}

bool directory_is_kcore_recording(const char *path)
{
	char *folder = xprintf("%s/kcore_dir", path);
	bool foreign = holds_foreign_files(path) || holds_foreign_files(folder);

	free(folder);
	return !foreign;
}

void directory_remove_kcore_recording(const char *path)
{
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(kcore_files); i++)
		unlinkat(fd, kcore_files[i], 0);
	unlinkat(fd, "kcore_dir", AT_REMOVEDIR);
	unlinkat(fd, "data", 0); /* last, as it has a draft's lock */
	close(fd);
	rmdir(path);
}
