/* Fibers that hand the CPU straight to each other with swapcontext(). */
#include <stdlib.h>
#include <ucontext.h>

#include "tests/programs/tasks/work.h"

static ucontext_t contexts[JOB_COUNT], outside;
static int is_done[JOB_COUNT];
static unsigned running;

SEPARATE static void yield(void)
{
	unsigned last = running;

	do
		running = (running + 1) % JOB_COUNT;
	while (is_done[running]);
	if (running != last)
		swapcontext(&contexts[last], &contexts[running]);
	sum++;
}

SEPARATE static void run_job(void)
{
	unsigned job = running;

	jobs[job]();
	is_done[job] = 1;
}

int main(void)
{
	for (unsigned i = 0; i < JOB_COUNT; i++) {
		getcontext(&contexts[i]);
		contexts[i].uc_stack = (stack_t){ .ss_sp = aligned_alloc(STACK_SIZE, STACK_SIZE),
						  .ss_size = STACK_SIZE - 64 };
		contexts[i].uc_link = &outside;
		makecontext(&contexts[i], run_job, 0);
	}
	for (unsigned i = 0; i < JOB_COUNT; i++) {
		while (!is_done[i])
			swapcontext(&outside, &contexts[running = i]);
	}
	return 0;
}
