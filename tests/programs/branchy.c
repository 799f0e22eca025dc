/*
 * A large, flat, unpredictable program, like a compiler: 1024 functions with data-dependent
 * branches, switches, short loops, and direct and indirect calls. Its path never repeats. The
 * argument is the number of functions to call.
 */
#include <stdint.h>
#include <stdlib.h>

#include "tests/programs/separate.h"

/* Stores to these keep the compiler from replacing branches with selects. */
static volatile uint32_t cells[16];

/* Apply a macro to the numbers 1xxxxx, with digits from 0 to 3. */
#define TIMES_4(each, n) each(n##0) each(n##1) each(n##2) each(n##3)
#define TIMES_16(each, n) \
	TIMES_4(each, n##0) TIMES_4(each, n##1) TIMES_4(each, n##2) TIMES_4(each, n##3)
#define TIMES_64(each, n) \
	TIMES_16(each, n##0) TIMES_16(each, n##1) TIMES_16(each, n##2) TIMES_16(each, n##3)
#define TIMES_256(each, n) \
	TIMES_64(each, n##0) TIMES_64(each, n##1) TIMES_64(each, n##2) TIMES_64(each, n##3)
#define TIMES_1024(each) \
	TIMES_256(each, 10) TIMES_256(each, 11) TIMES_256(each, 12) TIMES_256(each, 13)

#define DEFINE_LEAF(n)                                \
	SEPARATE static uint32_t leaf_##n(uint32_t x) \
	{                                             \
		if (x & 1U << (n) % 7)                \
			cells[(n) % 16] = x;          \
		return x * (n) + 1;                   \
	}
#define LIST_LEAF(n) leaf_##n,

TIMES_64(DEFINE_LEAF, 1)

static uint32_t (*const leaves[])(uint32_t) = { TIMES_64(LIST_LEAF, 1) };

/* `bits` are random, and decide the path. */
#define DEFINE_WORKER(n)                                               \
	SEPARATE static uint32_t worker_##n(uint64_t bits, uint32_t x) \
	{                                                              \
		if (bits & 1 << (n) % 3)                               \
			cells[(n) % 16] = x += (n);                    \
		switch (bits >> 3 & 7) {                               \
		case 0:                                                \
			x = leaf_1000(x ^ (n));                        \
			break;                                         \
		case 1:                                                \
			cells[1] = x >> (n) % 13;                      \
			break;                                         \
		case 2:                                                \
			x += cells[2] * (n);                           \
			break;                                         \
		case 3:                                                \
			x = leaf_1123(x) + cells[3];                   \
			break;                                         \
		case 4:                                                \
			cells[4] ^= x;                                 \
			break;                                         \
		case 5:                                                \
			x -= cells[(n) % 11];                          \
			break;                                         \
		}                                                      \
		for (unsigned left = bits >> 6 & 3; left; left--)      \
			x = x * 33 + cells[left];                      \
		if (bits >> 8 & 7)                                     \
			x = leaves[(bits >> 11 & 3) + (n) % 61](x);    \
		if (!(bits >> 13 & 15))                                \
			cells[5] += x / ((n) % 89 + 3);                \
		if (bits & 1 << (17 + (n) % 5))                        \
			x ^= leaf_1321(x);                             \
		return x + (n);                                        \
	}
#define LIST_WORKER(n) worker_##n,

TIMES_1024(DEFINE_WORKER)

static uint32_t (*const workers[])(uint64_t, uint32_t) = { TIMES_1024(LIST_WORKER) };

int main(int argc, char **argv)
{
	long calls = argc > 1 ? strtol(argv[1], NULL, 10) : 2000;
	uint64_t state = 1;
	uint32_t x = 0;

	for (long i = 0; i < calls; i++) {
		state = state * 6364136223846793005U + 1442695040888963407U;
		x = workers[state >> 54](state >> 28, x);
	}
	cells[0] = x;
	return 0;
}
