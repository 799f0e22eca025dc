#include "format/record.h"
#include "tests/rig/test.h"

/* 40 ns a tick, as from a 25 MHz counter. */
#define AT_25_MHZ .shift = 22, .multiplier = 40 << 22
#define SHORT_COUNTER(base) .short_counter = true, .cycles = (base), .mask = 0xffff

static const struct {
	struct time_conv conv;
	uint64_t ticks, time;
} conversions[] = {
	{ { 0 }, 12345, 12345 },
	{ { AT_25_MHZ, .zero = 7 }, 1000, 40007 },
	{ { .shift = 1, .multiplier = 3 }, 5, 7 },
	/* The plain product would overflow. */
	{ { AT_25_MHZ }, 100000000000001, 4000000000000040 },
	/* The counter started before perf's clock did. */
	{ { AT_25_MHZ, .zero = -UINT64_C(30000) }, 1000, 10000 },
	{ { AT_25_MHZ, SHORT_COUNTER(0x3fff0) }, 0xfff8, 40 * 0x3fff8 },
	{ { AT_25_MHZ, SHORT_COUNTER(0x3fff0) }, 0x0008, 40 * 0x40008 },
};

TEST_LOOP(time_conv, turns_ticks_into_perf_time, COUNT_OF(conversions))
{
	ck_assert_uint_eq(
		time_from_ticks(&conversions[iteration].conv, conversions[iteration].ticks),
		conversions[iteration].time);
}

static int parse_words(const uint64_t *words, size_t count, struct time_conv *conv)
{
	struct buffer bytes = { 0 };

	put32(&bytes, RECORD_TIME_CONV);
	put16(&bytes, 0);
	put16(&bytes, RECORD_HEADER_SIZE + 8 * count);
	for (size_t i = 0; i < count; i++)
		put64(&bytes, words[i]);

	struct record record = record_at(rig_keep(bytes.bytes), false);

	record.file = "clock.data";
	return parse_time_conv(&record, conv);
}

TEST(time_conv, comes_in_an_old_and_a_new_size)
{
	const uint64_t words[] = { 1, 4, 100, 0x1f0, 0xff, 0x0101 };
	struct time_conv conv;

	ck_assert_int_eq(parse_words(words, 3, &conv), 0);
	ck_assert_uint_eq(time_from_ticks(&conv, 8), 100 + 2 * 8);
	ck_assert_int_eq(parse_words(words, 6, &conv), 0);
	ck_assert_uint_eq(time_from_ticks(&conv, 8), 100 + 2 * 0x208);
	ck_assert_int_eq(parse_words(words, 2, &conv), -1);
}

TEST(time_conv, refuses_a_shift_beyond_the_word)
{
	struct time_conv conv;

	ck_assert_int_eq(parse_words((const uint64_t[]){ 64, 1, 0 }, 3, &conv), -1);
	assert_contains(error_cause(), "64 bits");
}
