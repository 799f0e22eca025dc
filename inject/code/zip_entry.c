#include "inject/code/zip_entry.h"

#include <errno.h>
#include <unistd.h>
#include <zip.h>

#include "base/io.h"
#include "format/limits.h"

enum {
	STEP = 256 << 10
};

/* Gives 0 or an errno. The size that the archive claims is not trusted. */
static int read_entry(zip_t *archive, const char *name, struct buffer *bytes)
{
	zip_int64_t index = zip_name_locate(archive, name, ZIP_FL_ENC_RAW), count = -1;
	zip_file_t *entry = index < 0 ? NULL : zip_fopen_index(archive, (zip_uint64_t)index, 0);

	if (!entry)
		return index < 0 ? ENOENT : EBADMSG;
	while (bytes->size <= LIMIT_MODULE_BYTES &&
	       (count = zip_fread(entry, buffer_room(bytes, STEP), STEP)) > 0)
		bytes->size += (size_t)count;
	zip_fclose(entry);
	return count ? EBADMSG : 0;
}

static zip_t *open_archive(const char *path)
{
	int fd = open_regular(path);
	zip_t *archive = fd < 0 ? NULL : zip_fdopen(fd, 0, NULL);

	if (fd >= 0 && !archive) {
		close(fd);
		errno = EBADMSG;
	}
	return archive;
}

struct image *zip_entry_open(const char *path)
{
	const char *separator = strstr(path, ZIP_SEPARATOR);
	char *archive_path = xprintf("%.*s", (int)(separator - path), path);
	zip_t *archive = open_archive(archive_path);
	struct buffer bytes = { 0 };
	int cause =
		archive ? read_entry(archive, separator + strlen(ZIP_SEPARATOR), &bytes) : errno;

	if (archive)
		zip_discard(archive);
	free(archive_path);
	if (!cause)
		return image_from_buffer(bytes);
	buffer_free(&bytes);
	errno = cause;
	return NULL;
}
