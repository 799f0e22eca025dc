/* A record on its way through the pipeline, with what was worked out about it. */
#ifndef INJECT_INPUT_ENTRY_H
#define INJECT_INPUT_ENTRY_H

#include "format/record.h"
#include "inject/moment.h"

struct entry {
	struct record record;
	struct origin origin; /* for an ATTR record, `event` is the new event */
	struct viewpoint view;
	uint64_t round;		   /* how many FINISHED_ROUND records came before it */
	struct aux_buffer *buffer; /* of an AUXTRACE record */
};

/* In a list. */
static inline size_t entry_size(const struct entry *entry)
{
	return sizeof(*entry) + entry->record.size;
}

/* Appends the entry and a copy of its record. */
static inline void entry_put(struct buffer *list, const struct entry *entry)
{
	size_t size = entry_size(entry);

	memcpy(mempcpy(buffer_room(list, size), entry, sizeof(*entry)), entry->record.bytes,
	       entry->record.size);
	list->size += size;
}

/* Reads the entry at `offset`, whose record stays in the list, and returns the next offset. */
static inline size_t entry_get(const struct buffer *list, size_t offset, struct entry *entry)
{
	memcpy(entry, list->bytes + offset, sizeof(*entry));
	entry->record.bytes = list->bytes + offset + sizeof(*entry);
	return offset + entry_size(entry);
}

#endif
