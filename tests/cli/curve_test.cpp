// The arithmetic, end to end. Each run on a GPU pays for starting CUDA, so there are few of them.
#include <array>

#include "oracle.h"
#include "program.h"
#include "reading.h"
#include "support/devices.h"

namespace griffin::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

const std::array<std::string, 3> kFormats{"compressed", "uncompressed", "xonly"};

/// Points in all three formats by turns.
std::vector<std::string> mixed_points(int count) {
  std::vector<std::string> points = random_keys(count, /*seed=*/2);
  for (int i = 0; i < count; ++i) points[i] = public_key(points[i], kFormats[i % 3]);
  return points;
}

struct Rows {
  std::string pairs;
  std::string products;
  std::string tweaks;
};

Rows rows_of(const std::vector<std::string>& points, const std::vector<std::string>& scalars,
             const std::string& format = "compressed") {
  Rows rows;
  for (std::size_t i = 0; i < points.size(); ++i) {
    rows.pairs += points[i] + "," + scalars[i] + "\n";
    rows.products += product(points[i], scalars[i], format) + "\n";
    rows.tweaks += tweaked(points[i], scalars[i], format) + "\n";
  }
  return rows;
}

class Curve : public DeviceTest {
 protected:
  static std::string on_device(const std::string& command) {
    return command + " --device " + to_string(device());
  }

  Folder folder_;
};
GRIFFIN_ON_EVERY_DEVICE(Curve);

TEST_P(Curve, PublicKeysInEveryFormat) {
  std::vector<std::string> keys = random_keys(3973);
  keys[0] = kOne;
  keys[1] = std::string(62, '0') + "99";  // Its x starts with a zero byte.
  folder_.write("keys", join(keys));
  for (const std::string& format : kFormats) {
    EXPECT_THAT(folder_.run(on_device("griffin pubkeys keys --format " + format)),
                prints(public_keys(keys, format)));
  }
}

TEST_P(Curve, MultiplyAndTweakPointsOfMixedFormats) {
  const Rows rows = rows_of(mixed_points(2000), random_keys(2000), "uncompressed");
  EXPECT_THAT(folder_.run(on_device("griffin multiply --format uncompressed"), rows.pairs),
              prints(rows.products));
  EXPECT_THAT(folder_.run(on_device("griffin tweak --format uncompressed"), rows.pairs),
              prints(rows.tweaks));
}

TEST_P(Curve, OneScalarForEveryPoint) {
  const std::string scalar = random_keys(1)[0];
  const std::vector<std::string> points = mixed_points(100);
  const Rows rows = rows_of(points, std::vector(100, scalar));
  folder_.write("scalar", "# The scan key.\r\n0x" + scalar + "\r\n");
  folder_.write("points", join(points));
  EXPECT_THAT(folder_.run(on_device("griffin multiply --scalar-file scalar"), join(points)),
              prints(rows.products));
  EXPECT_THAT(folder_.run(on_device("griffin tweak points --scalar-file -"), scalar),
              prints(rows.tweaks));
}

TEST_P(Curve, OnePointForEveryScalar) {
  const std::vector<std::string> scalars = random_keys(100);
  const std::vector<std::string> points = mixed_points(3);
  EXPECT_THAT(folder_.run(on_device("griffin multiply --point " + points[1]), join(scalars)),
              prints(rows_of(std::vector(100, points[1]), scalars).products));
  EXPECT_THAT(folder_.run(on_device("griffin tweak --point " + points[2]), join(scalars)),
              prints(rows_of(std::vector(100, points[2]), scalars).tweaks));
}

TEST_P(Curve, AnInvalidRowStopsTheRunAfterTheRowsBeforeIt) {
  EXPECT_THAT(folder_.run(on_device("griffin pubkeys"), join({kOne, "", kOrder, kOne, "junk"})),
              stops_with("standard input, line 3: the key is out of range", public_keys({kOne})));
}

TEST_P(Curve, LargeInputStreamsThroughAFileAndAPipe) {
  const std::vector<std::string> keys = random_keys(1009);
  const int repeats = device().is_cpu() ? 300 : 1300;  // Several blocks.
  folder_.write("keys", join(std::vector(repeats, join(keys)), ""));
  folder_.write("expected", join(std::vector(repeats, public_keys(keys)), ""));
  EXPECT_THAT(folder_.run(on_device("griffin pubkeys keys") + " | cmp - expected"), prints(""));
  EXPECT_THAT(folder_.run(on_device("cat keys | griffin pubkeys") + " | cmp - expected"),
              prints(""));
}

TEST_P(Curve, StatsNameTheDeviceTheTableAndTheBottleneck) {
  const std::vector<std::string> keys = random_keys(500);
  const Outcome outcome = folder_.run(
      on_device(
          "griffin pubkeys --variable-time --stats --window 9 --max-memory 1GiB --verify all"),
      join(keys));
  EXPECT_EQ(outcome.out, public_keys(keys));
  EXPECT_THAT(outcome.err, HasSubstr("500 rows on " + to_string(device()) + ", window 9,"));
  EXPECT_THAT(outcome.err,
              ContainsRegex("parse .* compute .* 500 verified\nbottleneck: [a-z-]+\n"));
}

TEST_P(Curve, ListedDevicesShareTheRows) {
  const std::vector<std::string> keys = random_keys(1009);
  const int repeats = device().is_cpu() ? 150 : 1300;  // More than one batch.
  folder_.write("keys", join(std::vector(repeats, join(keys)), ""));
  folder_.write("expected", join(std::vector(repeats, public_keys(keys)), ""));
  const std::string name = to_string(device());
  const std::string command = "griffin pubkeys keys --device " + name + "," + name + ",cpu";

  const Outcome shared = folder_.run(command + " --stats | cmp - expected");
  EXPECT_EQ(shared.status, 0) << shared;
  EXPECT_THAT(
      shared.err,
      ContainsRegex(
          "worker 0 .* shared [1-9].*worker 1 .* shared [1-9].*worker 2 .cpu. shared [1-9]"));
}

TEST(FailingWorker, LeavesItsRowsToTheOthers) {
  const Folder folder;
  const std::vector<std::string> keys = random_keys(1009);
  folder.write("keys", join(std::vector(150, join(keys)), ""));
  folder.write("expected", join(std::vector(150, public_keys(keys)), ""));
  const Outcome outcome =
      folder.run("ASAN_OPTIONS=verify_asan_link_order=0 LD_PRELOAD='" GRIFFIN_FAULTY_SECP256K1
                 "' griffin pubkeys keys --device cpu,cpu,cpu | cmp - expected");
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.err,
              testing::MatchesRegex("griffin: warning: worker [0-2] .cpu. failed[^\n]*\n"));
}

TEST_P(Curve, PackedRowsAndMarksOverSeveralBatches) {
  std::vector<std::string> keys = random_keys(1009);
  const std::string results = public_keys(keys);
  const int repeats = device().is_cpu() ? 150 : 600;
  folder_.write("keys", join(std::vector(repeats, bytes(join(keys, "") + kOrder)), ""));
  folder_.write("expected", join(std::vector(repeats, results + "invalid\n"), ""));
  EXPECT_THAT(folder_.run(on_device("griffin pubkeys keys --input-format bin --on-invalid mark") +
                          " | cmp - expected"),
              stops_with("marked " + std::to_string(repeats) + " invalid rows", "", 0));
}

TEST(MaxMemory, CapsTheTable) {
  const Folder folder;
  const std::string command =
      "griffin pubkeys --variable-time --window 16 --max-memory ";  // A table of 34 MB.
  for (const std::string enough : {"0.1GB", "100m", "'100 MiB'", "100000000"}) {
    EXPECT_THAT(folder.run(command + enough, kOne), prints(public_keys({kOne})));
  }
  for (const std::string little : {"0.01GB", "10m", "10000kB"}) {
    EXPECT_THAT(folder.run(command + little, kOne), stops_with("griffin: --max-memory is 10"));
  }
}

TEST_P(Curve, EitherModeGivesTheSameResults) {
  const std::vector<std::string> keys = random_keys(60);
  const Rows rows = rows_of(mixed_points(60), keys);
  for (const std::string mode : {" --constant-time", " --variable-time"}) {
    EXPECT_THAT(folder_.run(on_device("griffin pubkeys" + mode), join(keys)),
                prints(public_keys(keys)));
    EXPECT_THAT(folder_.run(on_device("griffin multiply" + mode), rows.pairs),
                prints(rows.products));
    EXPECT_THAT(folder_.run(on_device("griffin tweak" + mode), rows.pairs), prints(rows.tweaks));
  }
  const Outcome by_default =
      folder_.run(on_device("griffin pubkeys --window 26 --stats"), join(keys));
  EXPECT_EQ(by_default.out, public_keys(keys));
  EXPECT_THAT(by_default.err, HasSubstr(to_string(device()) + ", constant-time"));
}

TEST(AutoDevice, IsTheCpuForASmallInput) {
  const Outcome outcome = Folder().run("griffin pubkeys --stats", join(random_keys(1000)));
  EXPECT_THAT(outcome.err, HasSubstr("1000 rows on cpu"));
  EXPECT_THAT(outcome.err, testing::Not(HasSubstr("start-up")));
}

using CudaAutoDevice = CudaTest;

TEST_F(CudaAutoDevice, AllIsEveryGpu) {
  EXPECT_THAT(Folder().run("griffin pubkeys --device cuda:all", kOne), prints(public_keys({kOne})));
}

TEST_F(CudaAutoDevice, AGpuWithNoTableLeavesItsRowsToTheOthers) {
  // The smallest table and the CPU's scratch fit, but not a GPU's.
  const std::string command = "griffin pubkeys --variable-time --max-memory 40KiB --device cuda:0";
  EXPECT_THAT(Folder().run(command + ",cpu", kOne),
              stops_with("warning: cuda:0 failed", public_keys({kOne}), 0));
  EXPECT_THAT(Folder().run(command + ",cuda:0", kOne), stops_with("--max-memory is"));
}

TEST_F(CudaAutoDevice, LargePipeMovesToTheGpuOnTheWay) {
  const Folder folder;
  const Rows rows = rows_of(mixed_points(999), random_keys(999));
  folder.write("rows", join(std::vector(150, rows.pairs), ""));
  folder.write("expected", join(std::vector(150, rows.products), ""));
  const Outcome outcome = folder.run("cat rows | griffin multiply --stats | cmp - expected");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("rows on cuda:0"));
}

TEST(InvalidValues, AreBlamedOnWhereTheyCameFrom) {
  const Folder folder;
  const std::string g = public_key(kOne);
  const std::string minus_g = "03" + g.substr(2);
  std::string wrong_y = public_key(kOne, "uncompressed");
  wrong_y[100] = wrong_y[100] == '0' ? '1' : '0';
  folder.write("zero", "\n" + kZero);

  EXPECT_THAT(folder.run("griffin pubkeys zero"), stops_with("zero, line 2: the key"));
  EXPECT_THAT(folder.run("griffin multiply", join({g + "," + kOne, wrong_y + "," + kOne})),
              stops_with("line 2: the point", g + "\n"));
  EXPECT_THAT(folder.run("griffin multiply --point " + kOffTheCurve, kOne),
              stops_with("--point: the point"));
  EXPECT_THAT(folder.run("griffin multiply --scalar-file zero", g),
              stops_with("zero, line 2: the scalar"));
  EXPECT_THAT(folder.run("griffin tweak", minus_g + "," + kOne), stops_with("infinity"));
  EXPECT_THAT(folder.run("griffin tweak --scalar-file zero", g), prints(g + "\n"));
}

}  // namespace
}  // namespace griffin::test
