/*
 * Branches of many odds, loops, and direct, indirect and tail calls, several of which return to
 * the start of a block. It has no jump table, as BOLT 19 drops the ranges of a function with one.
 */
#include <stdint.h>
#include <unistd.h>

#include "tests/programs/separate.h"

/* Stores to these keep the compiler from replacing branches with selects. */
static volatile uint32_t cells[8];

SEPARATE static uint32_t own_leaf(uint32_t x)
{
	if (x % 10 == 0)
		cells[0] = x;
	return x * 7 + 1;
}

SEPARATE static uint32_t own_loop(uint32_t x)
{
	for (uint32_t left = x >> 4 & 7; left; left--) {
		if (x >> left & 1)
			cells[1] += left;
	}
	return x + cells[1];
}

SEPARATE static uint32_t own_tail(uint32_t x)
{
	if (x & 0x30)
		return own_leaf(x + 1);
	cells[2] = x;
	return own_loop(x);
}

static uint32_t (*volatile const choices[])(uint32_t) = { own_leaf, own_loop, own_tail, own_leaf };

SEPARATE static void own_step(uint32_t bits)
{
	if (bits & 3)
		own_leaf(bits >> 2);
	cells[3] = bits;
	if (bits >> 2 & 15)
		choices[bits >> 6 & 3](bits >> 8);
	cells[4] = bits;
	if (!(bits >> 8 & 31))
		getpid();
	cells[5] = bits;
}

SEPARATE static void own_rounds(long count)
{
	uint64_t state = 1;

	while (count--) {
		state = state * 6364136223846793005U + 1442695040888963407U;
		own_step(state >> 32);
	}
}

int main(void)
{
	own_rounds(10000);
	return 0;
}
