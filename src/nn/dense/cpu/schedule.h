#pragma once

#include <atomic>
#include <optional>
#include <vector>

#include "core/partition.h"
#include "nn/dense/cpu/blocking.h"
#include "nn/dense/gemm.h"

namespace griffin::nn::cpu {

/// As many threads as the work repays. It never shrinks as rows are added.
int thread_count(const GemmShape& shape, int available);

/// The height of band at which each thread reads the least of the input and the weights together.
std::int64_t shared_band_rows(const GemmShape& shape, int threads);

/// The columns in a block for few rows: a panel's if whole blocks would leave threads idle.
std::int64_t gemv_block_columns(std::int64_t columns, int threads);

/// Whether a product of `rows` reads a block of `columns` weights where it lies.
bool reads_in_place(WeightLayout layout, DType dtype, std::int64_t rows, std::int64_t columns);

/// The results that come of some rows of a band and one block's columns.
struct Piece {
  core::Range rows;
  core::Range columns;
};

/// Divides a GEMM among threads, with work stealing. Strips are counted block after block and band
/// after band, and each thread owns a contiguous share of them, so it needs few blocks. A thread
/// that is done helps the others, because cores differ in speed: some are smaller, and some are
/// shared.
class Schedule {
 public:
  /// `band_rows` is a multiple of kStripRows.
  Schedule(const GemmShape& shape, int threads, std::int64_t band_rows = kBandRows,
           std::int64_t block_columns = kBlockColumns);

  /// A piece that nobody has had, until there is none for this thread. Any threads may call at
  /// once.
  std::optional<Piece> take(int thread);

 private:
  struct alignas(64) Share {
    std::atomic<std::int64_t> next;
    std::int64_t end;
  };

  /// Takes a piece if at least `least` strips are left.
  std::optional<Piece> take_from(Share& share, std::int64_t least) const;

  /// From strip `first` on, for `count` strips or to the end of its block.
  [[nodiscard]] Piece piece_at(std::int64_t first, std::int64_t count) const;

  GemmShape shape_;
  std::int64_t block_columns_;
  std::int64_t strips_;
  std::int64_t blocks_;
  std::int64_t band_strips_;
  std::vector<Share> shares_;
};

}  // namespace griffin::nn::cpu
