/* Plain loops. Most of the work is in count_primes(). The argument is the number of rounds. */
#include <stdlib.h>

#include "tests/programs/separate.h"

enum {
	LIMIT = 600
};

static unsigned table[LIMIT];
static volatile unsigned result;

SEPARATE static void fill_table(unsigned seed)
{
	for (unsigned i = 0; i < LIMIT; i++)
		table[i] = (i * 7 + seed) % LIMIT + 2;
}

SEPARATE static unsigned count_primes(void)
{
	unsigned primes = 0;

	for (unsigned i = 0; i < LIMIT; i++) {
		unsigned divisor = 2;

		while (divisor * divisor <= table[i] && table[i] % divisor)
			divisor++;
		if (divisor * divisor > table[i])
			primes++;
	}
	return primes;
}

SEPARATE static unsigned checksum(void)
{
	unsigned sum = 0;

	for (unsigned i = 0; i < LIMIT; i += 2)
		sum = sum * 31 + table[i];
	return sum;
}

int main(int argc, char **argv)
{
	long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 3;

	for (long round = 0; round < rounds; round++) {
		fill_table(round);
		result = count_primes() + checksum();
#ifdef __aarch64__
		/* Not a branch, yet the trace has an atom for it. */
		__asm__ volatile("isb");
#endif
	}
	return 0;
}
