#include "inject/code/zip_entry.h"

#include <errno.h>
#include <minizip/unzip.h>
#include <unistd.h>

#include "base/io.h"
#include "format/limits.h"

enum {
	STEP = 256 << 10,
	CASE_SENSITIVE = 1
};

/* Gives 0 or an errno. The size that the archive claims is not trusted. */
static int read_entry(unzFile archive, const char *name, struct buffer *bytes)
{
	int count = unzLocateFile(archive, name, CASE_SENSITIVE);

	if (count != UNZ_OK || unzOpenCurrentFile(archive) != UNZ_OK)
		return count == UNZ_END_OF_LIST_OF_FILE ? ENOENT : EBADMSG;
	while (bytes->size <= LIMIT_MODULE_BYTES &&
	       (count = unzReadCurrentFile(archive, buffer_room(bytes, STEP), STEP)) > 0)
		bytes->size += (size_t)count;
	/* Closing compares the checksum. */
	return unzCloseCurrentFile(archive) != UNZ_OK || count ? EBADMSG : 0;
}

static unzFile open_archive(const char *path)
{
	int fd = open_regular(path);
	unzFile archive;

	if (fd < 0)
		return NULL;
	close(fd);
	archive = unzOpen64(path);
	errno = EBADMSG;
	return archive;
}

char *zip_split_path(const char *path, const char **entry)
{
	*entry = strstr(path, ZIP_SEPARATOR);
	return *entry ? xprintf("%.*s", (int)(*entry - path), path) : NULL;
}

bool zip_archive_status(const char *path, struct stat *status)
{
	const char *entry;
	char *archive = zip_split_path(path, &entry);
	bool exists = archive && stat(archive, status) == 0;

	free(archive);
	return exists;
}

struct image *zip_entry_open(const char *path)
{
	const char *separator;
	char *archive_path = zip_split_path(path, &separator);
	unzFile archive = open_archive(archive_path);
	struct buffer bytes = { 0 };
	int cause =
		archive ? read_entry(archive, separator + strlen(ZIP_SEPARATOR), &bytes) : errno;

	if (archive)
		unzClose(archive);
	free(archive_path);
	if (!cause)
		return image_from_buffer(bytes);
	buffer_free(&bytes);
	errno = cause;
	return NULL;
}
