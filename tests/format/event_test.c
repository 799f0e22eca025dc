#include "format/event.h"
#include "tests/rig/test.h"

static const struct {
	size_t last_used_byte, size;
} layouts[] = {
	{ 8, 64 },    { 63, 64 },   { 64, 72 },	  { 72, 80 },	{ 80, 96 },
	{ 96, 104 },  { 104, 112 }, { 112, 120 }, { 127, 128 }, { 128, 136 },
	{ 136, 144 }, { 144, 176 }, { 176, 184 },
};

TEST_LOOP(attr, shrinks_to_the_oldest_layout_that_holds_it, COUNT_OF(layouts))
{
	size_t size = layouts[iteration].size;
	uint8_t attr[256] = { [4] = 255 };
	struct buffer written = { 0 };

	attr[layouts[iteration].last_used_byte] = 1;

	struct event *event = event_new(attr, sizeof(attr), false);

	ck_assert_uint_eq(event_attr_size(event), size);
	event_put_attr(event, size, &written);
	attr[4] = size;
	ck_assert_uint_eq(written.size, size);
	ck_assert_mem_eq(written.bytes, attr, size);
	buffer_free(&written);
	event_free(event);
}

TEST(attr, grows_when_an_old_one_gets_a_branch_filter)
{
	const uint8_t attr[64] = { 0 };
	struct event *event = event_new(attr, sizeof(attr), false);

	ck_assert_uint_eq(event->branch_filter, 0);
	event->branch_filter = FILTER_ANY;
	ck_assert_uint_eq(event_attr_size(event), 80);
	event_free(event);
}

TEST(attr, has_big_endian_flags_at_the_top_of_each_byte)
{
	/* exclude_kernel is the sixth flag, and sample_id_all the nineteenth. */
	const uint8_t attr[64] = { [3] = 1, [7] = 64, [15] = 9, [40] = 0x04, [42] = 0x20 };
	struct event *event = event_new(attr, sizeof(attr), true);
	struct buffer written = { .big_endian = true };

	ck_assert(event_is_dummy(event));
	ck_assert_uint_eq(event->flags, ATTR_EXCLUDE_KERNEL | ATTR_SAMPLE_ID_ALL);
	event_put_attr(event, sizeof(attr), &written);
	ck_assert_mem_eq(written.bytes, attr, sizeof(attr));
	buffer_free(&written);
	event_free(event);
}

TEST(attr, of_a_dummy_keeps_the_trailer_and_loses_the_trace_settings)
{
	const uint8_t attr[144] = { [0] = 9, [24] = 6, [42] = 4, [56] = 1, [128] = 1, [136] = 1 };
	struct event *event = event_new(attr, sizeof(attr), false);

	event_make_dummy(event);
	ck_assert(event_is_dummy(event));
	ck_assert_uint_eq(event_trailer_fields(event), SAMPLE_TID | SAMPLE_TIME);
	ck_assert_uint_eq(event_attr_size(event), 64);
	event_free(event);
}
