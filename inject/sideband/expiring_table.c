#include "inject/sideband/expiring_table.h"

#include <string.h>

#include "base/search.h"

void *expiring_table_get(const struct expiring_table *table, uint64_t key, uint64_t horizon)
{
	const struct expired_values *expired = table->expired.items;
	size_t i;

	PARTITION(i, table->expired.count, expired[i].reader.horizon < horizon);
	for (; i < table->expired.count; i++) {
		void *value = table_get(&expired[i].table, key);

		if (value)
			return value;
	}
	return table_get(&table->current, key);
}

void expiring_table_expire(struct expiring_table *table, const struct table *keys,
			   struct viewpoint reader)
{
	struct expired_values expired = { .reader = reader };
	struct table kept = { 0 };

	if (!keys->count)
		return;
	table_for_each(slot, &table->current)
		table_put(table_get(keys, slot->key) ? &expired.table : &kept, slot->key,
			  slot->value);
	table_free(&table->current, NULL);
	table->current = kept;
	*vec_add(&table->expired) = expired;
}

void expiring_table_release(struct expiring_table *table, struct viewpoint oldest,
			    void (*release)(void *value))
{
	struct expired_values *expired = table->expired.items;
	size_t count = 0;

	while (count < table->expired.count && expired[count].reader.time < oldest.time &&
	       expired[count].reader.horizon < oldest.horizon)
		table_free(&expired[count++].table, release);
	table->expired.count -= count;
	if (count)
		memmove(expired, expired + count, table->expired.count * sizeof(*expired));
}

void expiring_table_free(struct expiring_table *table, void (*release)(void *value))
{
	for (size_t i = 0; i < table->expired.count; i++)
		table_free(&table->expired.items[i].table, release);
	vec_free(&table->expired);
	table_free(&table->current, release);
}
