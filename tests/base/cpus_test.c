#include "base/cpus.h"

#include <limits.h>
#include <sched.h>

#include "tests/rig/test.h"

#define V1_GROUPS "5:cpuset:/other\n4:cpu,cpuacct:/job\n0::/\n"

static const struct {
	const char *membership;
	const char *files[2][2];
	unsigned cpus;
} quotas[] = {
	{ "0::/\n", { { "cpu.max", "max 100000\n" } }, UINT_MAX },
	{ "0::/\n", { { "cpu.max", "200000 100000\n" } }, 2 },
	{ "0::/a/b\n", { { "a/b/cpu.max", "250000 100000\n" } }, 3 },
	{ "0::/a/b\n", { { "a/b/cpu.max", "1000 100000\n" } }, 1 },
	{ "0::/a/b\n", { { "a/b/cpu.max", "8000 1000\n" }, { "a/cpu.max", "4000 1000\n" } }, 4 },
	{ "0::/a/b\n", { { "a/b/cpu.max", "5000 1000\n" }, { "a/cpu.max", "max 1000\n" } }, 5 },
	{ "0::/a\n", { { "b/cpu.max", "1000 1000\n" } }, UINT_MAX },
	{ "0::/a:b\n", { { "a:b/cpu.max", "1000 1000\n" } }, 1 },
	{ "0::/\n", { { "cpu.max", "1000 0\n" } }, UINT_MAX },
	{ "nonsense\n\n", { { "cpu.max", "1000 1000\n" } }, UINT_MAX },
	{ V1_GROUPS,
	  { { "cpu/job/cpu.cfs_quota_us", "6000\n" }, { "cpu/job/cpu.cfs_period_us", "1000\n" } },
	  6 },
	{ V1_GROUPS,
	  { { "cpu/job/cpu.cfs_quota_us", "-1\n" }, { "cpu/job/cpu.cfs_period_us", "1000\n" } },
	  UINT_MAX },
	{ V1_GROUPS,
	  { { "cpu/other/cpu.cfs_quota_us", "1\n" }, { "cpu/other/cpu.cfs_period_us", "1\n" } },
	  UINT_MAX },
	/* A container that has its own group mounted as the top. */
	{ V1_GROUPS,
	  { { "cpu/cpu.cfs_quota_us", "7000\n" }, { "cpu/cpu.cfs_period_us", "1000\n" } },
	  7 },
};

TEST_LOOP(cpus, the_lowest_quota_of_a_cgroup_and_its_parents_counts, COUNT_OF(quotas))
{
	rig_write_text("membership", quotas[iteration].membership);
	for (size_t i = 0; i < 2 && quotas[iteration].files[i][0]; i++)
		rig_write_text(rig_format("mount/%s", quotas[iteration].files[i][0]),
			       quotas[iteration].files[i][1]);
	ck_assert_uint_eq(cgroup_cpu_quota("membership", "mount"), quotas[iteration].cpus);
}

TEST(cpus, without_cgroups_there_is_no_quota)
{
	ck_assert_uint_eq(cgroup_cpu_quota("absent", "mount"), UINT_MAX);
}

TEST(cpus, affinity_limits_them)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	ck_assert_int_eq(sched_setaffinity(0, sizeof(one), &one), 0);
	ck_assert_uint_eq(usable_cpus(), 1);
}
