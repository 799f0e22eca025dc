#include "base/cpus.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"

static unsigned lower(unsigned a, unsigned b)
{
	return a < b ? a : b;
}

/* The first two numbers of a file. One that is absent, or a word such as "max", is 0. */
static void read_numbers(const char *folder, const char *name, long long numbers[2])
{
	char *path = xprintf("%s/%s", folder, name), text[64], *rest;
	FILE *file = fopen(path, "re");

	if (!file || !fgets(text, sizeof(text), file))
		text[0] = '\0';
	numbers[0] = strtoll(text, &rest, 10);
	numbers[1] = strtoll(rest, NULL, 10);
	if (file)
		fclose(file);
	free(path);
}

static unsigned in_cpus(long long quota, long long period)
{
	if (quota <= 0 || period <= 0 || (quota - 1) / period >= UINT_MAX)
		return UINT_MAX;
	return (unsigned)((quota - 1) / period + 1);
}

static unsigned quota_of(const char *folder, bool is_v2)
{
	long long quota[2], period[2];

	read_numbers(folder, is_v2 ? "cpu.max" : "cpu.cfs_quota_us", quota);
	if (is_v2 || quota[0] <= 0)
		return in_cpus(quota[0], quota[1]);
	read_numbers(folder, "cpu.cfs_period_us", period);
	return in_cpus(quota[0], period[0]);
}

/* A container may have its own group mounted as the top. The way up ends there too. */
static unsigned lowest_quota(const char *mount, const char *group, bool is_v2)
{
	char *folder =
		xprintf("%s%s%s", mount, is_v2 ? "" : "/cpu", strcmp(group, "/") ? group : "");
	char *below_top = folder + strlen(mount) + (is_v2 ? 0 : strlen("/cpu")), *slash;
	unsigned lowest = quota_of(folder, is_v2);

	while ((slash = strrchr(below_top, '/'))) {
		*slash = '\0';
		lowest = lower(lowest, quota_of(folder, is_v2));
	}
	free(folder);
	return lowest;
}

static bool lists_cpu(char *controllers)
{
	while (controllers) {
		if (strcmp(strsep(&controllers, ","), "cpu") == 0)
			return true;
	}
	return false;
}

/* Each line is NUMBER:CONTROLLERS:GROUP, with no controllers for version 2. */
unsigned cgroup_cpu_quota(const char *membership, const char *mount)
{
	FILE *file = fopen(membership, "re");
	unsigned lowest = UINT_MAX;
	char *line = NULL;
	size_t size = 0;

	if (!file)
		return lowest;
	while (getline(&line, &size, file) > 0) {
		char *group = line, *controllers;
		bool is_v2;

		line[strcspn(line, "\n")] = '\0';
		strsep(&group, ":");
		controllers = strsep(&group, ":");
		is_v2 = controllers && !controllers[0];
		if (group && (is_v2 || lists_cpu(controllers)))
			lowest = lower(lowest, lowest_quota(mount, group, is_v2));
	}
	free(line);
	fclose(file);
	return lowest;
}

unsigned usable_cpus(void)
{
	cpu_set_t set;
	long count = sched_getaffinity(0, sizeof(set), &set) ? sysconf(_SC_NPROCESSORS_ONLN)
							     : CPU_COUNT(&set);

	if (count <= 1)
		return 1;
	return lower((unsigned)count, cgroup_cpu_quota("/proc/self/cgroup", "/sys/fs/cgroup"));
}
