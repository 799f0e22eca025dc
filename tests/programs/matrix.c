/* Adds up a matrix twice. Going down its columns misses the cache at every step. */
#include "tests/programs/separate.h"

enum {
	SIZE = 256
};

static volatile unsigned matrix[SIZE][SIZE];
static volatile unsigned result;

static inline unsigned cell(unsigned row, unsigned column)
{
	return matrix[row][column];
}

SEPARATE static unsigned by_rows(void)
{
	unsigned sum = 0;

	for (unsigned row = 0; row < SIZE; row++) {
		for (unsigned column = 0; column < SIZE; column++)
			sum += matrix[row][column];
	}
	return sum;
}

SEPARATE static unsigned by_columns(void)
{
	unsigned sum = 0;

	for (unsigned column = 0; column < SIZE; column++) {
		for (unsigned row = 0; row < SIZE; row++)
			sum += cell(row, column);
	}
	return sum;
}

int main(void)
{
	result = by_rows() + by_columns();
	return 0;
}
