/* A hash table from 64-bit keys to pointers. All zeros is an empty one. */
#ifndef BASE_TABLE_H
#define BASE_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct table_slot {
	uint64_t key;
	void *value; /* NULL in a free slot */
};

struct table {
	struct table_slot *slots;
	size_t count, capacity;
};

void *table_get(const struct table *table, uint64_t key);

/* `value` is not NULL. Replaces the key's earlier value. */
void table_put(struct table *table, uint64_t key, void *value);

/* The key's value; for a new key, `size` bytes of zeros that the table's user frees. */
void *table_get_or_add(struct table *table, uint64_t key, size_t size)
	__attribute__((returns_nonnull));

/* Returns the key's value, or NULL. */
void *table_remove(struct table *table, uint64_t key);

/*
 * For values that a hash does not tell apart. Of those added under `hash`, the first that matches,
 * or NULL. Nothing may be removed from such a table.
 */
void *table_find(const struct table *table, uint64_t hash,
		 bool (*matches)(const void *value, const void *wanted), const void *wanted);

/* Keeps the earlier values of that hash. `value` is not NULL. */
void table_add(struct table *table, uint64_t hash, void *value);

/* The first slot from `index` on that has a value, or NULL. */
const struct table_slot *table_next(const struct table *table, size_t index);

/* In no particular order. The table must not change meanwhile. */
#define table_for_each(slot, table)                                                     \
	for (const struct table_slot *slot = table_next(table, 0); (slot); /* NOLINT */ \
	     (slot) = table_next(table, (size_t)((slot) - (table)->slots) + 1))

/* A key from bytes; `seed` is 0 or an earlier result. Different bytes may give the same key. */
uint64_t table_hash(uint64_t seed, const void *bytes, size_t size);

/* Calls `release`, unless it is NULL, on each value. */
void table_free(struct table *table, void (*release)(void *value));

#endif
