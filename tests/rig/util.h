/*
 * What every part of the rig needs. The rig shares no code with the product, so that it can
 * serve as a reference. Its functions return no errors: they end the test or the tool.
 */
#ifndef TESTS_RIG_UTIL_H
#define TESTS_RIG_UTIL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define RIG_PRINTF(at) __attribute__((format(printf, at, (at) + 1)))

/* Hands the message to the hook, if there is one; else prints it and exits. */
_Noreturn void rig_fail(const char *format, ...) RIG_PRINTF(1);
extern void (*rig_failure_hook)(const char *message);

/* For what the tests of one runner make once and share. Tools have none. */
extern const char *rig_shared_folder;

/* Zeroed memory, for free(). */
void *rig_alloc(size_t size);
/* Lets heap memory live until the process ends without counting as a leak. Returns it. */
void *rig_keep(void *memory);

/* Appends a zeroed element to an array that starts as NULL, and returns its address. */
#define RIG_APPEND(array, count) \
	((array) = rig_make_room((array), (count), sizeof(*(array))), &(array)[(count)++])
void *rig_make_room(void *array, size_t count, size_t element_size);

/* These strings are never freed. */
char *rig_format(const char *format, ...) RIG_PRINTF(1);
const char *rig_absolute(const char *existing_path);

/* A growing run of bytes. Zero is an empty blob. */
struct blob {
	uint8_t *data;
	size_t size;
	size_t capacity;
};

void blob_put(struct blob *blob, const void *data, size_t size);
void blob_zeros(struct blob *blob, size_t count);
/* Pads with zeros to a multiple of `alignment`. */
void blob_align(struct blob *blob, size_t alignment);
/* Numbers are little-endian. */
void blob_u8(struct blob *blob, uint8_t value);
void blob_u16(struct blob *blob, uint16_t value);
void blob_u32(struct blob *blob, uint32_t value);
void blob_u64(struct blob *blob, uint64_t value);
/* The string and its terminator, padded to a multiple of `alignment` bytes. */
void blob_string(struct blob *blob, const char *string, size_t alignment);
/* Text without a terminator. */
void blob_printf(struct blob *blob, const char *format, ...) RIG_PRINTF(2);
/* Bytes from hexadecimal digits. */
void blob_hex(struct blob *blob, const char *digits);
/* Empties the blob into a string that is never freed. */
char *blob_to_text(struct blob *blob);
void blob_free(struct blob *blob);

/* The whole file, never freed, with a terminator after its last byte. */
struct blob rig_read_file(const char *path);
/* The same of an open file, which it closes. */
const char *rig_take_text(int descriptor);
/* Makes the folders on the way too. */
void rig_write_file(const char *path, const void *data, size_t size);
void rig_write_text(const char *path, const char *text);

struct rig_span {
	const uint8_t *data;
	size_t size;
};

struct rig_span rig_map_file(const char *path);
/* Splits off the first `size` bytes, which must be there. */
struct rig_span span_take(struct rig_span *span, uint64_t size);

/* Little-endian numbers at any alignment. */
uint32_t rig_u32_at(const void *bytes);
uint64_t rig_u64_at(const void *bytes);

#endif
