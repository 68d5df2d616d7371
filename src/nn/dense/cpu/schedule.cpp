#include "nn/dense/cpu/schedule.h"

#include <algorithm>

namespace griffin::nn::cpu {
namespace {

using core::ceil_div;

/// Waking a thread takes about as long as this many multiply-adds.
constexpr double kLeastWorkPerThread = 1 << 17;

/// Reading a weight from memory takes as long as multiplying it by this many rows.
constexpr std::int64_t kRowsPerRead = 8;

/// A helper must first fetch the block, in which time its owner would finish fewer strips than
/// this.
constexpr std::int64_t kLeastStripsToHelpWith = 4;

}  // namespace

int thread_count(const GemmShape& shape, int available) {
  const double work = static_cast<double>(std::max(shape.m, kRowsPerRead)) *
                      static_cast<double>(shape.n) * static_cast<double>(shape.k) *
                      weight_count(shape.epilogue);
  return static_cast<int>(std::clamp<double>(work / kLeastWorkPerThread, 1, available));
}

std::int64_t shared_band_rows(const GemmShape& shape, int threads) {
  const std::int64_t weight_bytes =
      shape.n * weight_count(shape.epilogue) * element_size(shape.dtype);
  const auto bytes_read = [&](std::int64_t bands) {
    return shape.m * element_size(DType::float32) / bands + weight_bytes * bands / threads;
  };
  std::int64_t best = 1;
  for (std::int64_t bands = 2; bands <= threads && shape.m / bands > kMostRowsInPlace; ++bands) {
    if (threads % bands == 0 && bytes_read(bands) < bytes_read(best)) best = bands;
  }
  return core::round_up(ceil_div(shape.m, best), kStripRows);
}

std::int64_t gemv_block_columns(std::int64_t columns, int threads) {
  const auto longest_share = [&](std::int64_t width) {
    return ceil_div(ceil_div(columns, width), threads) * width;
  };
  const bool is_even = 10 * longest_share(kBlockColumns) <= 11 * longest_share(kPanelColumns);
  return is_even ? kBlockColumns : kPanelColumns;
}

bool reads_in_place(WeightLayout layout, DType dtype, std::int64_t rows, std::int64_t columns) {
  if (layout == WeightLayout::panels) return rows <= kMostRowsInPlace || dtype == DType::float32;
  return rows <= kStripRows && columns == kBlockColumns;
}

Schedule::Schedule(const GemmShape& shape, int threads, std::int64_t band_rows,
                   std::int64_t block_columns)
    : shape_(shape),
      block_columns_(block_columns),
      strips_(ceil_div(shape.m, kStripRows)),
      blocks_(ceil_div(shape.n, block_columns)),
      band_strips_(ceil_div(strips_, ceil_div(shape.m, band_rows))),
      shares_(threads) {
  for (int thread = 0; thread < threads; ++thread) {
    const core::Range share = core::share_of(strips_ * blocks_, threads, thread);
    shares_[thread].next.store(share.begin, std::memory_order_relaxed);
    shares_[thread].end = share.end;
  }
}

std::optional<Piece> Schedule::take(int thread) {
  for (std::size_t distance = 0; distance < shares_.size(); ++distance) {
    Share& share = shares_[(thread + distance) % shares_.size()];
    if (auto piece = take_from(share, distance == 0 ? 1 : kLeastStripsToHelpWith)) return piece;
  }
  return std::nullopt;
}

std::optional<Piece> Schedule::take_from(Share& share, std::int64_t least) const {
  std::int64_t next = share.next.load(std::memory_order_relaxed);
  while (share.end - next >= least) {
    // A third of what is left, so that even a thread at half speed leaves enough to the others.
    const Piece piece = piece_at(next, ceil_div(share.end - next, 3));
    const std::int64_t after = next + ceil_div(piece.rows.size(), kStripRows);
    if (share.next.compare_exchange_weak(next, after, std::memory_order_relaxed)) return piece;
  }
  return std::nullopt;
}

Piece Schedule::piece_at(std::int64_t first, std::int64_t count) const {
  const std::int64_t band_top = first / (band_strips_ * blocks_) * band_strips_;
  const std::int64_t height = std::min(band_strips_, strips_ - band_top);
  const std::int64_t in_band = first - band_top * blocks_;
  const std::int64_t top = band_top + in_band % height;
  const std::int64_t bottom = std::min(top + count, band_top + height);
  const std::int64_t left = in_band / height * block_columns_;
  return {{top * kStripRows, std::min(bottom * kStripRows, shape_.m)},
          {left, std::min(left + block_columns_, shape_.n)}};
}

}  // namespace griffin::nn::cpu
