/* What the tasks of these programs do. Each has a function of its own, to tell it by. */
#ifndef TESTS_PROGRAMS_TASKS_WORK_H
#define TESTS_PROGRAMS_TASKS_WORK_H

#include "tests/programs/separate.h"

/* The tests tell one stack from another by the megabyte that SP lies in. */
enum {
	STACK_SIZE = 1 << 20,
	TURNS = 20
};

static volatile unsigned sum;

SEPARATE static void compute(unsigned count)
{
	for (unsigned i = 0; i < count; i++)
		sum = sum * 31 + i;
}

/* Gives the CPU to another task. */
static void yield(void);

/* Two tasks yield here, so that only a later return tells them apart. */
SEPARATE static void wait_for_input(unsigned turn)
{
	for (unsigned i = 0; i <= turn % 3; i++) {
		yield();
		compute(5);
	}
	sum = sum + 1;
}

SEPARATE static void parse(void)
{
	for (unsigned turn = 0; turn < TURNS; turn++) {
		wait_for_input(turn);
		compute(100);
	}
	sum = sum + 2;
}

SEPARATE static void render(void)
{
	for (unsigned turn = 0; turn < TURNS; turn++) {
		compute(10);
		wait_for_input(turn + 1);
	}
	sum = sum + 3;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
SEPARATE static void walk(unsigned depth)
{
	yield();
	if (depth) {
		walk(depth - 1);
		walk(depth - 1);
	}
	compute(3);
	sum = sum + 4;
}

SEPARATE static void search(void)
{
	walk(4);
	sum = sum + 5;
}

static void (*const jobs[])(void) = { parse, render, search };

enum {
	JOB_COUNT = sizeof(jobs) / sizeof(jobs[0])
};

#endif
