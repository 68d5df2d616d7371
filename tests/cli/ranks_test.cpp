// Several MPI ranks do what one process does.
#include <sched.h>

#include "oracle.h"
#include "program.h"
#include "reading.h"
#include "support/devices.h"

namespace griffin::test {
namespace {

using testing::HasSubstr;

class Ranks : public DeviceTest {
 protected:
  void SetUp() override {
    DeviceTest::SetUp();
    if (folder_.run("type mpirun && test -e \"$(type -p griffin)-mpi.so\"").status != 0) {
      GTEST_SKIP() << "MPI is not installed, or griffin was built without it";
    }
    folder_.write("out", "old\n");
  }

  [[nodiscard]] Outcome run(int ranks, const std::string& arguments) const {
    // These ranks end by themselves, so Open MPI need not wait before it kills them.
    return folder_.run("OMPI_MCA_odls_base_sigkill_timeout=0 " + launch_ranks(ranks) + "griffin " +
                       arguments + " --device " + to_string(device()));
  }

  void expect_no_output() const {
    EXPECT_EQ(folder_.read("out"), "old\n");
    EXPECT_THAT(folder_.run("ls -A"), prints("keys\nout\n"));
  }

  Folder folder_;
  std::vector<std::string> keys_ = random_keys(100);
};
GRIFFIN_ON_EVERY_DEVICE(Ranks);

TEST_P(Ranks, WriteWhatOneProcessWritesFromTextAndBin) {
  std::string table = "Title\r\nid,key\r\n";
  std::string csv;
  for (std::size_t i = 0; i < keys_.size(); ++i) {
    const std::string id = "\"a\n" + std::to_string(i * i) + "\",";
    const bool is_valid = i < 60 || i % 10 != 0;
    table += id + (is_valid ? keys_[i] : kZero) + "\r\n";
    csv += id + (is_valid ? public_key(keys_[i]) : "invalid") + "\n";
  }
  folder_.write("table", table);
  folder_.write("packed", bytes(join(keys_, "")));
  for (const int ranks : {1, 2, 3}) {
    EXPECT_THAT(
        run(ranks, "pubkeys table -o out --keep-column id --on-invalid mark"),
        testing::FieldsAre(
            0, "",
            testing::AllOf(
                HasSubstr("table: skipped 1 title row and 1 header row\n"),
                HasSubstr("marked 4 invalid rows of 100; the first is table, line 123: "))));
    EXPECT_EQ(folder_.read("out"), csv) << ranks;
    EXPECT_EQ(run(ranks, "pubkeys packed -o out --input-format bin").status, 0);
    EXPECT_EQ(folder_.read("out"), public_keys(keys_)) << ranks;
  }
}

TEST_P(Ranks, ShareSeveralFilesAndCountTheirEmptyLines) {
  folder_.write("a", "key\n" + join(keys_, "\n\n"));
  folder_.write("b", "id|key\n1|" + kOne + "\n");
  EXPECT_THAT(run(3, "pubkeys a b a -o out"), stops_with("a: skipped 99 empty lines", "", 0));
  EXPECT_EQ(folder_.read("out"), public_keys(keys_) + public_keys({kOne}) + public_keys(keys_));
}

TEST_P(Ranks, DivideTheCoresOfAMaskThatTheyShare) {
  cpu_set_t allowed{};
  ASSERT_EQ(sched_getaffinity(0, sizeof(allowed), &allowed), 0);
  std::vector<std::string> cores;
  for (int core = 0; core < CPU_SETSIZE && cores.size() < 4; ++core) {
    if (CPU_ISSET(core, &allowed)) cores.push_back(std::to_string(core));
  }
  if (cores.size() < 2) GTEST_SKIP() << "It takes two cores";
  folder_.write("keys", join(keys_));
  std::string mask = join(cores, ",");
  mask.pop_back();
  const Outcome outcome = folder_.run(launch_ranks(2) + "env -u OMP_NUM_THREADS taskset -c " +
                                      mask + " griffin pubkeys keys -o out --stats --device cpu");
  EXPECT_THAT(outcome.err,
              HasSubstr("the first with " + std::to_string(cores.size() / 2) + " thread"));
}

TEST_P(Ranks, LargeFilesGoRoundInPartsOfSeveralBatches) {
  // Blank lines fill batches, and comments fill parts, sooner than keys could be calculated.
  const std::string filler =
      join(std::vector<std::string>(60, "# " + std::string(9997, '-'))) + std::string(30'000, '\n');
  const int repeats = device().is_cpu() ? 45 : 170;
  folder_.write("keys", join(std::vector(repeats, join(keys_) + filler), ""));
  EXPECT_EQ(run(3, "pubkeys keys -o out").status, 0);
  EXPECT_TRUE(folder_.read("out") == join(std::vector(repeats, public_keys(keys_)), ""));
}

TEST_P(Ranks, TheFirstInvalidRowIsNamedOnceAndLeavesNoOutput) {
  keys_[50] = kZero;
  keys_[99] = "153";
  folder_.write("keys", "key\n" + join(keys_));
  const Outcome outcome = run(3, "pubkeys keys -o out");
  EXPECT_THAT(outcome, stops_with("keys, line 52: the key is out of range"));
  EXPECT_THAT(outcome.err, testing::Not(testing::ContainsRegex("line .*line ")));
  expect_no_output();
}

TEST_P(Ranks, ARankThatFailsOrIsKilledLeavesNoOutput) {
  // The run is slow, and one rank is harmed once the draft is there.
  const std::string script = R"(
    job="griffin pubkeys keys -o out --device cpu --verify all"
    if [[ ${OMPI_COMM_WORLD_RANK:-$PMI_RANK} != $1 ]]; then exec $job; fi
    $job & pid=$!
    until compgen -G '*.partial' >/dev/null; do sleep 0.01; done
    eval "$2"; wait $pid)";
  folder_.write("../script", script);
  folder_.write("keys", join(std::vector(1000, join(keys_)), ""));
  EXPECT_THAT(folder_.run(launch_ranks(2) + "bash ../script 1 'prlimit --fsize=1 --pid $pid'"),
              stops_with("File too large"));
  expect_no_output();
  EXPECT_NE(folder_.run(launch_ranks(2) + "bash ../script 0 'kill -KILL $pid'").status, 0);
  expect_no_output();
}

TEST_P(Ranks, RefuseWhatTheyCannotShare) {
  folder_.write("keys", join(keys_));
  EXPECT_THAT(run(2, "pubkeys -o out"), stops_with("standard input: MPI ranks cannot share it"));
  EXPECT_THAT(run(2, "pubkeys keys"), stops_with("standard output: MPI ranks cannot share it"));
  EXPECT_THAT(
      folder_.run(launch_ranks(1) + "griffin pubkeys keys -o a : -n 1 griffin pubkeys keys -o b"),
      stops_with("other files"));
  EXPECT_THAT(run(2, "tweak keys -o out --scalar-file -"),
              stops_with("--scalar-file: only one MPI rank gets standard input"));
  expect_no_output();
}

TEST_P(Ranks, MustAgreeOnOptionsAndSharedOperands) {
  const std::string g = public_key(kOne);
  folder_.write("keys", join({g.substr(2), g.substr(2)}));
  folder_.write("../one", kOne);
  folder_.write("../same", "0x" + kOne);
  folder_.write("../other", keys_[0]);
  const auto run_pair = [&](const std::string& first, const std::string& second) {
    const std::string command = "griffin multiply keys -o out ";
    return folder_.run("OMPI_MCA_odls_base_sigkill_timeout=0 " + launch_ranks(1) + command + first +
                       " : -n 1 " + command + second);
  };
  const std::string one = "--scalar-file ../one";
  EXPECT_THAT(run_pair(one, one + " --format xonly"), stops_with("rank 1 has other options"));
  EXPECT_THAT(run_pair(one, "--scalar-file ../other"), stops_with("another --point or scalar"));
  EXPECT_THAT(run_pair("--point " + g, "--point " + public_key(keys_[0])),
              stops_with("another --point or scalar"));
  expect_no_output();
  EXPECT_EQ(run_pair(one, "--scalar-file ../same --device cpu").status, 0);
  EXPECT_EQ(folder_.read("out"), join({g, g}));
}

TEST(WithoutMpi, TheProgramRunsAloneButNotAsRanks) {
  const Folder folder;
  EXPECT_THAT(
      folder.run("cp \"$(type -p griffin)\" . && ! ldd griffin | grep libmpi && ./griffin pubkeys",
                 kOne),
      prints(public_keys({kOne})));
  EXPECT_THAT(folder.run("OMPI_COMM_WORLD_SIZE=2 ./griffin pubkeys", kOne),
              stops_with("2 ranks were started, but"));
}

}  // namespace
}  // namespace griffin::test
