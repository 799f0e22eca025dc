/* A slot's words, less the key by XOR, are just the counts if the slot has such a path. */
#include "decode/etm/native/heats.h"

#include "decode/etm/native/avx2.h"

static inline void add_round(const struct course *course, size_t round, struct heat *heat)
{
	const struct path_slot *slot = slot_at_home(course->paths->slots, course->homes[round]);
	/* The tail comes first, since a round without packets matches an empty head. */
	uint64_t atoms = atomic_load_explicit(&slot->tail, memory_order_acquire) ^
			 (uint64_t)course->places[round] << 8;
	uint64_t instructions =
		atomic_load_explicit(&slot->head, memory_order_relaxed) ^ course->packets[round];

	if (__builtin_expect(instructions > UINT16_MAX || atoms > UINT8_MAX, 0)) {
		heat->missed |= UINT32_C(1) << round % HEAT_ROUNDS;
		return;
	}
	heat->instructions += (uint32_t)instructions;
	heat->atoms += (uint32_t)atoms;
}

void heats_add_up_portably(struct course *course)
{
	for (size_t first = 0; first < course->count; first += HEAT_ROUNDS) {
		size_t end = course_heat_end(course, first);
		struct heat heat = { 0 };

		for (size_t round = first; round < end; round++)
			add_round(course, round, &heat);
		course->heats[first / HEAT_ROUNDS] = heat;
	}
}

#ifdef AVX2

typedef uint64_t words4 __attribute__((vector_size(32)));

/*
 * Another thread may be writing either. An aligned 16-byte load is atomic on every CPU with AVX,
 * but C has no way to say so to ThreadSanitizer.
 */
static inline AVX2 __attribute__((no_sanitize("thread"))) __m256i
load_slots(const struct path_slot *slots, uint32_t low, uint32_t high)
{
	return _mm256_set_m128i(_mm_load_si128((const void *)slot_at_home(slots, high)),
				_mm_load_si128((const void *)slot_at_home(slots, low)));
}

/* Atoms go to the high halves of `sums`. Returns a bit for each round that it misses. */
static inline AVX2 uint32_t add_four_rounds(const struct course *course,
					    const struct path_slot *slots, size_t first,
					    words4 *sums)
{
	const uint32_t *homes = course->homes + first;
	__m256i even = load_slots(slots, homes[0], homes[2]);
	__m256i odd = load_slots(slots, homes[1], homes[3]);
	words4 packets = (words4)_mm256_loadu_si256((const void *)(course->packets + first));
	words4 places = (words4)_mm256_cvtepu32_epi64(
		_mm_loadu_si128((const void *)(course->places + first)));
	words4 instructions = (words4)_mm256_unpacklo_epi64(even, odd) ^ packets;
	words4 atoms = (words4)_mm256_unpackhi_epi64(even, odd) ^ places << 8;
	words4 match = (words4)((instructions >> 16 | atoms >> 8) == 0);

	*sums += (instructions | atoms << 32) & match;
	return (uint32_t)_mm256_movemask_pd((__m256d)match) ^ 15;
}

static inline AVX2 struct heat add_up_heat(const struct course *course, size_t first)
{
	const struct path_slot *slots = course->paths->slots;
	size_t count = course_heat_end(course, first) - first;
	struct heat heat = { 0 };
	words4 sums = { 0 };
	uint64_t sum;

#pragma GCC unroll 8
	for (size_t done = 0; done < HEAT_ROUNDS; done += 4) {
		if (done + 4 > count)
			break;
		heat.missed |= add_four_rounds(course, slots, first + done, &sums) << done;
	}
	sum = sums[0] + sums[1] + sums[2] + sums[3];
	heat.instructions = (uint32_t)sum;
	heat.atoms = (uint32_t)(sum >> 32);
	for (size_t done = count / 4 * 4; done < count; done++)
		add_round(course, first + done, &heat);
	return heat;
}

static AVX2 void add_up_with_avx2(struct course *course)
{
	for (size_t first = 0; first < course->count; first += HEAT_ROUNDS)
		course->heats[first / HEAT_ROUNDS] = add_up_heat(course, first);
}

#endif

void heats_add_up(struct course *course)
{
#ifdef AVX2
	if (has_avx2()) {
		add_up_with_avx2(course);
		return;
	}
#endif
	heats_add_up_portably(course);
}
