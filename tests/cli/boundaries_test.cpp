// Where reads, threads, ranks and vectors divide a text makes no difference.
#include <hwy/targets.h>

#include <random>

#include "cli/simd.h"
#include "oracle.h"
#include "program.h"
#include "reading.h"

namespace griffin::test {
namespace {

using cli::ReadOptions;
using Lines = std::vector<std::string>;

/// A file of odd rows, and what it holds.
std::pair<std::string, Lines> random_file(std::mt19937& random, bool has_columns) {
  const auto pick = [&](const Lines& choices) { return choices[random() % choices.size()]; };
  std::string file = has_columns ? "Title\nid,key\n" : "";
  Lines rows;
  for (const std::string& key : random_keys(8, random())) {
    const bool is_valid = random() % 5 != 0;
    const std::string cell =
        pick({key, key, key, "0x" + key, " " + key, '"' + key + '"', key + " # x"});
    file += has_columns ? pick({"", "é", "\"a,b\"", "\"a\r\nb,\n\"", "\"\n\"\"\""}) + "," : "";
    file += (is_valid ? cell : pick({key.substr(1), key + "0", "g" + key.substr(1), "1"})) +
            pick({"\n", "\n", "\r\n", "\r", "\n\n", "\r\n# \"c\r\n"});
    rows.push_back(is_valid ? key : "invalid");
  }
  return {file, rows};
}

TEST(Boundaries, OfReadsPiecesAndPartsChangeNothingWhereverTheyFall) {
  std::mt19937 random(1);
  const ReadOptions options{.marks_invalid = true};
  for (int round = 0; round < 8; ++round) {
    auto [file, rows] = random_file(random, round % 2 == 0);
    if (round % 4 >= 2) file = utf16(file, round >= 4);
    const Reading general = read_file(file, options, {.uses_fast_path = false});
    ASSERT_EQ(general.rows, rows) << file << general.error;
    for (std::int64_t size = 1; size <= std::ssize(file); size += round < 2 ? 1 : 7) {
      ASSERT_EQ(read_file(file, options, tiny_portion(size, 1 << 20)), general) << size << file;
      ASSERT_EQ(read_file(file, options, tiny_portion(1 << 20, size)), general) << size << file;
      ASSERT_EQ(read_file(file, options, {}, size + 15), general) << size << file;
    }
  }
}

TEST(Boundaries, ALongCommentThatEndsAPieceSpoilsNoKeyOfTheNext) {
  const Lines keys = random_keys(100);
  const std::string piece = join(keys) + "# " + std::string(5000, 'z') + "\n";
  std::string_view text = piece;
  std::vector<std::uint8_t> scalars(200 * ec::kScalarSize, 0x55);
  const std::span own = std::span(scalars).first(101 * ec::kScalarSize);
  EXPECT_EQ(cli::simd::decode_scalar_lines(text, own), 100);
  EXPECT_THAT(std::vector(scalars.begin() + std::ssize(own), scalars.end()), testing::Each(0x55));

  const Reading reading =
      read_file(join(Lines(64, piece), ""), {}, tiny_portion(1 << 20, piece.size() - 1));
  ASSERT_EQ(reading.rows.size(), 64 * keys.size());
  for (std::size_t row = 0; row < reading.rows.size(); ++row) {
    ASSERT_EQ(reading.rows[row], keys[row % keys.size()]) << row;
  }
}

TEST(Vectors, OfEveryWidthReadAndWriteHexAlike) {
  const std::string digits = random_keys(1)[0] + random_keys(2)[1] + "9f";
  // Each turn leaves out the best of the instruction sets that remain.
  for (std::int64_t targets = hwy::SupportedTargets(); targets != 0; targets &= targets - 1) {
    hwy::SetSupportedTargetsForTest(targets);
    for (const std::size_t size : {32, 33, 65}) {
      std::vector<std::uint8_t> value(size);
      std::string line(2 * size + 1, ' ');
      ASSERT_TRUE(cli::simd::decode_hex(digits.data(), value));
      EXPECT_EQ(std::string(value.begin(), value.end()), bytes(digits.substr(0, 2 * size)));
      cli::simd::encode_hex_lines(value, size, line.data());
      EXPECT_EQ(line, digits.substr(0, 2 * size) + "\n");
      for (int byte = 0; byte < 256; ++byte) {
        std::string changed = digits;
        changed[(byte + 7) % (2 * size)] = static_cast<char>(byte);
        EXPECT_EQ(cli::simd::decode_hex(changed.data(), value), std::isxdigit(byte) != 0);
      }
    }
    EXPECT_EQ(cli::simd::count_line_endings(join(Lines(100, "a\r\r\n"), "\n")), 300);
    EXPECT_EQ(cli::simd::find_line_ending(digits + "\r" + digits, 3), digits.size());
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
}  // namespace griffin::test
