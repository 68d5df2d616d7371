#include "core/atomic_file.h"

#include <sys/stat.h>

#include "support/devices.h"
#include "temporary_folder.h"

namespace griffin::core {
namespace {

namespace fs = std::filesystem;

class AtomicFiles : public test::FolderTest {
 protected:
  void replace(const std::string& name, const DraftOptions& options = {}) {
    AtomicFile file(path(name), options);
    file.write("new");
    file.commit();
  }

  [[nodiscard]] auto files() const { return std::distance(fs::directory_iterator(path()), {}); }
};

TEST_F(AtomicFiles, TheTargetChangesOnlyAtTheCommit) {
  for (const char* draft : {"", "draft"}) {
    write("out", "old");
    AtomicFile(path("out"), {.name = draft}).write("abandoned");
    AtomicFile file(path("out"), {.name = draft});
    file.write("new");
    EXPECT_EQ(read("out"), "old");
    file.commit();
    EXPECT_EQ(read("out"), "new");
    EXPECT_EQ(files(), 1);
  }
}

TEST_F(AtomicFiles, TheModeCarriesOverUnlessTheFileIsSecret) {
  write("out", "old");
  fs::permissions(path("out"), fs::perms{0664});
  replace("out");
  EXPECT_EQ(fs::status(path("out")).permissions(), fs::perms{0664});
  replace("out", {.owner_only = true});
  EXPECT_EQ(fs::status(path("out")).permissions(), fs::perms{0600});
}

TEST_F(AtomicFiles, LinksStayEvenIfTheyLeadToNothingYet) {
  fs::create_symlink("second", path("first"));
  fs::create_symlink("out", path("second"));
  replace("first");
  EXPECT_TRUE(fs::is_symlink(path("first")) && fs::is_symlink(path("second")));
  EXPECT_EQ(read("out"), "new");
}

TEST_F(AtomicFiles, AnotherWriterCanJoinANamedDraft) {
  fs::path announced;
  AtomicFile first(path("out"), {.name = "draft",
                                 .on_named = [&](const fs::path& draft) { announced = draft; }});
  EXPECT_TRUE(fs::equivalent(announced, path("draft")));
  AtomicFile second(path("out"), {.name = "draft", .exists = true});
  second.write("from the second");
  first.commit();
  EXPECT_EQ(read("out"), "from the second");
}

TEST_F(AtomicFiles, OnlyRegularFilesAreReplaced) {
  ASSERT_EQ(mkfifo(path("fifo").c_str(), 0600), 0);
  fs::create_symlink("loop", path("loop"));
  EXPECT_TRUE(AtomicFile::can_replace(path("absent")));
  EXPECT_FALSE(AtomicFile::can_replace(path("fifo")));
  EXPECT_FALSE(AtomicFile::can_replace("/dev/stdout"));
  EXPECT_THAT([&] { replace("fifo"); }, test::fails_as(ErrorCode::io));
  EXPECT_THAT([&] { replace("loop"); }, test::fails_with("loop: cannot write: Too many levels"));
  EXPECT_THAT([&] { replace("no/out"); }, test::fails_with("cannot create a file in its folder"));
  EXPECT_EQ(files(), 2);
}

}  // namespace
}  // namespace griffin::core
