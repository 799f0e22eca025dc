/* Each way to parse a course must agree with the general parser. The iteration is the seed. */
#include <stdlib.h>

#include "decode/etm/native/heats.h"
#include "tests/rig/test.h"

enum {
	SEEDS = 8,
	COURSES = 1500,
	CODE_SIZE = 1 << 20,
	ORIGIN = 77,
	TRACE_SIZE = LAP_UNDERRUN + COURSE_BYTES + LAP_OVERRUN
};

static const uint64_t bases[] = { 0x400000, 0xffff8000959a0000, 0x9d9a9595fff00000, 0xfffc0000 };

static uint64_t random_state;

static uint32_t below(uint32_t limit)
{
	random_state = random_state * 6364136223846793005U + 1442695040888963407U;
	return (uint32_t)(random_state >> 33) % limit;
}

/* Often one that would be a header, were it not in a payload. */
static uint8_t payload_byte(void)
{
	static const uint8_t headers[] = { 0x95, 0x9a, 0x9d, 0x90, 0xc0, 0x00 };

	return below(2) ? headers[below(COUNT_OF(headers))] : (uint8_t)below(256);
}

static void put_long_address(struct blob *trace, uint64_t address, unsigned size)
{
	blob_u8(trace, size == 4 ? 0x9a : 0x9d);
	blob_u8(trace, payload_byte());
	blob_u8(trace, payload_byte());
	for (unsigned byte = 2; byte < size; byte++)
		blob_u8(trace, (uint8_t)(address >> 8 * byte));
}

static void put_address(struct blob *trace, uint64_t base)
{
	unsigned form = below(8);

	if (form < 3) {
		blob_u8(trace, (uint8_t)(0x90 + form));
	} else if (form < 6) {
		blob_u8(trace, 0x95);
		blob_u8(trace, payload_byte());
		if (trace->data[trace->size - 1] & 0x80)
			blob_u8(trace, payload_byte());
	} else {
		put_long_address(trace, base + below(CODE_SIZE), form == 6 ? 4 : 8);
	}
}

static struct blob random_trace(uint64_t base)
{
	struct blob trace = { 0 };

	for (unsigned i = 0; i < LAP_UNDERRUN; i++)
		blob_u8(&trace, payload_byte());
	while (trace.size < TRACE_SIZE) {
		for (unsigned left = below(10) ? 1 + below(4) : below(below(20) ? 30 : 130); left;
		     left--)
			blob_u8(&trace, (uint8_t)(FIRST_ATOM_HEADER + below(64)));
		if (below(300))
			put_address(&trace, base);
		else if (below(2))
			put_long_address(&trace, base ^ UINT64_C(1) << below(64), 8);
		else
			blob_u8(&trace, (uint8_t)below(FIRST_ATOM_HEADER));
	}
	return trace;
}

static struct lap random_lap(struct span *span, const uint8_t *trace, uint64_t base)
{
	struct lap lap = { .at = trace + LAP_UNDERRUN, .span = span, .base = base };

	lap.limit = lap.at + 1 + below(below(2) ? COURSE_BYTES : 100);
	for (size_t i = 0; i < COUNT_OF(lap.addresses); i++)
		lap.addresses[i] = (base + 4 * below(CODE_SIZE / 4)) ^ (uint64_t)!below(20) << 40;
	return lap;
}

static bool is_plain_address(uint8_t header)
{
	return (header >= 0x90 && header <= 0x92) || header == 0x95 || header == 0x9a ||
	       header == 0x9d;
}

static void parse_slowly(struct course *course, const struct lap *lap)
{
	static const struct etm_config config = { .protocol = PROTOCOL_ETMV4 };
	struct packet_history history = { .addresses = { lap->addresses[2], lap->addresses[1],
							 lap->addresses[0] } };
	const uint8_t *start = lap->at;
	struct packet packet;

	course->count = course->starts[0] = 0;
	for (const uint8_t *at = start; at < lap->limit; start = at) {
		size_t atoms, round = course->count;
		struct path_key key = { 0, course->places[round] };

		while (at < lap->limit && *at >= FIRST_ATOM_HEADER)
			at++;
		if (at == lap->limit || !is_plain_address(*at))
			return;
		atoms = (size_t)(at - start);
		at += packet_parse(&config, &history, at, PACKET_MAX_SIZE, &packet);
		if (packet.value - lap->base >= CODE_SIZE)
			return;
		for (size_t i = 0; atoms <= PATH_MAX_PACKETS && i < atoms; i++)
			key.packets = key.packets >> 8 | (uint64_t)start[i] << 56;
		course->packets[round] = key.packets;
		course->homes[round] =
			path_home(key, course->paths->bits) * sizeof(struct path_slot);
		course->places[++course->count] = ORIGIN + (uint32_t)(packet.value - lap->base) / 4;
		course->starts[course->count] = (uint32_t)(at - lap->at);
	}
}

static void require_same_rounds(const struct course *actual, const struct course *expected)
{
	size_t count = actual->count;
	bool stops_at_long_run = count < expected->count &&
				 expected->starts[count + 1] - expected->starts[count] > LONG_RUN;

	if (count != expected->count && !stops_at_long_run)
		ck_abort_msg("%zu rounds instead of %zu", actual->count, expected->count);
	for (size_t i = 0; i < count; i++) {
		if (actual->packets[i] != expected->packets[i] ||
		    actual->homes[i] != expected->homes[i] ||
		    actual->places[i + 1] != expected->places[i + 1] ||
		    actual->starts[i + 1] != expected->starts[i + 1])
			ck_abort_msg("round %zu differs", i);
	}
}

/* Makes some rounds known, a few of them as paths that end at a direct branch. */
static void learn_some(const struct course *course)
{
	for (size_t i = 0; i < course->count; i++) {
		const struct path_key key = { course->packets[i], course->places[i] };

		if (key.packets && below(4))
			paths_add(course->paths, key,
				  (struct path){ 1 + below(UINT16_MAX), 1 + below(144),
						 below(8) ? PATH_ENDS_INDIRECTLY : key.place });
	}
}

/* Returns how many rounds the heats have added. */
static size_t require_right_heats(const struct course *course)
{
	size_t added = 0;

	for (size_t first = 0; first < course->count; first += HEAT_ROUNDS) {
		struct heat left = course->heats[first / HEAT_ROUNDS];
		struct path path;

		for (size_t i = first; i < course_heat_end(course, first); i++, left.missed >>= 1) {
			if (left.missed & 1)
				continue;
			if (!paths_find(course->paths,
					(struct path_key){ course->packets[i], course->places[i] },
					&path) ||
			    path.end != PATH_ENDS_INDIRECTLY)
				ck_abort_msg("round %zu was added", i);
			left.instructions -= path.instructions;
			left.atoms -= path.atoms;
			added++;
		}
		if (left.instructions || left.atoms || left.missed)
			ck_abort_msg("the heat at round %zu is wrong", first);
	}
	return added;
}

struct totals {
	size_t rounds, added, added_portably;
};

static void check_course(struct paths *paths, struct totals *totals)
{
	static struct course expected, actual;
	uint64_t base = bases[below(COUNT_OF(bases))];
	struct span span = { .size = CODE_SIZE };
	struct blob trace = random_trace(base);
	const struct lap lap = random_lap(&span, trace.data, base);

	expected.paths = paths;
	expected.origin = ORIGIN;
	expected.places[0] = ORIGIN + below(CODE_SIZE / 4);
	actual = expected;
	parse_slowly(&expected, &lap);
	course_parse(&actual, &lap);
	require_same_rounds(&actual, &expected);
	memset(actual.packets, 0xff, sizeof(actual.packets));
	course_parse_portably(&actual, &lap);
	require_same_rounds(&actual, &expected);

	learn_some(&actual);
	heats_add_up(&actual);
	totals->added += require_right_heats(&actual);
	memset(actual.heats, 0, sizeof(actual.heats));
	heats_add_up_portably(&actual);
	totals->added_portably += require_right_heats(&actual);
	totals->rounds += actual.count;
	blob_free(&trace);
}

TEST_LOOP(course, is_parsed_and_added_up_alike_with_and_without_vectors, SEEDS)
{
	struct paths *paths = paths_new(12);
	struct totals totals = { 0 };

	random_state = (uint64_t)iteration;
	for (unsigned i = 0; i < COURSES; i++) {
		paths_enter(paths);
		check_course(paths, &totals);
		paths_leave(paths);
	}
	ck_assert_uint_gt(totals.rounds, 20 * COURSES);
	ck_assert_uint_gt(totals.added, totals.rounds / 4);
	ck_assert_uint_eq(totals.added, totals.added_portably);
	paths_free(paths);
}
