// The reader of key files. The first two bytes choose the options and where the boundaries fall,
// and the rest is the file, in which each K stands for a key's digits.
#include <cstdlib>
#include <string>

#include "cli/read/looks.h"
#include "tests/cli/reading.h"

namespace griffin::test {
namespace {

using cli::Spelling;

constexpr std::string_view kKey =
    "79be667ef9dcbbac55a06295ce870b07029bfcdb2dce28d959f2815b16f81798";

cli::ReadOptions options_from(unsigned bits) {
  cli::ReadOptions options{.spelling = static_cast<Spelling>(bits & 3),
                           .marks_invalid = (bits & 4) != 0};
  const unsigned operands = bits >> 3 & 3;
  options.has_point = operands >= 2;
  options.has_scalar = operands != 3;
  if (options.spelling == Spelling::bin) return options;
  if ((bits & 32) != 0)
    (options.has_scalar ? options.scalar_column : options.point_column) =
        operands == 1 ? "2" : "key";
  if ((bits & 64) != 0) options.kept_column = (bits & 128) != 0 ? "id" : "1";
  return options;
}

void require(bool holds) {
  if (!holds) std::abort();
}

void check(unsigned bits, unsigned size, std::string_view pattern) {
  std::string file;
  for (const char character : pattern)
    file += character == 'K' ? kKey : std::string_view(&character, 1);
  const cli::ReadOptions options = options_from(bits);

  const Reading general = read_file(file, options, {.uses_fast_path = false});
  require(!cli::holds_key_digits(general.error + general.notes));
  require(read_file(file, options, tiny_portion(1 + size, 1 + size % 97)) == general);

  // Ranks may refuse a file whose quoted cells hide where its rows end, but never misread it.
  const Reading in_parts = read_file(file, options, {}, 16 + size + std::ssize(file) / 8);
  require(in_parts == general || in_parts.error.find("quote") != std::string::npos);
}

}  // namespace
}  // namespace griffin::test

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size >= 2)
    griffin::test::check(data[0], data[1], {reinterpret_cast<const char*>(data) + 2, size - 2});
  return 0;
}
