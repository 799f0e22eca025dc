/* Proportions of 64-bit quantities. `part` is at most `whole`, which is not 0. */
#ifndef BASE_MULDIV_H
#define BASE_MULDIV_H

#include <stdint.h>

/* amount * part / whole, rounded down. */
static inline uint64_t muldiv(uint64_t amount, uint64_t part, uint64_t whole)
{
	uint64_t product;

	if (amount == whole || !amount)
		return amount ? part : 0;
	if (!__builtin_mul_overflow(amount, part, &product))
		return product / whole;
	return (uint64_t)((__uint128_t)amount * part / whole);
}

/* The same, rounded up. */
static inline uint64_t muldiv_up(uint64_t amount, uint64_t part, uint64_t whole)
{
	return amount - muldiv(amount, whole - part, whole);
}

#endif
