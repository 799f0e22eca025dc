#include <stdlib.h>

#include "base/table.h"
#include "tests/rig/test.h"

TEST(table, takes_any_key_and_replaces_its_value)
{
	struct table table = { 0 };
	int first, second;

	ck_assert_ptr_null(table_get(&table, 0));
	table_put(&table, 0, &first);
	table_put(&table, UINT64_MAX, &first);
	table_put(&table, 0, &second);
	ck_assert_ptr_eq(table_get(&table, 0), &second);
	ck_assert_ptr_eq(table_get(&table, UINT64_MAX), &first);
	ck_assert_ptr_null(table_get(&table, 1));
	ck_assert_uint_eq(table.count, 2);
	table_free(&table, NULL);
}

static uint64_t released_sum;

static void release(void *value)
{
	released_sum += *(uint64_t *)value;
	free(value);
}

TEST_LOOP(table, keeps_every_value_as_it_grows, 3)
{
	const unsigned shift = 20 * iteration; /* keys that differ only in high bits too */
	const uint64_t count = 10000;
	struct table table = { 0 };

	for (int pass = 0; pass < 2; pass++)
		for (uint64_t i = 0; i < count; i++)
			*(uint64_t *)table_get_or_add(&table, i << shift, sizeof(uint64_t)) += i;
	for (uint64_t i = 0; i < count; i++)
		if (*(uint64_t *)table_get(&table, i << shift) != 2 * i)
			ck_abort_msg("key %ju has the wrong value", (uintmax_t)i);
	ck_assert_uint_eq(table.count, count);
	table_free(&table, release);
	ck_assert_uint_eq(released_sum, count * (count - 1));
}

TEST_LOOP(table, still_finds_the_others_after_a_removal, 3)
{
	const unsigned shift = 20 * iteration;
	static char values[5000];
	struct table table = { 0 };

	ck_assert_ptr_null(table_remove(&table, 0));
	for (uint64_t i = 0; i < sizeof(values); i++)
		table_put(&table, i << shift, &values[i]);
	for (uint64_t i = 0; i < sizeof(values); i += 2)
		if (table_remove(&table, i << shift) != &values[i])
			ck_abort_msg("key %ju was not removed", (uintmax_t)i);
	for (uint64_t i = 0; i < sizeof(values); i++)
		if (table_get(&table, i << shift) != (i % 2 ? &values[i] : NULL))
			ck_abort_msg("key %ju has the wrong value", (uintmax_t)i);
	ck_assert_uint_eq(table.count, sizeof(values) / 2);
	table_free(&table, NULL);
}

static bool is_at_least(const void *value, const void *wanted)
{
	return *(const unsigned *)value >= *(const unsigned *)wanted;
}

TEST(table, finds_the_first_match_among_values_of_one_hash)
{
	unsigned values[100], too_high = COUNT_OF(values);
	struct table table = { 0 };

	ck_assert_ptr_null(table_find(&table, UINT64_MAX, is_at_least, &too_high));
	for (unsigned i = 0; i < COUNT_OF(values); i++) {
		values[i] = i;
		table_add(&table, UINT64_MAX, &values[i]);
	}
	for (unsigned i = 0; i < COUNT_OF(values); i++)
		ck_assert_ptr_eq(table_find(&table, UINT64_MAX, is_at_least, &i), &values[i]);
	ck_assert_ptr_null(table_find(&table, UINT64_MAX, is_at_least, &too_high));
	table_free(&table, NULL);
}
