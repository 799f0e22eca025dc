/* Numbers as text, for outputs in which printf() would take most of the time. None adds a NUL. */
#ifndef BASE_DIGITS_H
#define BASE_DIGITS_H

#include <stddef.h>
#include <stdint.h>

enum {
	MAX_DIGITS = 20
};

/* With at least that many digits. Like the others, it returns the end of what it wrote. */
static inline char *put_padded_decimal(char *at, uint64_t number, size_t width)
{
	size_t count = 1;

	for (uint64_t limit = 10; count < MAX_DIGITS && number >= limit; limit *= 10)
		count++;
	count = count < width ? width : count;
	for (size_t i = count; i--; number /= 10)
		at[i] = (char)('0' + number % 10);
	return at + count;
}

static inline char *put_decimal(char *at, uint64_t number)
{
	return put_padded_decimal(at, number, 1);
}

static inline char *put_hex(char *at, uint64_t number)
{
	size_t count = (size_t)(67 - __builtin_clzll(number | 1)) / 4;

	for (size_t i = count; i--; number >>= 4)
		at[i] = "0123456789abcdef"[number & 15];
	return at + count;
}

#endif
