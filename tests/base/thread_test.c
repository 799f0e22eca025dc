#include "base/thread.h"

#include <sched.h>

#include "tests/rig/test.h"

static void *read_cpus(void *cpus)
{
	ck_assert_int_eq(sched_getaffinity(0, sizeof(cpu_set_t), cpus), 0);
	return NULL;
}

static void *read_cpus_later(void *cpus)
{
	pthread_t thread;

	ck_assert(thread_start(&thread, read_cpus, &(cpu_set_t){ 0 }));
	pthread_join(thread, NULL);
	return read_cpus(cpus);
}

TEST(thread, may_use_all_cpus_of_its_creator_once_it_has_started)
{
	cpu_set_t own, its;
	pthread_t thread;

	read_cpus(&own);
	ck_assert(thread_start(&thread, read_cpus_later, &its));
	pthread_join(thread, NULL);
	ck_assert(CPU_EQUAL(&own, &its));
}
