/* Tests how a cgroup's limits decide the number of workers. */
#include "daemon/pool/capacity.h"

#include "tests/support/test.h"

TEST(tightest_limit_of_the_cgroup_or_its_ancestors_counts)
{
    file_write("cg/job/step/cpu.max", "max 100000\n");
    file_write("cg/job/step/memory.max", "max\n");
    ck_assert_uint_eq(capacity_within("cg", "0::/job/step\n", 64), 64);
    file_write("cg/job/cpu.max", "800000 100000\n");
    ck_assert_uint_eq(capacity_within("cg", "0::/job/step\n", 64), 8);
    file_write("cg/memory.max", "3221225472\n");
    ck_assert_uint_eq(capacity_within("cg", "0::/job/step\n", 64), 3);
}

TEST(there_is_always_at_least_one_worker)
{
    file_write("cg/cpu/cpu.cfs_quota_us", "5000\n");
    file_write("cg/cpu/cpu.cfs_period_us", "100000\n");
    ck_assert_uint_eq(capacity_within("cg", "3:cpu,cpuacct:/docker/absent\n", 64), 1);
}

TEST(limits_that_slurm_sets_under_version_1_count)
{
    const char *groups = "11:memory:/slurm/job_7/step_0\n4:cpu,cpuacct:/slurm/job_7\n0::/other\n";
    file_write("cg/memory/memory.limit_in_bytes", "9223372036854771712\n");
    file_write("cg/cpu/slurm/job_7/cpu.cfs_quota_us", "-1\n");
    file_write("cg/cpu/slurm/job_7/cpu.cfs_period_us", "100000\n");
    ck_assert_uint_eq(capacity_within("cg", groups, 64), 64);
    file_write("cg/memory/slurm/job_7/memory.limit_in_bytes", "6442450944\n");
    ck_assert_uint_eq(capacity_within("cg", groups, 64), 6);
    file_write("cg/cpu/slurm/job_7/cpu.cfs_quota_us", "200000\n");
    ck_assert_uint_eq(capacity_within("cg", groups, 64), 2);
}
