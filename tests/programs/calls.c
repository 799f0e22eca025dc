/*
 * Every way of entering and leaving a function: recursion, function pointers, tail calls, longjmp
 * and a signal handler. The argument is the number of rounds.
 */
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>

#include "tests/programs/separate.h"

enum {
	DEEP = 200,
	HAS_RESTORER = 0x04000000
};

static volatile unsigned result;
static volatile sig_atomic_t signals_handled;
static jmp_buf escape;

/* The stores to `result` keep the compiler from turning these recursions into loops. */
SEPARATE static unsigned fibonacci(unsigned n)
{
	return result = n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

SEPARATE static unsigned descend(unsigned depth)
{
	return result = depth ? descend(depth - 1) + 1 : 0;
}

SEPARATE static unsigned is_odd(unsigned n);

SEPARATE static unsigned is_even(unsigned n)
{
	return n ? is_odd(n - 1) : 1;
}

SEPARATE static unsigned is_odd(unsigned n)
{
	return n ? is_even(n - 1) : 0;
}

SEPARATE static unsigned tail_call(unsigned (*function)(unsigned), unsigned n)
{
	return function(n + 1);
}

SEPARATE static void dive_and_jump(unsigned depth, int jumps)
{
	if (depth)
		dive_and_jump(depth - 1, jumps);
	else if (jumps)
		longjmp(escape, 1);
	result = depth;
}

SEPARATE static void catch_jump(void)
{
	if (!setjmp(escape))
		dive_and_jump(5, 1);
	result = descend(2);
}

SEPARATE static void handle_signal(int number)
{
	signals_handled += descend(number) > 0;
}

SEPARATE static void dive_and_signal(unsigned depth)
{
	if (depth)
		dive_and_signal(depth - 1);
	else
		raise(SIGUSR1);
	result = depth;
}

/* qemu's own restorer is in no file, so no decoder could follow the trace through it. */
void return_from_signal(void);
#ifdef __aarch64__
__asm__(".pushsection .text\n"
	".balign 4\n"
	".type return_from_signal, %function\n"
	"return_from_signal:\n"
	"mov x8, #139\n"
	"svc #0\n"
	".size return_from_signal, . - return_from_signal\n"
	".popsection");
#endif

int main(int argc, char **argv)
{
	static unsigned (*const functions[])(unsigned) = { fibonacci, descend, is_even };
	struct sigaction action = { .sa_handler = handle_signal,
				    .sa_flags = HAS_RESTORER,
				    .sa_restorer = return_from_signal };
	long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 3;

	sigaction(SIGUSR1, &action, NULL);
	for (long round = 0; round < rounds; round++) {
		result = functions[round % 3](10);
		result = tail_call(functions[(round + 1) % 3], 8);
		result = descend(DEEP);
		catch_jump();
		dive_and_signal(3);
	}
	return signals_handled != rounds;
}
