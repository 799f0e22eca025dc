/* An interpreter whose handlers end in a tail call of the next, and leave by __builtin_longjmp().
 */
#include <stddef.h>

#include "tests/programs/separate.h"

enum {
	HANDLER_COUNT = 8,
	LENGTH = 3000
};

typedef unsigned handler(const unsigned char *next, unsigned value);

static handler *const handlers[HANDLER_COUNT + 1];
static void *escape[5];
static volatile unsigned sum;

SEPARATE static unsigned compute(unsigned value)
{
	for (unsigned i = 0; i < 5; i++)
		value = value * 31 + sum;
	return value;
}

#define HANDLER(name, result)                                                    \
	SEPARATE static unsigned name(const unsigned char *next, unsigned value) \
	{                                                                        \
		return handlers[*next](next + 1, (result));                      \
	}

HANDLER(add, value + 1)
HANDLER(subtract, value - 3)
HANDLER(multiply, value * 7)
HANDLER(shift, value >> 1)
HANDLER(invert, ~value)
HANDLER(call, compute(value))
HANDLER(slow_path, compute(value) + 1)

SEPARATE static unsigned check(const unsigned char *next, unsigned value)
{
	return value % 2 ? slow_path(next, value) : handlers[*next](next + 1, value);
}

SEPARATE static unsigned halt(const unsigned char *next, unsigned value)
{
	sum = value + *next;
	__builtin_longjmp(escape, 1);
}

static handler *const handlers[] = { add,  subtract, multiply,	shift, invert,
				     call, check,    slow_path, halt };

SEPARATE static void interpret(const unsigned char *code)
{
	if (!__builtin_setjmp(escape))
		sum = handlers[*code](code + 1, 1) + 1;
	sum = compute(sum);
}

int main(void)
{
	static unsigned char code[LENGTH + 2];
	unsigned state = 1;

	for (size_t i = 0; i < LENGTH; i++)
		code[i] = (unsigned char)(((state = state * 1103515245 + 12345) >> 16) %
					  HANDLER_COUNT);
	code[LENGTH] = HANDLER_COUNT;
	interpret(code);
	interpret(code + LENGTH / 2);
	return 0;
}
