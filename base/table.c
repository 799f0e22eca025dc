#include "base/table.h"

#include "base/alloc.h"
#include "base/bytes.h"

static struct table_slot *slot_for(const struct table *table, uint64_t key)
{
	size_t mask = table->capacity - 1;
	size_t index = (size_t)(((key ^ key >> 32) * UINT64_C(0x9e3779b97f4a7c15)) >> 32) & mask;

	while (table->slots[index].value && table->slots[index].key != key)
		index = (index + 1) & mask;
	return &table->slots[index];
}

static void grow(struct table *table)
{
	struct table old = *table;

	table->capacity = old.capacity ? 2 * old.capacity : 2;
	table->slots = xzalloc(table->capacity * sizeof(*table->slots));
	for (size_t i = 0; i < old.capacity; i++) {
		if (old.slots[i].value)
			*slot_for(table, old.slots[i].key) = old.slots[i];
	}
	free(old.slots);
}

void *table_get(const struct table *table, uint64_t key)
{
	return table->count ? slot_for(table, key)->value : NULL;
}

void table_put(struct table *table, uint64_t key, void *value)
{
	struct table_slot *slot;

	if (2 * table->count >= table->capacity)
		grow(table);
	slot = slot_for(table, key);
	table->count += !slot->value;
	*slot = (struct table_slot){ key, value };
}

void *table_get_or_add(struct table *table, uint64_t key, size_t size)
{
	void *value = table_get(table, key);

	if (!value) {
		value = xzalloc(size);
		table_put(table, key, value);
	}
	return value;
}

void *table_remove(struct table *table, uint64_t key)
{
	void *value = table_get(table, key);
	size_t mask = table->capacity - 1, index;

	if (!value)
		return NULL;
	index = (size_t)(slot_for(table, key) - table->slots);
	table->slots[index].value = NULL;
	table->count--;
	/* A search stops at a free slot, so the keys after this one are placed anew. */
	while (table->slots[index = (index + 1) & mask].value) {
		struct table_slot moved = table->slots[index];

		table->slots[index].value = NULL;
		*slot_for(table, moved.key) = moved;
	}
	return value;
}

void *table_find(const struct table *table, uint64_t hash,
		 bool (*matches)(const void *value, const void *wanted), const void *wanted)
{
	void *value;

	while ((value = table_get(table, hash)) && !matches(value, wanted))
		hash++;
	return value;
}

/* Values of one hash take the keys that follow it, so they keep their order as the table grows. */
void table_add(struct table *table, uint64_t hash, void *value)
{
	while (table_get(table, hash))
		hash++;
	table_put(table, hash, value);
}

const struct table_slot *table_next(const struct table *table, size_t index)
{
	while (index < table->capacity && !table->slots[index].value)
		index++;
	return index < table->capacity ? &table->slots[index] : NULL;
}

uint64_t table_hash(uint64_t seed, const void *bytes, size_t size)
{
	const uint8_t *at = bytes;

	for (; size >= 8; size -= 8, at += 8) {
		seed = (seed ^ load_word(at)) * UINT64_C(0x9e3779b97f4a7c15) + 1;
		seed ^= seed >> 32;
	}
	while (size--)
		seed = (seed ^ *at++) * UINT64_C(0x100000001b3) + 1;
	return seed;
}

void table_free(struct table *table, void (*release)(void *value))
{
	for (size_t i = 0; release && i < table->capacity; i++) {
		if (table->slots[i].value)
			release(table->slots[i].value);
	}
	free(table->slots);
	*table = (struct table){ 0 };
}
