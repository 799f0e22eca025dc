/* Three threads, each with work of its own. The argument is the number of rounds. */
#include <pthread.h>
#include <stdlib.h>

#include "tests/programs/separate.h"

enum {
	THREADS = 3
};

static long rounds;
static _Thread_local volatile unsigned result;

SEPARATE static unsigned collatz_steps(unsigned n)
{
	unsigned steps = 0;

	for (; n > 1; steps++)
		n = n % 2 ? 3 * n + 1 : n / 2;
	return steps;
}

SEPARATE static unsigned common_divisor(unsigned a, unsigned b)
{
	return result = b ? common_divisor(b, a % b) : a;
}

SEPARATE static unsigned digit_sum(unsigned n)
{
	return result = n ? n % 10 + digit_sum(n / 10) : 0;
}

static void *run_collatz(void *unused)
{
	for (long i = 0; i < rounds; i++)
		result = collatz_steps(i);
	return unused;
}

static void *run_divisors(void *unused)
{
	for (long i = 0; i < rounds; i++)
		result = common_divisor(832040 + i, 514229);
	return unused;
}

static void *run_digits(void *unused)
{
	for (long i = 0; i < rounds; i++)
		result = digit_sum(i * 2654435761U);
	return unused;
}

int main(int argc, char **argv)
{
	static void *(*const jobs[THREADS])(void *) = { run_collatz, run_divisors, run_digits };
	pthread_t threads[THREADS];

	rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 100;
	for (int i = 0; i < THREADS; i++)
		if (pthread_create(&threads[i], NULL, jobs[i], NULL))
			return 1;
	for (int i = 0; i < THREADS; i++)
		if (pthread_join(threads[i], NULL))
			return 1;
	return 0;
}
