#include "decode/etm/native/paths.h"
#include "tests/rig/test.h"

static struct paths *entered(unsigned bits)
{
	struct paths *paths = paths_new(bits);

	paths_enter(paths);
	return paths;
}

static void enter_again(struct paths *paths)
{
	paths_leave(paths);
	paths_enter(paths);
}

static void finish(struct paths *paths)
{
	paths_leave(paths);
	paths_free(paths);
}

static struct path_key key_at(uint32_t place)
{
	return (struct path_key){ path_packets(0xf6f7, 2), place };
}

enum {
	START = 1 << 30
};

static const struct {
	struct path path;
	bool fits;
} extremes[] = {
	{ { UINT16_MAX, 144, PATH_ENDS_INDIRECTLY }, true },
	{ { UINT16_MAX + 1, 1, PATH_ENDS_INDIRECTLY }, false },
	{ { 1, 1, START }, true },
	{ { 1, 1, START + PATH_DISTANCE_BIAS - 1 }, true },
	{ { 1, 1, START + PATH_DISTANCE_BIAS }, false },
	{ { 1, 1, START - PATH_DISTANCE_BIAS + 1 }, true },
	{ { 1, 1, START - PATH_DISTANCE_BIAS }, false },
	{ { 1, 1, START - PATH_DISTANCE_BIAS - 1 }, false },
};

TEST_LOOP(paths, come_back_whole_or_not_at_all, COUNT_OF(extremes))
{
	const struct path *path = &extremes[iteration].path;
	struct paths *paths = entered(4);
	struct path found;

	paths_add(paths, key_at(START), *path);
	ck_assert(!paths_find(paths, key_at(START + 1), &found));
	ck_assert(!paths_find(paths, (struct path_key){ path_packets(0xf7, 1), START }, &found));
	ck_assert_int_eq(paths_find(paths, key_at(START), &found), extremes[iteration].fits);
	if (extremes[iteration].fits)
		ck_assert_mem_eq(&found, path, sizeof(found));
	finish(paths);
}

/* Returns how many of them it kept. */
static unsigned add_many(struct paths *paths, unsigned count)
{
	unsigned kept = 0;
	struct path found;

	for (uint32_t place = 1; place <= count; place++)
		paths_add(paths, key_at(place), (struct path){ place, 2, place });
	for (uint32_t place = 1; place <= count; place++)
		kept += paths_find(paths, key_at(place), &found) && found.instructions == place;
	return kept;
}

TEST(paths, a_full_table_starts_afresh_and_grows_once)
{
	struct paths *paths = entered(4);

	ck_assert_uint_eq(add_many(paths, 100), 16);
	enter_again(paths);
	ck_assert_uint_eq(add_many(paths, 100), 64);
	enter_again(paths);
	ck_assert_uint_eq(add_many(paths, 100), 64);
	finish(paths);
}

TEST(paths, threads_agree_on_the_places_of_a_span)
{
	static const uint8_t code[8];
	struct span mine = { .code = code, .size = 8 }, yours = mine, shorter = mine, other = mine;
	struct paths *paths = entered(4);

	shorter.size = 4;
	other.flavour = FLAVOUR_WAITS;
	ck_assert_uint_eq(paths_origin(paths, &mine), 1);
	ck_assert_uint_eq(paths_origin(paths, &shorter), 3);
	ck_assert_uint_eq(paths_origin(paths, &other), 4);
	ck_assert_uint_eq(paths_origin(paths, &yours), 1);
	finish(paths);
}

TEST_LOOP(paths, a_span_that_finds_no_room_gets_it_on_the_next_entry, 2)
{
	static const uint8_t code[10000];
	struct span span = { .size = iteration ? 1 << 30 : 4 };
	struct paths *paths = entered(4);
	size_t count = 0;

	do {
		span = (struct span){ .code = code + count++, .size = span.size };
	} while (paths_origin(paths, &span) && count < sizeof(code));
	ck_assert_uint_eq(count, iteration ? 16 : 3073);
	enter_again(paths);
	ck_assert_uint_eq(paths_origin(paths, &span), 1);
	finish(paths);
}
