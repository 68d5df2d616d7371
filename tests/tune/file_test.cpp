#include "core/tuning/file.h"

#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <sstream>
#include <thread>

#include "core/tuning/advice.h"
#include "support/devices.h"
#include "support/tuned.h"

namespace griffin::tuning {
namespace {

namespace fs = std::filesystem;
using test::fails_with;
using testing::HasSubstr;

constexpr Device kCpu = Device::cpu();

// All that it takes to make a kernel tunable.
constexpr Knob kWindow{"window", 4, 26};
constexpr Knob kBlock{"block_threads", 128, 512, 128};
constexpr Knob kChunk{"chunk_rows", 1, 1 << 20, 1, true};
constexpr std::array kKnobs{&kWindow, &kBlock, &kChunk};
constexpr std::array<std::string_view, 2> kOrders{"rising", "falling"};
constexpr std::array kTraits{Trait{"operands", kOrders}, Trait{"key_bytes"}};
constexpr Kernel kSort{.name = "sort",
                       .traits = kTraits,
                       .knobs = kKnobs,
                       .reach =
                           [](const Case& part, Device /*device*/) {
                             return core::Range{part.rows / 2, 2 * part.rows + 1};
                           },
                       .describe = [](const Case& part) { return std::to_string(part.rows); }};

Case sort_of(std::int64_t rows) { return {kSort, rows, {1, 8}}; }

class TuningFile : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(folder_.data()), nullptr); }
  void TearDown() override { fs::remove_all(folder_); }

  [[nodiscard]] std::string path() const { return folder_ + "/tuning.json"; }
  void write(const std::string& text) const { std::ofstream(path()) << text; }
  [[nodiscard]] std::string read(const std::string& suffix = "") const {
    return (std::ostringstream() << std::ifstream(path() + suffix).rdbuf()).str();
  }

  static Entry entry_for(std::int64_t rows, int window = 9) {
    return make_entry(kCpu, sort_of(rows), {{kWindow, window}});
  }

  /// A saved entry, with one piece of its text replaced.
  void write_edited(const std::string& from, const std::string& to) const {
    fs::remove(path());
    save(path(), entry_for(1000));
    std::string text = read();
    write(text.replace(text.find(from), from.size(), to));
  }

  /// What two look-ups print. Both must give the defaults.
  [[nodiscard]] std::string warnings() const {
    const Store store = load(path());
    const StoreScope scope(store);
    testing::internal::CaptureStderr();
    for (int call = 0; call < 2; ++call) EXPECT_TRUE(look_up(kCpu, sort_of(1000)).empty());
    std::string printed = testing::internal::GetCapturedStderr();
    EXPECT_LE(std::ranges::count(printed, '\n'), 1) << printed;
    return printed;
  }

 private:
  std::string folder_ = fs::temp_directory_path() / "griffin-test-XXXXXX";
};

TEST_F(TuningFile, TakesTheNearestEntryInReachWithTheSameTraits) {
  const DeviceInfo cpu = device_info(kCpu);
  write(R"({"format": "griffin-tuning", "version": 1, "devices": [{"name": ")" + cpu.name +
        R"(", "processors": )" + std::to_string(cpu.processors) + R"(, "entries": [
    {"kernel": "sort", "operands": "falling", "key_bytes": 8, "rows": 1000, "values": {"window": 6}},
    {"kernel": "sort", "operands": "falling", "key_bytes": 8, "rows": 3000, "values": {"window": 7},
     "speedup": 1.5, "date": "2026-01-02", "note": "mine"},
    {"kernel": "not_linked", "rows": 8, "values": {"threads": 1}}]}]})");
  const Store store = load(path());
  const StoreScope scope(store);
  for (const auto& [rows, window] :
       {std::pair{499, 0}, {500, 6}, {1700, 6}, {1800, 7}, {6000, 7}, {6001, 0}}) {
    EXPECT_EQ(look_up(kCpu, sort_of(rows))[kWindow], window) << rows;
  }
  EXPECT_TRUE(look_up(kCpu, {kSort, 1000, {0, 8}}).empty());
  EXPECT_TRUE(look_up(kCpu, {kSort, 1000, {1, 4}}).empty());
  EXPECT_FALSE(store.warned);
}

TEST_F(TuningFile, IsSilentWhenMissingEmptyOrForOtherDevices) {
  EXPECT_EQ(warnings(), "");
  write("");
  EXPECT_EQ(warnings(), "");
  write_edited(R"("name": ")", R"("name": "Another )");
  EXPECT_EQ(warnings(), "");
  write_edited(R"("processors": )", R"("processors": 1)");
  EXPECT_EQ(warnings(), "");
}

TEST_F(TuningFile, WarnsOnceAboutAnyOtherFault) {
  const std::string deep = std::string(100'000, '[') + std::string(100'000, ']');
  const std::array<std::string, 3> edits[] = {
      {"griffin-tuning", "other", "is not in Griffin's format"},
      {R"("version": 1)", R"("version": 2)", "has version 2"},
      {R"("version": 1)", R"("version": 1, "x": )" + deep, "nested too deeply"},
      {R"("version": 1)", R"("version": 1)" + std::string(1 << 20, ' '), "larger than 1 MiB"},
      {R"("version": 1)", R"("version": 1e999)", "too large"},
      {R"("devices")", R"("device")", "no list of devices"},
      {R"("entries": [)", R"("entries": 0, "x": [)", "a device that can't be read"},
      {R"("rows": 1000)", R"("rows": -1000)", "an entry that can't be read"},
      {R"("key_bytes": 8)", R"("key_bytes": 0.5)", "an entry that can't be read"},
      {R"("key_bytes": 8)", R"("bytes": 8)", "an entry that can't be read"},
      {"falling", "sideways", "an entry that can't be read"},
      {R"("sort")", "7", "an entry that can't be read"},
      {R"("values")", R"("value")", "they are missing"},
      {R"("window": 9)", R"("window": 27)", "window must be a whole number from 4 to 26"},
      {R"("window": 9)", R"("window": 4294967305)", "window must be"},
      {R"("window": 9)", R"("window": "9")", "window must be"},
      {R"("window": 9)", R"("window": 9, "block_threads": 200)", "a multiple of 128"},
      {R"("window": 9)", R"("window": 9, "turbo": 1)", "unknown name"}};
  for (const auto& [from, to, message] : edits) {
    write_edited(from, to);
    EXPECT_THAT(warnings(), HasSubstr(message));
  }
  write("\"5ec2e75ec2e7");
  EXPECT_THAT(warnings(), AllOf(HasSubstr("not valid JSON"), Not(HasSubstr("5ec2e7"))));
  fs::remove(path());
  ASSERT_EQ(mkfifo(path().c_str(), 0600), 0);
  EXPECT_THAT(warnings(), HasSubstr("is not a regular file"));
  EXPECT_THAT([&] { prepare_to_save(path()); }, fails_with("is not a regular file"));
}

TEST_F(TuningFile, SurvivesEveryTruncation) {
  save(path(), entry_for(1000));
  const std::string text = read();
  for (std::size_t size = 1; size + 1 < text.size(); ++size) {
    write(text.substr(0, size));
    EXPECT_THAT(warnings(), HasSubstr("not valid JSON"));
  }
}

TEST_F(TuningFile, SavingReplacesOneEntryAndKeepsAllElse) {
  write_edited(R"("sort")", R"("future", "note": "mine")");
  Entry other = entry_for(1000, 7);
  other.device_name = "Another";
  for (const Entry& entry : {other, entry_for(1000, 5), entry_for(2000, 6), entry_for(1000, 8)}) {
    save(path(), entry);
  }
  std::vector<int> windows;
  for (const Store store = load(path()); const Entry& entry : store.shelf(kSort).entries) {
    windows.push_back(entry.values[kWindow]);
  }
  EXPECT_EQ(windows, (std::vector{6, 8, 7}));
  EXPECT_THAT(read(), HasSubstr(R"("note": "mine")"));
}

TEST_F(TuningFile, WritersLoseNothingAndReadersSeeWholeFiles) {
  {
    std::vector<std::jthread> writers;
    for (int writer = 0; writer < 4; ++writer) {
      writers.emplace_back([&, writer] {
        for (int i = 1; i <= 10; ++i) {
          save(path(), entry_for(100 * writer + i));
          EXPECT_EQ(load(path()).fault(), "");
        }
      });
    }
  }
  EXPECT_EQ(load(path()).records().size(), 40);
}

TEST_F(TuningFile, SavingLeavesForeignFilesAndSetsDamagedOnesAside) {
  for (const char* text : {R"({"format": "griffin-tuning", "version": 2})", R"({"name": "x"})",
                           "my notes", R"({"name": "x",})"}) {
    write(text);
    EXPECT_THAT([&] { save(path(), entry_for(1)); }, fails_with("GRIFFIN_TUNING can name another"));
    EXPECT_EQ(read(), text);
  }
  const std::string cut = R"({"devices": [{"entries": [{"operands": "pl)";
  const std::string edited = R"({"format": "griffin-tuning",})";
  for (const std::string& text : {cut, edited}) {
    write(text);
    save(path(), entry_for(1));
    EXPECT_EQ(load(path()).records().size(), 1);
  }
  EXPECT_EQ(read(".damaged"), cut);
  EXPECT_EQ(read(".damaged-2"), edited);
}

TEST_F(TuningFile, SavingKeepsALinkAndTheMode) {
  std::ofstream(path() + ".real").close();
  fs::permissions(path() + ".real", fs::perms::owner_all);
  fs::create_symlink("tuning.json.real", path());
  save(path(), entry_for(1));
  EXPECT_TRUE(fs::is_symlink(path()));
  EXPECT_EQ(fs::status(path()).permissions(), fs::perms::owner_all);
  EXPECT_EQ(load(path() + ".real").records().size(), 1);
}

TEST(TuningAdvice, ASingleChunkCountsAsTuned) {
  const Case part = sort_of(2000);
  const test::Tuned tuned(kCpu, {{part, {{kChunk, 3000}}}});
  EXPECT_TRUE(explain(kCpu, {part, {{kChunk, 2000}}}).tuned);
  EXPECT_THAT(explain(kCpu, {part, {{kChunk, 1024}}}).reason, HasSubstr("not tuned"));
}

}  // namespace
}  // namespace griffin::tuning
