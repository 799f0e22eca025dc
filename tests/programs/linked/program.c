/*
 * Calls for_each() 20 times, which calls classify() 2,000 times, which calls rare() 680 times. The
 * tests build it themselves, with each compiler and linker.
 */
#include <stdio.h>

#include "tests/programs/linked/library.h"

static volatile unsigned rare_calls;

__attribute__((noinline)) unsigned rare(unsigned number);
__attribute__((noinline)) unsigned classify(unsigned number);

unsigned rare(unsigned number)
{
	rare_calls++;
	return number * 7;
}

unsigned classify(unsigned number)
{
	if (number % 3 == 0)
		return rare(number) + 1;
	return number;
}

int main(void)
{
	unsigned sum = 0;

	for (volatile int round = 0; round < 20; round++)
		sum += for_each(100, classify);
	printf("%u %u\n", sum, rare_calls);
	return 0;
}
