/// What a call leaves of a private key anywhere in the process's memory.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <random>
#include <sstream>

#include "core/cpu.h"
#include "core/descriptor.h"
#include "core/interrupt.h"
#include "ec/support/job_call.h"

namespace griffin::test {
namespace {

/// The test holds its key only with every bit inverted, so that it never finds its own copy.
using InvertedKey = std::array<std::uint8_t, ec::kScalarSize>;

/// Sixteen bytes of the key in a row, in big-endian order or as the little-endian limbs hold them.
/// Or one of its words twice, as in the lanes of a vector when every row has that key.
bool holds_half_of(const InvertedKey& key, std::span<const std::uint8_t> memory) {
  constexpr int kHalf = ec::kScalarSize / 2;
  const auto holds = [&](auto first) {
    const auto is_inverse = [](std::uint8_t a, std::uint8_t b) { return (a ^ b) == 0xff; };
    return std::search(memory.begin(), memory.end(), first, first + kHalf, is_inverse) !=
           memory.end();
  };
  std::array<std::uint8_t, kHalf> in_lanes{};
  for (int i = 0; i < kHalf; ++i) in_lanes[i] = key[7 - i % 8];
  return holds(key.begin()) || holds(key.begin() + kHalf) || holds(key.rbegin()) ||
         holds(key.rbegin() + kHalf) || holds(in_lanes.cbegin());
}

/// Searches every writable mapping: all stacks, below their pointers too, and freed blocks.
class MemorySearch {
 public:
  /// The lines of /proc/self/maps where the key is.
  std::vector<std::string> find(const InvertedKey& key) {
    // First of all, before the search's own frames overwrite what the call left below this one.
    const auto frame = reinterpret_cast<off_t>(__builtin_frame_address(0));
    std::vector<std::string> places;
    if (holds_half_of(key, read(frame - kStackBytes, kStackBytes))) places.emplace_back("stack");

    std::ifstream maps("/proc/self/maps");
    for (std::string line; places.empty() && std::getline(maps, line);) {
      std::uint64_t begin = 0;
      std::uint64_t end = 0;
      char dash = 0;
      std::string permissions;
      std::istringstream(line) >> std::hex >> begin >> dash >> end >> permissions;
      // A sanitizer's shadow memory spans terabytes.
      if (!permissions.starts_with("rw") || end - begin > kLargestMapping) continue;
      for (auto at = static_cast<off_t>(begin); at < static_cast<off_t>(end); at += kPiece) {
        const off_t bytes = std::min(kPiece + ec::kScalarSize, static_cast<off_t>(end) - at);
        if (holds_half_of(key, read(at, bytes))) places.push_back(line);
      }
    }
    core::wipe(piece_.data(), std::ssize(piece_));
    return places;
  }

 private:
  static constexpr off_t kStackBytes = 64 << 10;
  static constexpr off_t kPiece = 1 << 20;
  static constexpr std::uint64_t kLargestMapping = 200 << 20;

  /// Empty for pages of zeros, which most of the threads' stacks are.
  std::span<const std::uint8_t> read(off_t address, off_t bytes) {
    const ssize_t got =
        std::max<ssize_t>(pread(memory_.number(), piece_.data(), bytes, address), 1);
    const bool zeros = piece_[0] == 0 && std::memcmp(piece_.data(), &piece_[1], got - 1) == 0;
    return {piece_.data(), zeros ? 0 : static_cast<std::size_t>(got)};
  }

  core::Descriptor memory_{open("/proc/self/mem", O_RDONLY | O_CLOEXEC)};
  Bytes piece_ = Bytes(kPiece + ec::kScalarSize);
};

InvertedKey draw_key(unsigned seed) {
  std::mt19937 random(seed);
  InvertedKey key{};
  for (std::uint8_t& byte : key) byte = static_cast<std::uint8_t>(random());
  return key;
}

/// A byte at a time, so that no register holds much of it.
void spell(const InvertedKey& key, Bytes& scalars) {
  for (std::size_t i = 0; i < scalars.size(); ++i) {
    static_cast<volatile std::uint8_t&>(scalars[i]) = ~key[i % key.size()];
  }
}

class EcResidue : public testing::Test {
 protected:
  void SetUp() override {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    GTEST_SKIP() << "a sanitizer moves frames, and maps more memory than can be searched";
#endif
  }
};

TEST_F(EcResidue, TheSearchFindsAKeyThatWasLeft) {
  const InvertedKey key = draw_key(1);
  Bytes scalar(ec::kScalarSize);
  spell(key, scalar);
  EXPECT_THAT(MemorySearch().find(key), testing::Not(testing::IsEmpty()));
}

struct ResidueCase {
  bool constant_time;
  ec::Verify verify;
  std::int64_t rows;
};

TEST_F(EcResidue, NoCallLeavesAKeyInMemory) {
  MemorySearch search;
  const Bytes point = points_of({7}, ec::Format::compressed);
  const ConstTensorView points(point.data(), DType::uint8, {std::ssize(point)});
  unsigned seed = 2;
  for (const ResidueCase& call : {ResidueCase{false, ec::Verify::sample, 1},
                                  {false, ec::Verify::all, 200},
                                  {false, ec::Verify::none, 200},
                                  {true, ec::Verify::sample, 1},
                                  {true, ec::Verify::none, 200}}) {
    const InvertedKey key = draw_key(seed++);
    Bytes secrets(call.rows * ec::kScalarSize);
    Bytes results(call.rows * points.numel());
    Bytes statuses(call.rows);
    const ConstTensorView scalars(secrets.data(), DType::uint8, {call.rows, ec::kScalarSize});
    const TensorView out(results.data(), DType::uint8, {call.rows, points.numel()});
    const TensorView status(statuses.data(), DType::uint8, {call.rows});
    const ec::Options options{.constant_time = call.constant_time, .verify = call.verify};
    const auto expect_no_residue = [&](const char* name, auto run) {
      spell(key, secrets);
      run();
      core::wipe(secrets.data(), std::ssize(secrets));
      const std::vector<std::string> places = search.find(key);
      EXPECT_THAT(places, testing::IsEmpty()) << name << ", case " << seed - 3;
      EXPECT_THAT(statuses, testing::Each(0));
    };
    expect_no_residue("public_keys", [&] { ec::public_keys(scalars, out, status, options); });
    expect_no_residue("multiply", [&] { ec::multiply(points, scalars, out, status, options); });
    expect_no_residue("tweak_add", [&] { ec::tweak_add(points, scalars, out, status, options); });
  }
}

TEST_F(EcResidue, NoScanLeavesItsKeyInMemory) {
  Ledger ledger({0, 1}, 50);
  ledger.open();
  ledger.pay(0);
  MemorySearch search;
  const InvertedKey key = draw_key(51);  // The ledger has left copies of its own.
  ScanCall call(ledger, kCpu);
  call.options.verify = ec::Verify::all;
  Bytes secret(ec::kScalarSize);
  spell(key, secret);
  call.scan_key.data = secret.data();
  call.run();
  core::wipe(secret.data(), std::ssize(secret));
  EXPECT_THAT(search.find(key), testing::IsEmpty());
}

TEST_F(EcResidue, NoInterruptedCallLeavesAKeyInMemory) {
  constexpr std::int64_t kRows = 4 << 20;
  MemorySearch search;
  const Bytes point = points_of({7}, ec::Format::compressed);
  Buffer out(kRows * std::ssize(point));
  Buffer status(kRows);
  unsigned seed = 100;
  for (const auto function : {ec::multiply, ec::tweak_add}) {
    for (const bool constant_time : {false, true}) {
      const InvertedKey key = draw_key(seed++);
      Bytes secret(ec::kScalarSize);
      spell(key, secret);
      {
        const core::InterruptScope scope([] { return true; });
        const ec::Options options{.constant_time = constant_time, .table_options = {.window = 8}};
        EXPECT_THROW(
            function({point.data(), DType::uint8, {33}}, {secret.data(), DType::uint8, {32}},
                     out.view(DType::uint8, {kRows, 33}), status.view(DType::uint8, {kRows}),
                     options, {}, {}),
            core::Interrupted);
      }
      core::wipe(secret.data(), std::ssize(secret));
      EXPECT_THAT(search.find(key), testing::IsEmpty()) << "case " << seed - 101;
    }
  }
}

}  // namespace
}  // namespace griffin::test
