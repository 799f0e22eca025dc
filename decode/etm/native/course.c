#include "decode/etm/native/course.h"

#include "decode/etm/native/address.h"

/* Moves `*at` past a round's atom packets, unless they are a long run, and returns their key. */
static inline uint64_t take_packets(const uint8_t **at)
{
	const uint8_t *start = *at;
	uint64_t word = load_word(start);
	size_t count = count_atom_packets(word);

	*at += count;
	if (__builtin_expect(count && count <= PATH_MAX_PACKETS, 1))
		return path_packets(word, count);
	while (*at - start < LONG_RUN && **at >= FIRST_ATOM_HEADER)
		(*at)++;
	return 0;
}

void course_parse_portably(struct course *course, const struct lap *lap)
{
	const uint8_t *const first = lap->at, *const limit = lap->limit, *at = first;
	const uint64_t base = lap->base;
	const uint32_t code_size = lap->span->size, origin = course->origin;
	const struct path_slot *slots = course->paths->slots;
	const unsigned slot_bits = course->paths->bits;
	uint64_t addresses[COURSE_ROOM];
	uint32_t place = course->places[0];
	size_t count = 0;

	memcpy(addresses, lap->addresses, sizeof(lap->addresses));
	course->starts[0] = 0;
	while (at < limit) {
		const struct path_key key = { take_packets(&at), place };
		size_t size = address_size(load_word(at));
		uint64_t address = address_parse(at, size, &addresses[count + 2]);

		if (at >= limit || !size || !is_instruction_offset(address - base, code_size))
			break;
		at += size;
		place = origin + (uint32_t)(address - base) / 4;
		addresses[count + 3] = address;
		course->packets[count] = key.packets;
		course->homes[count] = path_home(key, slot_bits) * sizeof(*slots);
		__builtin_prefetch(slot_at_home(slots, course->homes[count++]));
		course->places[count] = place;
		course->starts[count] = (uint32_t)(at - first);
	}
	course->count = count;
}

void course_parse(struct course *course, const struct lap *lap)
{
	if (!course_parse_with_avx2(course, lap))
		course_parse_portably(course, lap);
}
