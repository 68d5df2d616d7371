#include "core/cgroup.h"

#include "temporary_folder.h"

namespace griffin::core {
namespace {

class Cgroups : public test::FolderTest {
 protected:
  void join(const std::string& cgroups, const std::string& mounts) {
    write("proc/self/cgroup", cgroups);
    write("proc/self/mountinfo",
          "22 1 8:1 / / rw,relatime shared:1 - ext4 /dev/sda1 rw\n" + mounts);
  }

  void join_v2(const std::string& cgroup) {
    join("0::" + cgroup + "\n", "30 22 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n");
  }

  void set(const std::string& file, const std::string& text) {
    write("sys/fs/cgroup/" + file, text + "\n");
  }

  [[nodiscard]] std::optional<std::int64_t> left() const { return cgroup_memory_left(path()); }
};

TEST_F(Cgroups, MayBeAbsentOrUnlimited) {
  EXPECT_EQ(left(), std::nullopt);
  join_v2("/user.slice");
  set("user.slice/memory.max", "max");
  set("system.slice/memory.max", "5");
  EXPECT_EQ(left(), std::nullopt);
}

TEST_F(Cgroups, AContainerSeesItsOwnAtTheTop) {
  join_v2("/");
  set("memory.max", "1000");
  set("memory.stat", "anon 100\nfile 800\nshmem 30\nanon_thp 64");
  EXPECT_EQ(left(), 870);
  set("memory.stat", "anon 1001");
  EXPECT_EQ(left(), 0);
}

TEST_F(Cgroups, TheAncestorWithTheLeastLeftCounts) {
  join_v2("/slurm/job:7/step_0/task_0");
  set("slurm/job:7/step_0/task_0/memory.max", "max");
  set("slurm/job:7/step_0/memory.max", "600");
  set("slurm/job:7/step_0/memory.stat", "anon 100");
  EXPECT_EQ(left(), 500);
  set("slurm/job:7/memory.max", "1000");
  set("slurm/job:7/memory.stat", "anon 700");
  EXPECT_EQ(left(), 300);
  set("slurm/job:7/memory.high", "900");
  EXPECT_EQ(left(), 200);
}

TEST_F(Cgroups, Version1IsFoundAmongOtherHierarchies) {
  join("5:cpu:/other\n4:blkio,memory:/slurm/job_7\n0::/\n",
       "37 22 0:33 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu\n"
       "40 22 0:36 / /sys/fs/cgroup/both rw - cgroup cgroup rw,blkio,memory\n"
       "46 22 0:42 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n");
  set("cpu/slurm/memory.limit_in_bytes", "5");
  set("both/memory.limit_in_bytes", "9223372036854771712");
  EXPECT_EQ(left(), std::nullopt);
  set("both/slurm/job_7/memory.limit_in_bytes", "1000");
  set("both/slurm/job_7/memory.stat", "cache 500\nrss 1\ntotal_rss 200\ntotal_shmem 50");
  EXPECT_EQ(left(), 750);
}

TEST_F(Cgroups, AMountMayBeginBelowTheTop) {
  join("4:memory:/pods/a\\x2db/job\n",
       "39 22 0:36 /pods/other /sys/fs/cgroup/other ro - cgroup cgroup rw,memory\n"
       "40 22 0:36 /pods/a\\134x2db /sys/fs/cgroup/my\\040memory ro - cgroup cgroup rw,memory\n");
  set("other/memory.limit_in_bytes", "5");
  set("my memory/memory.limit_in_bytes", "1000");
  EXPECT_EQ(left(), 1000);
  set("my memory/job/memory.limit_in_bytes", "400");
  EXPECT_EQ(left(), 400);
}

TEST_F(Cgroups, Version1InheritsLimitsThatNoMountShows) {
  join("4:memory:/pod/container\n",
       "40 22 0:36 /pod/container /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n");
  set("memory/memory.limit_in_bytes", "9223372036854771712");
  set("memory/memory.stat", "hierarchical_memory_limit 1000\ntotal_rss 100");
  EXPECT_EQ(left(), 900);
}

}  // namespace
}  // namespace griffin::core
