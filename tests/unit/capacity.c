/* Tests how a cgroup's limits decide the number of workers. */
#include "daemon/pool/capacity.h"

#include "tests/support/test.h"

TEST(tightest_limit_of_the_cgroup_or_its_ancestors_counts)
{
    file_write("cg/job/step/cpu.max", "max 100000\n");
    file_write("cg/job/step/memory.max", "max\n");
    ck_assert_uint_eq(capacity_within("cg", "/job/step", 64), 64);
    file_write("cg/job/cpu.max", "800000 100000\n");
    ck_assert_uint_eq(capacity_within("cg", "/job/step", 64), 8);
    file_write("cg/memory.max", "3221225472\n");
    ck_assert_uint_eq(capacity_within("cg", "/job/step", 64), 3);
}

TEST(there_is_always_at_least_one_worker)
{
    file_write("cg/cpu/cpu.cfs_quota_us", "5000\n");
    file_write("cg/cpu/cpu.cfs_period_us", "100000\n");
    ck_assert_uint_eq(capacity_within("cg", "/", 64), 1);
}
