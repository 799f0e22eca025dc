/* A shared library that calls back. */
#include "tests/programs/linked/library.h"

unsigned for_each(unsigned count, unsigned (*visit)(unsigned number))
{
	unsigned sum = 0;

	for (unsigned number = 0; number < count; number++)
		sum += visit(number);
	return sum;
}
