#include "inject/code/jitdump.h"

enum {
	MAGIC = 0x4a695444,
	FILE_HEADER_SIZE_AT_LEAST = 40,
	MACHINE_OFFSET = 12,
	PREFIX_SIZE = 16,
	CODE_LOAD = 0,
	CODE_MOVE = 1,
};

/* The offset of code that the dump does not hold. */
#define UNKNOWN UINT64_MAX

bool jitdump_recognise(const struct image *image)
{
	return image->size >= FILE_HEADER_SIZE_AT_LEAST &&
	       (load32(image->bytes, false) == MAGIC || load32(image->bytes, true) == MAGIC);
}

unsigned jitdump_machine(const struct image *image)
{
	return load32(image->bytes + MACHINE_OFFSET, load32(image->bytes, true) == MAGIC);
}

/* Moving code rewrites its branches, so its new place is unknown. */
static void add_record(struct image *image, uint32_t type, struct cursor body)
{
	struct segment segment = { .offset = UNKNOWN };

	take_bytes(&body, type == CODE_MOVE ? 24 : 16); /* pid, tid, vma; the old address */
	segment.address = take64(&body);
	segment.size = take64(&body);
	take64(&body); /* index */
	if (body.overrun || !segment.size || segment.size > UINT64_MAX - segment.address)
		return;
	/* The code ends the record, after a name. */
	if (type == CODE_LOAD && segment.size <= body.left) {
		segment.offset = (uint64_t)(body.at - image->bytes) + body.left - segment.size;
		segment.name = take_text(&body);
	}
	*vec_add(&image->segments) = segment;
}

static int by_address(const void *left, const void *right)
{
	const struct segment *a = left, *b = right;

	return (a->address > b->address) - (a->address < b->address);
}

static bool is_repeat(const struct image *image, const struct segment *a, const struct segment *b)
{
	return a->address == b->address && a->size == b->size && b->offset != UNKNOWN &&
	       memcmp(image->bytes + a->offset, image->bytes + b->offset, a->size) == 0;
}

static void drop_overlaps(struct image *image)
{
	struct segment *segments = image->segments.items;
	size_t count = image->segments.count, kept = 0;

	for (size_t first = 0, next; first < count; first = next) {
		uint64_t end = segments[first].address + segments[first].size;
		bool is_sure = segments[first].offset != UNKNOWN;

		for (next = first + 1; next < count && segments[next].address < end; next++) {
			is_sure = is_sure && is_repeat(image, &segments[first], &segments[next]);
			end = max64(end, segments[next].address + segments[next].size);
		}
		if (is_sure)
			segments[kept++] = segments[first];
	}
	image->segments.count = kept;
}

void jitdump_index(struct image *image)
{
	bool big_endian = load32(image->bytes, true) == MAGIC;
	struct cursor file = cursor_over(image->bytes, image->size, big_endian);

	take_bytes(&file, load32(image->bytes + 8, big_endian));
	/* The last record is cut short if the runtime was killed. */
	while (file.left) {
		uint32_t type = take32(&file), size = take32(&file);
		const uint8_t *body;

		take64(&file); /* time */
		body = size < PREFIX_SIZE ? NULL : take_bytes(&file, size - PREFIX_SIZE);
		if (!body)
			break;
		if (type == CODE_LOAD || type == CODE_MOVE)
			add_record(image, type, cursor_over(body, size - PREFIX_SIZE, big_endian));
	}
	if (image->segments.count)
		qsort(image->segments.items, image->segments.count, sizeof(struct segment),
		      by_address);
	drop_overlaps(image);
}
