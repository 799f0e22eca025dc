/* How many threads can run at once. */
#ifndef BASE_CPUS_H
#define BASE_CPUS_H

/* The CPUs that the thread may run on, or fewer if its cgroup has a quota. At least 1. */
unsigned usable_cpus(void);

/*
 * The lowest quota of a cgroup and those above it, in CPUs and rounded up, or UINT_MAX.
 * `membership` is a file such as /proc/self/cgroup, and `mount` a folder such as /sys/fs/cgroup.
 */
unsigned cgroup_cpu_quota(const char *membership, const char *mount);

#endif
