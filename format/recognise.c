#include "format/recognise.h"

#include <dirent.h>
#include <unistd.h>

#include "base/io.h"
#include "format/abi.h"
#include "format/decompressor.h"
#include "format/directory.h"

enum {
	MAGIC_SIZE = 8,
	FEATURE_BITS_OFFSET = 72,
	READ_SIZE = 4096
};

/* The first bytes of a file, unpacked if need be. */
struct start {
	uint8_t bytes[FILE_HEADER_SIZE];
	size_t size;
	bool is_packed;
	bool is_unclear; /* an error has cut them short */
};

/* `bytes` holds the file's first `count`. */
static void unpack_start(int fd, uint8_t bytes[READ_SIZE], ssize_t count, struct start *start)
{
	struct decompressor *decompressor = decompressor_new(compression_of(bytes, (size_t)count));
	struct cursor packed = cursor_over(bytes, (size_t)count, false);
	const char *problem;

	start->is_packed = start->is_unclear = true;
	if (!decompressor)
		return;
	while (start->size < sizeof(start->bytes) &&
	       (count = decompressor_run(decompressor, &packed, start->bytes + start->size,
					 sizeof(start->bytes) - start->size, &problem)) >= 0) {
		start->size += (size_t)count;
		if (count || packed.left)
			continue;
		count = read(fd, bytes, READ_SIZE);
		if (count <= 0)
			break;
		packed = cursor_over(bytes, (size_t)count, false);
	}
	start->is_unclear = count < 0 || decompressor_is_mid_stream(decompressor);
	decompressor_free(decompressor);
}

static struct start start_of(const char *path)
{
	int fd = open_regular(path);
	uint8_t bytes[READ_SIZE];
	ssize_t count = fd < 0 ? -1 : read(fd, bytes, sizeof(bytes));
	struct start start = { .is_unclear = count < 0 };

	if (count > 0 && compression_of(bytes, (size_t)count) != COMPRESSION_NONE) {
		unpack_start(fd, bytes, count, &start);
	} else if (count > 0) {
		start.size = min64((size_t)count, sizeof(start.bytes));
		memcpy(start.bytes, bytes, start.size);
	}
	if (fd >= 0)
		close(fd);
	return start;
}

static bool lists_aux_trace(const struct start *start, bool big_endian)
{
	return start->size == FILE_HEADER_SIZE &&
	       load64(start->bytes + MAGIC_SIZE, big_endian) == FILE_HEADER_SIZE &&
	       load64(start->bytes + FEATURE_BITS_OFFSET, big_endian) >> FEATURE_AUXTRACE & 1;
}

struct first_look look_at_file(const char *path)
{
	struct start start = start_of(path);
	bool big_endian = load64(start.bytes, true) == PERF_MAGIC;

	return (struct first_look){
		.may_be_recording = start.size < MAGIC_SIZE
					    ? start.is_unclear
					    : load64(start.bytes, big_endian) == PERF_MAGIC,
		.is_packed = start.is_packed,
		.has_aux_trace = lists_aux_trace(&start, big_endian),
	};
}

/* A part is bare records. A file of such a name that has a header is a recording of its own. */
static bool is_part(const char *folder, const char *name)
{
	char *path = xprintf("%s/%s", folder, name);
	struct start start = directory_names_part(name) ? start_of(path) : (struct start){ 0 };
	bool result = directory_names_part(name) && load64(start.bytes, false) != PERF_MAGIC &&
		      load64(start.bytes, true) != PERF_MAGIC;

	free(path);
	return result;
}

/* perf makes no parts with AUX trace, so a file of such a name beside that is another matter. */
bool folder_is_recording(const char *path)
{
	char *data = xprintf("%s/data", path);
	struct first_look look = is_regular(data) ? look_at_file(data) : (struct first_look){ 0 };
	DIR *folder = look.may_be_recording ? opendir(path) : NULL;
	bool has_more = false;

	for (const struct dirent *entry; folder && !has_more && (entry = readdir(folder));)
		has_more = directory_names_kcore(entry->d_name) ||
			   (!look.has_aux_trace && is_part(path, entry->d_name));
	if (folder)
		closedir(folder);
	free(data);
	return has_more;
}

void note_nested_recordings(const char *path)
{
	DIR *folder = opendir(path);

	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		char *file = xprintf("%s/%s", path, entry->d_name);

		if (!directory_names_member(entry->d_name) && is_regular(file) &&
		    look_at_file(file).may_be_recording)
			note("%s is no part of the recording, and is not read; name it by itself",
			     file);
		free(file);
	}
	if (folder)
		closedir(folder);
}
