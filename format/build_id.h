/* Build IDs, and the entries that list them in the header and in pipes. */
#ifndef FORMAT_BUILD_ID_H
#define FORMAT_BUILD_ID_H

#include "base/bytes.h"
#include "format/abi.h"

enum {
	BUILD_ID_MAX = 20,
	BUILD_ID_TEXT_SIZE = 2 * BUILD_ID_MAX + 1
};

struct build_id {
	uint8_t size;		     /* 0 when unknown */
	uint8_t bytes[BUILD_ID_MAX]; /* zeros after `size` */
};

struct build_id build_id_from(const uint8_t *bytes, size_t size);

/* Old perf and simpleperf pad short IDs with zeros, so the sizes are not compared. */
bool build_id_equal(const struct build_id *a, const struct build_id *b);

/* The ID without such padding, if it seems to have any. */
struct build_id build_id_unpadded(const struct build_id *id);

const char *build_id_text(const struct build_id *id, char text[BUILD_ID_TEXT_SIZE]);

struct build_id_entry {
	struct build_id id;
	enum cpu_mode mode;
	const char *path;
};

/* False at the end of the table, or at an entry that is cut short. */
bool take_build_id_entry(struct cursor *table, struct build_id_entry *entry);

/* An entry is also a whole BUILD_ID record. */
void put_build_id_entry(struct buffer *table, const struct build_id_entry *entry);

#endif
