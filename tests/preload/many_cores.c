/* Preloaded, it shows a program 64 cores, so that --threads is not cut down to those at hand. */
#include <sched.h>

enum {
	CORES = 64
};

int sched_getaffinity(pid_t pid, size_t cpusetsize, cpu_set_t *cpuset)
{
	(void)pid;
	CPU_ZERO_S(cpusetsize, cpuset);
	for (size_t cpu = 0; cpu < CORES; cpu++)
		CPU_SET_S(cpu, cpusetsize, cpuset);
	return 0;
}
