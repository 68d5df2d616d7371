#include "ec/run/verify.h"

#include <algorithm>
#include <cstring>
#include <random>
#include <vector>

#include "core/cpu.h"
#include "core/fail.h"
#include "core/secret.h"
#include "core/wipe_guard.h"
#include "ec/ops/reference.h"

namespace griffin::ec {
namespace {

/// One row in this many is sampled, which costs the CPU's own kernels about 1%...
constexpr std::int64_t kRowsPerSample = 2048;
/// ...up to this many a chunk, which take a fraction of the time that a GPU needs for it.
constexpr std::int64_t kMostSamples = 4;

bool matches_oracle(const Operation& operation, const core::Columns& row) {
  std::int64_t size = 0;
  for (const core::Column& column : row.list) size += column.is_output ? column.width : 0;
  std::vector<std::uint8_t> expected(size);
  const core::WipeGuard guard(expected.data(), size);
  Job again(row);
  for (std::uint8_t* next = expected.data(); core::Column & column : again.list) {
    if (column.is_output) column.data = std::exchange(next, next + column.width);
  }
  operation.oracle(again);

  // No early exit: an output may be a secret.
  int difference = 0;
  for (const std::uint8_t* next = expected.data(); const core::Column& column : row.list) {
    for (int i = 0; column.is_output && i < column.width; ++i) {
      difference |= column.row(0)[i] ^ *next++;
    }
  }
  return core::declassified(difference == 0);
}

}  // namespace

std::int64_t verify(const Operation& operation, const core::Columns& columns, core::Range chunk,
                    Verify mode) {
  if (mode == Verify::none || chunk.size() == 0) return 0;
  const auto verify_row = [&](std::int64_t row) {
    if (matches_oracle(operation, columns.slice({row, row + 1}))) return;
    core::fail(ErrorCode::check_failed, operation.name,
               "verification failed: the row at index {} differs from libsecp256k1's. Trust no "
               "result of this call",
               row);
  };
  if (mode == Verify::all) {
    reference::for_each_row(chunk, verify_row);
    return chunk.size();
  }
  const auto samples =
      static_cast<int>(std::min(core::ceil_div(chunk.size(), kRowsPerSample), kMostSamples));
  core::run_workers(samples, [&](int sample) {
    thread_local std::mt19937_64 random{std::random_device{}()};
    const core::Range share = core::share_of(chunk.size(), samples, sample);
    const std::int64_t row =
        chunk.begin + std::uniform_int_distribution(share.begin, share.end - 1)(random);
    reference::for_each_row({row, row + 1}, verify_row);
  });
  return samples;
}

std::int64_t count_invalid(const Operation& operation, const core::Columns& columns,
                           core::Range chunk) {
  const auto specs = operation.operands();
  const auto spec = std::ranges::find(specs, ColumnSpec::Type::status, &ColumnSpec::type);
  if (spec == specs.end() || chunk.size() == 0) return 0;
  const std::uint8_t* const first = columns.list[spec - specs.begin()].row(chunk.begin);
  // Mostly each equals the next, and memcmp finds that out fast enough to keep up with a GPU.
  if (*first == 0 && std::memcmp(first, first + 1, chunk.size() - 1) == 0) return 0;
  return chunk.size() - std::count(first, first + chunk.size(), 0);
}

}  // namespace griffin::ec
