#include "base/bytes.h"
#include "tests/rig/test.h"

static const uint8_t counting[] = { 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14 };

TEST(cursor, reads_both_byte_orders)
{
	struct cursor little = cursor_over(counting, sizeof(counting), false);
	struct cursor big = cursor_over(counting, sizeof(counting), true);

	ck_assert_uint_eq(take16(&little), 0x0201);
	ck_assert_uint_eq(take32(&little), 0x06050403);
	ck_assert_uint_eq(take64(&little), 0x0e0d0c0b0a090807);
	ck_assert_uint_eq(take16(&big), 0x0102);
	ck_assert_uint_eq(take32(&big), 0x03040506);
	ck_assert_uint_eq(take64(&big), 0x0708090a0b0c0d0e);
	ck_assert(!little.left && !little.overrun && !big.left && !big.overrun);
}

TEST(cursor, gives_only_zeros_after_an_overrun)
{
	struct cursor cursor = cursor_over(counting, 7, false);

	ck_assert_uint_eq(take64(&cursor), 0);
	ck_assert(cursor.overrun);
	ck_assert_uint_eq(take16(&cursor), 0);
	ck_assert_ptr_null(take_bytes(&cursor, 0));
}

TEST(cursor, refuses_an_array_whose_size_wraps_around)
{
	struct cursor cursor = cursor_over(counting, sizeof(counting), false);

	ck_assert_ptr_null(take_array(&cursor, (UINT64_C(1) << 61) + 1, 8));
	ck_assert(cursor.overrun);
}

TEST(cursor, takes_only_text_that_ends)
{
	struct cursor cursor = cursor_over((const uint8_t *)"one\0two", 7, false);

	ck_assert_str_eq(take_text(&cursor), "one");
	ck_assert(!cursor.overrun);
	ck_assert_str_eq(take_text(&cursor), "");
	ck_assert(cursor.overrun);
}

TEST(cursor, steps_over_sized_text_that_does_not_end)
{
	struct cursor cursor = cursor_over((const uint8_t *)"\2\0\0\0ab\3\0\0\0cd", 13, false);

	ck_assert_str_eq(take_sized_text(&cursor), "");
	ck_assert_str_eq(take_sized_text(&cursor), "cd");
}

TEST(cursor, reads_what_a_buffer_was_given)
{
	struct buffer buffer = { .big_endian = true };

	put16(&buffer, 0x0102);
	put32(&buffer, 0x03040506);
	put64(&buffer, 0x0708090a0b0c0d0e);
	put_sized_text(&buffer, "name");
	ck_assert_mem_eq(buffer.bytes, counting, sizeof(counting));

	struct cursor cursor = buffer_cursor(&buffer);

	take_bytes(&cursor, sizeof(counting));
	ck_assert_uint_eq(cursor.left, 4 + 64);
	ck_assert_str_eq(take_sized_text(&cursor), "name");
	buffer_free(&buffer);
}
