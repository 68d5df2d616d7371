// Reads key files under Valgrind's memcheck with every digit of their keys marked undefined, so
// that a branch or an address that depends on one is reported. With an argument it reads keys in a
// way that must be.
#include <cstdio>

#if __has_include(<valgrind/memcheck.h>)
#include <fmt/core.h>
#include <hwy/targets.h>
#include <sys/mman.h>
#include <unistd.h>
#include <valgrind/memcheck.h>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <string>
#include <vector>

#include "cli/read/reader.h"

namespace griffin::test {
namespace {

using cli::Spelling;
using Scalar = std::array<std::uint8_t, ec::kScalarSize>;

/// One key, in each spelling.
constexpr Scalar kKey{0x0c, 0x28, 0xfc, 0xa3, 0x86, 0xc7, 0xa2, 0x27, 0x60, 0x0b, 0x2f,
                      0xe5, 0x0b, 0x7c, 0xae, 0x11, 0xec, 0x86, 0xd3, 0xbf, 0x1f, 0xbe,
                      0x47, 0x1b, 0xe8, 0x98, 0x27, 0xe1, 0x9d, 0x72, 0xaa, 0x1d};
const std::string kHex = "0c28fca386c7a227600b2fe50b7cae11EC86D3BF1FBE471BE89827E19D72AA1D";
const std::string kDecimal =
    "5500171714335001507730457227127633683517613019341760098818554179534751705629";
const std::string kPoint = "0279be667ef9dcbbac55a06295ce870b07029bfcdb2dce28d959f2815b16f81798";

/// In a pattern, @ is the key, and ! is one that has lost a digit.
struct File {
  std::string head;
  std::string rows;
  cli::ReadOptions options{};
  std::string key = kHex;
};

std::vector<bool> is_secret;  // For each byte of the file that is being read.

std::string write_out(const File& file, int repeats) {
  std::string pattern = file.head;
  for (int i = 0; i < repeats; ++i) pattern += file.rows;
  std::string text;
  is_secret.clear();
  for (const char character : pattern) {
    const bool is_key = character == '@' || character == '!';
    text += is_key ? file.key.substr(character == '!' ? 1 : 0) : std::string(1, character);
    is_secret.resize(text.size(), is_key);
  }
  return text;
}

void require(bool holds, const File& file, const char* what) {
  if (!holds) throw std::runtime_error(fmt::format("{}: {}", file.rows, what));
}

/// Returns how many keys there were.
std::int64_t check_keys(cli::Batch& batch, const File& file) {
  for (std::int64_t line = 0; line < batch.size(); ++line) {
    if (batch.lines[line] != cli::Line::row) continue;
    Scalar undefined_bits{};
    static_cast<void>(VALGRIND_GET_VBITS(batch.scalar(line), undefined_bits.data(), kKey.size()));
    require(std::ranges::count(undefined_bits, 0) == 0, file, "part of a key was declassified");
    VALGRIND_MAKE_MEM_DEFINED(batch.scalar(line), kKey.size());
    require(std::equal(kKey.begin(), kKey.end(), batch.scalar(line)), file, "a key is wrong");
  }
  return std::ranges::count(batch.lines, cli::Line::row);
}

void read_keys(const File& file, bool in_parts) {
  constexpr int kRepeats = 20;
  const std::string text = write_out(file, kRepeats);
  const std::int64_t size = std::ssize(text);
  const core::Descriptor memory(memfd_create("keys", 0));
  require(write(memory.number(), text.data(), size) == size, file, "cannot write it");
  cli::Input input(fmt::format("/proc/self/fd/{}", memory.number()));
  const cli::Portion portion{.bytes = 1000, .piece = 500};
  const auto reader = open_reader(input, file.options, portion);
  std::int64_t keys = 0;
  const std::int64_t part = in_parts ? size / 3 : size;
  for (std::int64_t start = reader->preamble().size; start < size; start += part) {
    if (in_parts) reader->select({start, std::min(start + part, size)});
    for (cli::Batch batch; !batch.is_last; keys += check_keys(batch, file)) {
      reader->read(batch, portion);
      require(!batch.refusal, file, "it was refused");
    }
  }
  require(keys == kRepeats * std::ranges::count(file.rows, '@'), file, "keys are missing");
}

void read_every_layout() {
  const std::vector<File> files{
      {"", "@\n"},
      {"\xef\xbb\xbf", "0x@\r\n"},
      {"# Export\nkey\n", "@\r  '@' # note\n\n# !\n!\n", {.marks_invalid = true}},
      {"Title\nid,key\n",
       "\"a\nb\",\"@\"\n#1,@\n2,!\n",
       {.kept_column = "id", .marks_invalid = true}},
      {"id,key\n", std::string(64, '7') + ",@\n", {.kept_column = "id"}},
      {" id | key\n----+----\n", "  1 | \\x@\n"},
      {"", "1,'al',X'@'\n"},
      {"", "Bob Smith  @\n"},
      {"", kPoint + ";@\n", {.has_point = true}},
      {"scalar\tpoint\n", "@\t" + kPoint.substr(2) + "\n", {.has_point = true}},
      {"", "@\n", {.spelling = Spelling::hex}, kHex.substr(1)},
      {"", "@\n", {.spelling = Spelling::dec}, kDecimal},
      {"id,key\n", "7,@\n", {.spelling = Spelling::dec, .kept_column = "id"}, kDecimal},
      {"", "@", {.spelling = Spelling::bin}, {kKey.begin(), kKey.end()}}};
  // Each turn leaves out the best of the instruction sets that remain.
  for (std::int64_t targets = hwy::SupportedTargets(); targets != 0; targets &= targets - 1) {
    hwy::SetSupportedTargetsForTest(targets);
    for (const File& file : files) {
      for (const bool in_parts : {false, true}) read_keys(file, in_parts);
    }
  }
}

/// The usual way to parse hex.
int read_leakily() {
  std::string text = write_out({"", "@"}, 1);
  const core::Descriptor memory(memfd_create("keys", 0));
  if (write(memory.number(), text.data(), text.size()) != std::ssize(text)) return 1;
  cli::Input(fmt::format("/proc/self/fd/{}", memory.number())).read(text);
  return cli::is_hex(text) ? 0 : 1;
}

}  // namespace

// The linker sends the reader's calls here.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" ssize_t __real_pread(int file, void* buffer, std::size_t size, off_t offset);
extern "C" ssize_t __wrap_pread(int file, void* buffer, std::size_t size, off_t offset) {
  const ssize_t bytes = __real_pread(file, buffer, size, offset);
  for (ssize_t i = 0; i < bytes; ++i) {
    if (is_secret[offset + i]) VALGRIND_MAKE_MEM_UNDEFINED(static_cast<char*>(buffer) + i, 1);
  }
  return bytes;
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

}  // namespace griffin::test

int main(int argc, char** /*argv*/) try {
  if (argc > 1) return griffin::test::read_leakily();
  griffin::test::read_every_layout();
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
#else
int main() { return std::fputs("built without Valgrind's headers\n", stderr) >= 0 ? 1 : 2; }
#endif
