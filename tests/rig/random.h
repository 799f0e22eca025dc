/*
 * The tests' random numbers, the same on every machine. The state is the caller's, and starts as
 * any seed. The benchmark's SPE recordings are made of these numbers, so they must not change.
 */
#ifndef TESTS_RIG_RANDOM_H
#define TESTS_RIG_RANDOM_H

#include <stdint.h>

/* Knuth's linear congruential generator for MMIX. Only its upper half is well mixed. */
static inline uint32_t random_u32(uint64_t *state)
{
	*state = *state * 6364136223846793005U + 1442695040888963407U;
	return (uint32_t)(*state >> 32);
}

static inline uint64_t random_u64(uint64_t *state)
{
	uint64_t upper = random_u32(state);

	return upper << 32 | random_u32(state);
}

static inline uint32_t random_below(uint64_t *state, uint32_t limit)
{
	return (uint32_t)((uint64_t)random_u32(state) * limit >> 32);
}

#endif
