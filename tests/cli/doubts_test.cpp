// Files that could be read in two ways, one of which gives wrong keys.
#include <fmt/core.h>

#include <cmath>
#include <random>

#include "oracle.h"
#include "program.h"
#include "reading.h"

namespace griffin::test {
namespace {

using cli::Spelling;
using testing::ElementsAre;
using testing::HasSubstr;

std::string padded(const std::string& digits) {
  return std::string(64 - digits.size(), '0') + digits;
}

TEST(Doubts, AFirstLineThatCouldBeAHeaderOrARowNeedsAFlag) {
  const Folder folder;
  const std::string command = "griffin pubkeys --column 2 --input-format hex";
  const std::string key = padded("7");
  for (const std::string label : {"1", "b", "c1", "2024"}) {
    const std::string file = join({"0," + label, "alice," + key});
    EXPECT_THAT(folder.run(command, file),
                stops_with("line 1: the line could be a header or a row"));
    EXPECT_THAT(folder.run(command + " --header", file),
                stops_with("skipped 1 header row", public_keys({key}), 0));
    EXPECT_THAT(folder.run(command + " --no-header", file),
                prints(public_keys({padded(label), key})));
  }
  for (const std::string& file : {join({"0,1", "al,7"}), join({"0", key}), join({"d", key}),
                                  join({",0", "0," + key}), join({"al,revoked", "bo," + key})}) {
    EXPECT_THAT(read_file(file, {.spelling = Spelling::hex, .marks_invalid = true}).error,
                HasSubstr("--header or --no-header"))
        << file;
  }
  for (const Spelling spelling : {Spelling::hex64, Spelling::hex}) {
    for (const std::string& file : {join({"b", key}), join({" b ", std::string(66, '-'), key})})
      EXPECT_THAT(read_file(file, {.spelling = spelling}).error, HasSubstr("--header or")) << file;
  }
  EXPECT_THAT(read_file(join({"key", key}), {.has_header = false, .marks_invalid = true}).rows,
              ElementsAre("invalid", key));
  EXPECT_THAT(read_file("al,7\nbo,ff", {.spelling = Spelling::hex, .scalar_column = "2"}).rows,
              ElementsAre(key, padded("ff")));
}

TEST(Doubts, AFloatThatWasPrintedInFullIsRefusedAsRounded) {
  std::mt19937_64 random(1);
  for (int exponent = 32; exponent <= 192; ++exponent) {
    const auto number = std::ldexp(static_cast<double>(random() | 1ULL << 63), exponent);
    const std::string digits = fmt::format("{:.0f}", number);
    EXPECT_THAT(read_file(digits, {.spelling = Spelling::dec}).error, HasSubstr("was rounded"))
        << digits;
    std::string odd = digits;
    odd.back() |= 1;
    EXPECT_EQ(read_file(odd, {.spelling = Spelling::dec}).error, "") << odd;
  }
  // Round numbers are meant.
  for (const std::string& digits :
       {fmt::format("{:.0f}", 0x1p255), fmt::format("{:.0f}", 0x1.001p200),
        "1" + std::string(40, '0')}) {
    EXPECT_EQ(read_file(digits, {.spelling = Spelling::dec}).error, "") << digits;
  }
}

TEST(Doubts, ScalarsAreNotTakenForXOnlyPoints) {
  const Folder folder;
  std::string swapped;
  std::string ordered;
  std::string results;
  int row = 0;
  for (const std::string& scalar : random_keys(200)) {
    const std::string x =
        ++row % 10 == 0 ? kOffTheCurve.substr(2) : public_key(random_keys(1, row + 1)[0], "xonly");
    swapped += scalar + "," + x + "\n";
    ordered += x + "," + scalar + "\n";
    results += (row % 10 == 0 ? "invalid" : tweaked(x, scalar)) + "\n";
  }
  const std::string mark = "griffin tweak --on-invalid mark";
  for (const std::string& command : {mark, std::string("griffin tweak")}) {
    EXPECT_THAT(folder.run(command, swapped), stops_with("as it would if the scalar came first"));
  }
  const auto is_right = stops_with("marked 20 invalid rows of 200", results, 0);
  EXPECT_THAT(folder.run(mark, ordered), is_right);
  EXPECT_THAT(folder.run(mark + " --point-column 2", swapped), is_right);
  EXPECT_THAT(folder.run(mark, "scalar,point\n" + swapped), is_right);
  EXPECT_THAT(folder.run(mark, kOne + "," + public_key(kOne)),
              stops_with("the point must come first"));
}

}  // namespace
}  // namespace griffin::test
