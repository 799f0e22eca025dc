#include "format/recognise.h"

#include <dirent.h>
#include <unistd.h>

#include "base/io.h"
#include "format/abi.h"
#include "format/decompressor.h"
#include "format/directory.h"

enum {
	MAGIC_SIZE = 8,
	READ_SIZE = 4096
};

static bool is_magic(const uint8_t *bytes, size_t size)
{
	return size >= MAGIC_SIZE &&
	       (load64(bytes, false) == PERF_MAGIC || load64(bytes, true) == PERF_MAGIC);
}

/* `bytes` holds the file's first `count`. */
static bool may_unpack_to_magic(int fd, uint8_t bytes[READ_SIZE], ssize_t count)
{
	struct decompressor *decompressor = decompressor_new(compression_of(bytes, (size_t)count));
	struct cursor packed = cursor_over(bytes, (size_t)count, false);
	uint8_t plain[MAGIC_SIZE];
	const char *problem;
	size_t size = 0;
	bool is_unclear;

	if (!decompressor)
		return true;
	while (size < MAGIC_SIZE && (count = decompressor_run(decompressor, &packed, plain + size,
							      MAGIC_SIZE - size, &problem)) >= 0) {
		size += (size_t)count;
		if (count || packed.left)
			continue;
		count = read(fd, bytes, READ_SIZE);
		if (count <= 0)
			break;
		packed = cursor_over(bytes, (size_t)count, false);
	}
	is_unclear = size < MAGIC_SIZE && (count < 0 || decompressor_is_mid_stream(decompressor));
	decompressor_free(decompressor);
	return is_unclear || is_magic(plain, size);
}

bool file_may_be_recording(const char *path)
{
	int fd = open_regular(path);
	uint8_t bytes[READ_SIZE];
	ssize_t count = fd < 0 ? -1 : read(fd, bytes, sizeof(bytes));
	bool result = count < 0 || (compression_of(bytes, (size_t)count) == COMPRESSION_NONE
					    ? is_magic(bytes, (size_t)count)
					    : may_unpack_to_magic(fd, bytes, count));

	if (fd >= 0)
		close(fd);
	return result;
}

bool folder_is_recording(const char *path)
{
	char *data = xprintf("%s/data", path);
	DIR *folder = access(data, F_OK) == 0 ? opendir(path) : NULL;
	bool has_parts = false, has_others = false;

	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		const char *name = entry->d_name;

		if (directory_names_part(name) || strcmp(name, "kcore_dir") == 0 ||
		    strncmp(name, "kcore_dir__", strlen("kcore_dir__")) == 0)
			has_parts = true;
		else if (name[0] != '.' && strcmp(name, "data") != 0)
			has_others = true;
	}
	if (folder)
		closedir(folder);
	has_parts = has_parts && !has_others && file_may_be_recording(data);
	free(data);
	return has_parts;
}
