// A key decides no branch on its way in, and is nowhere in memory at the end.
#include "oracle.h"
#include "program.h"
#include "reading.h"

namespace griffin::test {
namespace {

class Secrets : public testing::Test {
 protected:
  void SetUp() override {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    GTEST_SKIP() << "A sanitizer's memory is its own";
#endif
  }

  [[nodiscard]] bool has(const std::string& tool) const {
    return folder_.run("type " + tool).status == 0;
  }

  Folder folder_;
};

TEST_F(Secrets, AreParsedInConstantTimeUnderValgrind) {
  if (!has("valgrind")) GTEST_SKIP() << "Valgrind is not installed";
  const std::string command = "valgrind --quiet --error-exitcode=99 reader_ctime";
  EXPECT_THAT(folder_.run(command), prints(""));
  const Outcome leaky = folder_.run(command + " leaky");
  EXPECT_EQ(leaky.status, 99);
  EXPECT_THAT(leaky.err, testing::HasSubstr("depends on uninitialised value"));
}

TEST_F(Secrets, AreNowhereInTheProgramsMemoryAtItsExit) {
  if (!has("gdb") || folder_.run("gdb -batch -return-child-result -ex run true").status != 0)
    GTEST_SKIP() << "gdb is not installed, or may not trace";
  const std::vector<std::string> keys = random_keys(3);
  const std::string point = public_key(kOne);
  folder_.write("plain", join(keys));
  folder_.write("table", "id,key\n1," + keys[0] + "\n2,0x" + keys[1] + "\n3," + keys[2] + "0\n");
  folder_.write("wide", utf16(join(keys), false));
  folder_.write("packed", bytes(join(keys, "")));
  folder_.write("scalar", keys[0]);
  folder_.write("points", point);
  for (const std::string arguments :
       {"pubkeys plain", "pubkeys table --keep-column id", "pubkeys wide -o plain",
        "pubkeys packed --input-format bin", "multiply points --scalar-file scalar"}) {
    const Outcome outcome = folder_.run(
        "rm -f core; gdb -batch -ex 'catch syscall exit_group' -ex run -ex 'gcore core' --args "
        "griffin " +
        arguments + " --device cpu");
    const std::string memory = folder_.read("core");
    ASSERT_NE(memory.find("--device"), std::string::npos) << outcome;
    for (const std::string& key : keys) {
      for (const std::string& half : {key.substr(0, 32), key.substr(32)}) {
        const std::string packed = bytes(half);
        for (const std::string& form :
             {half, utf16(half, false), packed, std::string(packed.rbegin(), packed.rend())}) {
          EXPECT_EQ(memory.find(form), std::string::npos)
              << arguments << ": " << half << " in " << form.size() << " bytes";
        }
      }
    }
  }
}

}  // namespace
}  // namespace griffin::test
