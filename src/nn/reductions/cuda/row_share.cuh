#pragma once

#include "core/cuda/ptx/warp.cuh"
#include "nn/common/cuda/packs.cuh"
#include "nn/reductions/jobs.h"
#include "nn/reductions/plan.h"

namespace griffin::nn::reductions {

/// One thread's share of a row: every blockDim.x-th pack, with any residual added. It touches no
/// other thread's elements, and writes each only after its last read, so an output may be an input.
template <class Element, RowAccess kAccess, bool kMayHaveResidual>
class RowShare {
 public:
  static constexpr bool kHeld = kAccess == RowAccess::held;
  static constexpr int kCount = kAccess == RowAccess::unpacked ? 1 : cuda::kFullPack<Element>;
  using Pack = cuda::Pack<Element, kCount>;
  using Values = cuda::Floats<kCount>;
  using Column = std::conditional_t<kHeld, int, std::int64_t>;

  /// A thread beyond the last row has an empty share, and still takes part in reductions.
  __device__ RowShare(const Rows& job, int rows_ahead)
      : job_(job),
        row_(std::int64_t{blockIdx.x} * blockDim.y + threadIdx.y),
        columns_(row_ < job.x.rows ? static_cast<Column>(job.x.columns) : 0) {
    if constexpr (kHeld) {
      asm volatile("" : "+r"(columns_));  // Or it would be recomputed for each pack.
      load(threadIdx.x * kCount, rows_ahead);
    }
  }

  /// Calls `visit(values, column)` for each pack. Changes last only if the row is held.
  template <class Visit>
  __device__ void for_each(const Visit& visit) {
    Column first = threadIdx.x * kCount;
    do {
      if constexpr (!kHeld) load(first);
#pragma unroll
      for (int i = 0; i < kPacks; ++i) {
        if (column(first, i) < columns_) visit(values_[i], column(first, i));
      }
      first = column(first, kPacks);
    } while (!kHeld && first < columns_);
  }

  /// The last pass: `transform(values, column)` turns each pack into the result.
  template <class Transform>
  __device__ void finish(const Transform& transform) {
    Element* out = row_in(job_.out);
    for_each([&](Values& values, Column at) {
      if (!kHeld && kMayHaveResidual && job_.residual_out.data) {
        Pack::rounded(values).store(row_in(job_.residual_out) + at);
      }
      transform(values, at);
      Pack::rounded(values).store(out + at);
    });
  }

  /// A pack of the weight or the bias, or `absent` if there is none.
  __device__ static Values read(const void* row, Column at, Pack absent) {
    return (row ? Pack::load(static_cast<const Element*>(row) + at) : absent).floats();
  }

 private:
  static constexpr int kPacks = kAccess == RowAccess::unpacked ? 2 * kRowPacks : kRowPacks;

  __device__ static Column column(Column first, int pack) {
    return first + static_cast<int>(pack * blockDim.x * kCount);
  }

  /// Hides where the address came from, or the compiler would work it out again for each pack.
  template <class Void>
  __device__ auto* row_in(const BasicMatrix<Void>& matrix) const {
    auto* row = cuda::row_of<Element>(matrix, row_);
    asm volatile("" : "+l"(row));
    __builtin_assume(__isGlobal(row));
    return row;
  }

  /// It also has L2 fetch the row `rows_ahead` further on. Memory then stays busy while this block
  /// and its neighbours compute.
  __device__ void fetch(const ConstMatrix& from, Column first, int rows_ahead,
                        Pack (&packs)[kPacks]) const {
    const Element* row = row_in(from);
#pragma unroll
    for (int i = 0; i < kPacks; ++i) {
      if (column(first, i) < columns_) packs[i] = Pack::load(row + column(first, i));
    }
    const Column own = first * kPacks;
    if (rows_ahead > 0 && row_ + rows_ahead < from.rows && own < columns_) {
      ptx::prefetch_l2(row + rows_ahead * from.pitch + own);
    }
  }

  __device__ void put(const Pack (&packs)[kPacks], Column first, const Matrix& to) const {
    Element* row = row_in(to);
#pragma unroll
    for (int i = 0; i < kPacks; ++i) {
      if (column(first, i) < columns_) packs[i].store(row + column(first, i));
    }
  }

  __device__ void load(Column first, int rows_ahead = 0) {
    Pack packs[kPacks] = {};
    fetch(job_.x, first, rows_ahead, packs);
    if (kMayHaveResidual && job_.residual.data) {
      Pack residuals[kPacks] = {};
      fetch(job_.residual, first, rows_ahead, residuals);
#pragma unroll
      for (int i = 0; i < kPacks; ++i) {
        Values sums = packs[i].floats();
        const Values addends = residuals[i].floats();
#pragma unroll
        for (int j = 0; j < kCount; ++j) sums[j] += addends[j];
        packs[i] = Pack::rounded(sums);
      }
      if (kHeld && job_.residual_out.data) put(packs, first, job_.residual_out);
    }
#pragma unroll
    for (int i = 0; i < kPacks; ++i) values_[i] = packs[i].floats();
  }

  const Rows& job_;
  std::int64_t row_;
  Column columns_;
  Values values_[kPacks];
};

}  // namespace griffin::nn::reductions
