#include "tests/rig/util.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

void (*rig_failure_hook)(const char *message);
const char *rig_shared_folder;

void rig_fail(const char *format, ...)
{
	char message[4096];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	if (rig_failure_hook)
		rig_failure_hook(message);
	fprintf(stderr, "%s: %s\n", program_invocation_short_name, message);
	exit(EXIT_FAILURE);
}

static void *allocated(void *memory)
{
	if (!memory)
		rig_fail("out of memory");
	return memory;
}

void *rig_alloc(size_t size)
{
	return allocated(calloc(1, size ? size : 1));
}

void *rig_keep(void *memory)
{
	static void **kept;
	static size_t kept_count;

	*RIG_APPEND(kept, kept_count) = memory;
	return memory;
}

void *rig_make_room(void *array, size_t count, size_t element_size)
{
	/* The capacity is implied: it doubles whenever the count is a power of two. */
	if (!(count & (count - 1)))
		array = allocated(realloc(array, (count ? 2 * count : 1) * element_size));
	memset((char *)array + count * element_size, 0, element_size);
	return array;
}

char *rig_format(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		rig_fail("out of memory");
	va_end(arguments);
	return rig_keep(text);
}

const char *rig_absolute(const char *existing_path)
{
	char *path = realpath(existing_path, NULL);

	if (!path)
		rig_fail("%s: %s", existing_path, strerror(errno));
	return rig_keep(path);
}

static uint8_t *extend(struct blob *blob, size_t count)
{
	if (!blob->data || count > blob->capacity - blob->size) {
		blob->capacity = 2 * (blob->size + count) + 64;
		blob->data = allocated(realloc(blob->data, blob->capacity));
	}
	blob->size += count;
	return blob->data + blob->size - count;
}

void blob_put(struct blob *blob, const void *data, size_t size)
{
	if (size)
		memcpy(extend(blob, size), data, size);
}

void blob_zeros(struct blob *blob, size_t count)
{
	memset(extend(blob, count), 0, count);
}

void blob_align(struct blob *blob, size_t alignment)
{
	blob_zeros(blob, (alignment - blob->size % alignment) % alignment);
}

void blob_u8(struct blob *blob, uint8_t value)
{
	*extend(blob, 1) = value;
}

void blob_u16(struct blob *blob, uint16_t value)
{
	blob_put(blob, &value, sizeof(value));
}

void blob_u32(struct blob *blob, uint32_t value)
{
	blob_put(blob, &value, sizeof(value));
}

void blob_u64(struct blob *blob, uint64_t value)
{
	blob_put(blob, &value, sizeof(value));
}

void blob_string(struct blob *blob, const char *string, size_t alignment)
{
	size_t length = strlen(string);

	blob_put(blob, string, length);
	blob_zeros(blob, alignment - length % alignment);
}

void blob_printf(struct blob *blob, const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		rig_fail("out of memory");
	va_end(arguments);
	blob_put(blob, text, strlen(text));
	free(text);
}

void blob_hex(struct blob *blob, const char *digits)
{
	for (; digits[0] && digits[1]; digits += 2)
		blob_u8(blob, strtoul((char[]){ digits[0], digits[1], 0 }, NULL, 16));
}

char *blob_to_text(struct blob *blob)
{
	blob_u8(blob, 0);

	char *text = rig_keep(blob->data);

	*blob = (struct blob){ 0 };
	return text;
}

void blob_free(struct blob *blob)
{
	free(blob->data);
	*blob = (struct blob){ 0 };
}

struct blob rig_read_file(const char *path)
{
	FILE *file = fopen(path, "rb");
	struct blob content = { 0 };
	uint8_t chunk[1 << 16];

	if (!file)
		rig_fail("%s: %s", path, strerror(errno));
	while (!feof(file) && !ferror(file))
		blob_put(&content, chunk, fread(chunk, 1, sizeof(chunk), file));
	fclose(file);
	blob_u8(&content, 0);
	content.size--;
	rig_keep(content.data);
	return content;
}

const char *rig_take_text(int descriptor)
{
	struct blob text = rig_read_file(rig_format("/proc/self/fd/%d", descriptor));

	close(descriptor);
	return (const char *)text.data;
}

static void make_parent_folders(const char *path)
{
	for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/'))
		mkdir(rig_format("%.*s", (int)(slash - path), path), 0777);
}

void rig_write_file(const char *path, const void *data, size_t size)
{
	make_parent_folders(path);

	FILE *file = fopen(path, "wb");

	if (!file || (size && fwrite(data, size, 1, file) != 1) || fclose(file))
		rig_fail("%s: %s", path, strerror(errno));
}

void rig_write_text(const char *path, const char *text)
{
	rig_write_file(path, text, strlen(text));
}

uint32_t rig_u32_at(const void *bytes)
{
	uint32_t value;

	memcpy(&value, bytes, sizeof(value));
	return value;
}

uint64_t rig_u64_at(const void *bytes)
{
	uint64_t value;

	memcpy(&value, bytes, sizeof(value));
	return value;
}

struct rig_span rig_map_file(const char *path)
{
	int descriptor = open(path, O_RDONLY);
	struct stat status;

	if (descriptor < 0 || fstat(descriptor, &status))
		rig_fail("%s: %s", path, strerror(errno));

	void *data = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);

	if (data == MAP_FAILED)
		rig_fail("%s: cannot be mapped; is it empty?", path);
	close(descriptor);
	return (struct rig_span){ data, status.st_size };
}

struct rig_span span_take(struct rig_span *span, uint64_t size)
{
	struct rig_span taken = { span->data, size };

	if (size > span->size)
		rig_fail("malformed file: %" PRIu64 " bytes wanted, %zu left", size, span->size);
	span->data += size;
	span->size -= size;
	return taken;
}
