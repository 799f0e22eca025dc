#include "format/build_id.h"

#include <limits.h>
#include <stdio.h>

/* The record header, a pid, the ID, its size and three spare bytes. */
enum {
	ID_FIELD_SIZE = 24,
	ENTRY_FIXED_SIZE = RECORD_HEADER_SIZE + 4 + ID_FIELD_SIZE
};

struct build_id build_id_from(const uint8_t *bytes, size_t size)
{
	static const struct build_id unknown;
	struct build_id id = { .size = (uint8_t)min64(size, BUILD_ID_MAX) };

	memcpy(id.bytes, bytes, id.size);
	return build_id_equal(&id, &unknown) ? unknown : id;
}

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	return memcmp(a->bytes, b->bytes, BUILD_ID_MAX) == 0;
}

struct build_id build_id_unpadded(const struct build_id *id)
{
	for (size_t size = 8; size < id->size; size += 8) {
		struct build_id shorter = build_id_from(id->bytes, size);

		if (build_id_equal(&shorter, id))
			return shorter;
	}
	return *id;
}

const char *build_id_text(const struct build_id *id, char text[BUILD_ID_TEXT_SIZE])
{
	text[0] = '\0';
	for (size_t i = 0; i < id->size; i++)
		snprintf(text + 2 * i, 3, "%02x", id->bytes[i]);
	return text;
}

bool take_build_id_entry(struct cursor *table, struct build_id_entry *entry)
{
	const uint8_t *bytes;
	struct cursor body;
	uint16_t misc, size;

	take32(table); /* the record type */
	misc = take16(table);
	size = take16(table);
	if (size <= ENTRY_FIXED_SIZE)
		return false;
	bytes = take_bytes(table, size - RECORD_HEADER_SIZE);
	if (!bytes)
		return false;
	body = cursor_over(bytes, size - RECORD_HEADER_SIZE, table->big_endian);
	take32(&body); /* the machine's pid */
	bytes = take_bytes(&body, ID_FIELD_SIZE);
	entry->path = take_text(&body);
	if (body.overrun)
		return false;
	entry->id = build_id_from(bytes,
				  misc & MISC_BUILD_ID_SIZE ? bytes[BUILD_ID_MAX] : BUILD_ID_MAX);
	entry->mode = misc & MISC_MODE_MASK;
	return true;
}

void put_build_id_entry(struct buffer *table, const struct build_id_entry *entry)
{
	bool guest = entry->mode == MODE_GUEST_KERNEL || entry->mode == MODE_GUEST_USER;
	size_t length = strnlen(entry->path, PATH_MAX - 1);
	size_t size = round_up(ENTRY_FIXED_SIZE + length + 1, 8);

	put32(table, RECORD_BUILD_ID);
	put16(table, (uint16_t)(entry->mode | MISC_BUILD_ID_SIZE));
	put16(table, (uint16_t)size);
	put32(table, guest ? 0 : UINT32_MAX); /* perf's pids for the default guest and the host */
	put_bytes(table, entry->id.bytes, BUILD_ID_MAX);
	put_bytes(table, &entry->id.size, 1);
	put_zeros(table, 3);
	put_bytes(table, entry->path, length);
	put_zeros(table, size - ENTRY_FIXED_SIZE - length);
}
