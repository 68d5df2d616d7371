/// How the CPU cuts up a product, and shares it among threads.
///
/// Weights are read as panels: kPanelColumns rows of a weight matrix, transposed, so that each step
/// of depth is one line of adjacent values. WeightLayout::panels is all of a matrix's panels one
/// after another, filled up with zeros to whole blocks. It is the same for every instruction set.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/partition.h"
#include "nn/gemm.h"

namespace griffin::nn::cpu {

/// One cache line of float32.
inline constexpr std::int64_t kPanelColumns = 16;

/// A strip is the rows whose sums are in registers together. Six rows by two vectors fill AVX2's 16
/// registers, and six by four fill AVX-512's 32.
inline constexpr std::int64_t kStripRows = 6;

/// A block of weights stays in L2 while strips of input pass by. With a gate it takes 384 KiB.
inline constexpr std::int64_t kBlockColumns = 64;
inline constexpr std::int64_t kBlockDepth = 768;

/// A band of rows meets every block before the next band starts. It is long enough to repay
/// fetching a block, and short enough that its unfinished sums stay in cache.
inline constexpr std::int64_t kBandRows = 96 * kStripRows;

/// Waking a thread takes about as long as this many multiply-adds.
inline constexpr double kLeastWorkPerThread = 1 << 17;

/// The results that come of some rows of a band and one block's columns.
struct Piece {
  core::Range rows;
  core::Range columns;
};

/// It never shrinks as rows are added.
constexpr int thread_count(const GemmShape& shape, int available) {
  const double work = static_cast<double>(shape.rows) * static_cast<double>(shape.columns) *
                      static_cast<double>(shape.depth) * weight_count(shape.epilogue);
  return static_cast<int>(std::clamp<double>(work / kLeastWorkPerThread, 1, available));
}

/// Calls `work` with each of one thread's pieces. A band's strips are counted block after block,
/// and the thread takes a contiguous share: so shares are even, and each needs few blocks.
template <class Work>
void for_each_piece(const GemmShape& shape, int threads, int thread, const Work& work) {
  const std::int64_t bands = core::ceil_div(shape.rows, kBandRows);
  const std::int64_t blocks = core::ceil_div(shape.columns, kBlockColumns);
  for (std::int64_t index = 0; index < bands; ++index) {
    const core::Range band = core::share_of(shape.rows, bands, index, kStripRows);
    const std::int64_t strips = core::ceil_div(band.size(), kStripRows);
    const core::Range share = core::share_of(blocks * strips, threads, thread);
    for (std::int64_t next = share.begin; next < share.end;) {
      const std::int64_t count = std::min(strips - next % strips, share.end - next);
      const std::int64_t top = band.begin + next % strips * kStripRows;
      const std::int64_t left = next / strips * kBlockColumns;
      work(Piece{{top, std::min(top + count * kStripRows, band.end)},
                 {left, std::min(left + kBlockColumns, shape.columns)}});
      next += count;
    }
  }
}

}  // namespace griffin::nn::cpu
