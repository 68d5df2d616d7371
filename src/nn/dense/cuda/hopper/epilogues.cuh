/// The GEMM's fused epilogue, on a warp's accumulators. `row` and `column` are those of the warp's
/// first result. Call these only under `#if GRIFFIN_HOPPER_CODE`.
#pragma once

#include <cmath>

#include "core/cuda/ptx/wgmma.cuh"
#include "nn/common/cuda/activations.cuh"
#include "nn/common/cuda/packs.cuh"
#include "nn/dense/cuda/hopper/gemm_kernel.h"

namespace griffin::nn::hopper {

__device__ __forceinline__ bool reads_through_l1(const GemmArguments& arguments) {
  return arguments.bias != nullptr || arguments.residual.data != nullptr;
}

/// From each 8 columns of a row, the two that this thread has accumulators for. Those from `end` on
/// are zeros.
template <class Element, int kCount>
__device__ __forceinline__ void load_pairs(const Element* row, int column, int end,
                                           std::uint32_t (&pairs)[kCount]) {
  const auto* own = reinterpret_cast<const std::uint32_t*>(row + column) + ptx::lane_index() % 4;
#pragma unroll
  for (int i = 0; i < kCount; ++i) pairs[i] = 8 * i < end - column ? own[4 * i] : 0;
}

/// Accumulators that start from the bias need no registers or additions for it later.
template <class Element, int kN, int kStrips>
__device__ __forceinline__ void start_from_bias(const GemmArguments& arguments, int column,
                                                ptx::Accumulators<kN> (&strips)[kStrips]) {
  std::uint32_t pairs[kN / 8];
  load_pairs(static_cast<const Element*>(arguments.bias), column, arguments.columns, pairs);
#pragma unroll
  for (int i = 0; i < kN / 2; ++i) {
    const float2 bias = cuda::Pair<Element>::widen(pairs[i / 4]);
#pragma unroll
    for (ptx::Accumulators<kN>& acc : strips) acc.values[i] = i % 2 == 0 ? bias.x : bias.y;
  }
}

/// Has the residual in L2 by the end of the mainloop.
template <class Element, int kN>
__device__ __forceinline__ void prefetch_residual(const ConstMatrix& residual, int row,
                                                  int column) {
  constexpr int kLine = 128 / sizeof(Element);
  row += ptx::lane_index() % kSlabRows;
  if (row >= residual.rows) return;
#pragma unroll 1
  for (int at = ptx::lane_index() / kSlabRows * kLine; at < kN; at += 2 * kLine) {
    if (column + at >= residual.columns) return;
    ptx::prefetch_l2(cuda::row_of<Element>(residual, row) + column + at);
  }
}

/// All that comes before a tile's mainloop. The strips are 64 rows apart. With split-K, only one
/// block `takes_bias`.
template <class Element, bool kGated, int kN, int kStrips>
__device__ __forceinline__ void init_accumulators(const GemmArguments& arguments, int row,
                                                  int column, bool takes_bias,
                                                  ptx::Accumulators<kN> (&strips)[kStrips]) {
  if (!kGated && arguments.residual.data != nullptr) {
#pragma unroll 1
    for (int strip = 0; strip < kStrips; ++strip) {
      prefetch_residual<Element, kN>(arguments.residual, row + strip * ptx::kWgmmaM, column);
    }
  }
  if (!kGated && takes_bias && arguments.bias != nullptr)
    return start_from_bias<Element>(arguments, column, strips);
#pragma unroll
  for (ptx::Accumulators<kN>& acc : strips) acc = {};
}

template <class Element, int kColumns>
__device__ __forceinline__ void add_residual(const GemmArguments& arguments, int row, int column,
                                             ptx::Accumulators<kColumns>& results) {
  std::uint32_t pairs[2][kColumns / 8];
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const int own_row = row + ptx::lane_index() / 4 + 8 * half;
    load_pairs(cuda::row_of<Element>(arguments.residual, own_row), column,
               own_row < arguments.residual.rows ? arguments.columns : 0, pairs[half]);
  }
#pragma unroll
  for (int i = 0; i < kColumns / 2; i += 2) {
    const float2 residual = cuda::Pair<Element>::widen(pairs[i / 2 % 2][i / 4]);
    results.values[i] += residual.x;
    results.values[i + 1] += residual.y;
  }
}

/// Calls `use(function)` with the activation. It is chosen as the kernel runs, which spares more
/// copies of every kernel, and alike functions share their code.
template <class Element, class Use>
__device__ __forceinline__ void with_activation(Epilogue epilogue, const Use& use) {
  if (epilogue == Epilogue::gelu_erf) return use([](float x) { return cuda::gelu<Element>(x); });
  if (epilogue == Epilogue::gelu_tanh || epilogue == Epilogue::silu) {
    const auto logistic =
        epilogue == Epilogue::silu ? cuda::Logistic::of_silu() : cuda::Logistic::of_gelu_tanh();
    return use([logistic](float x) { return logistic.times(x); });
  }
  const float floor = epilogue == Epilogue::relu ? 0 : -INFINITY;
  use([floor](float x) { return cuda::at_least(x, floor); });
}

template <class Element, int kColumns>
__device__ __forceinline__ void activate(Epilogue epilogue, ptx::Accumulators<kColumns>& results) {
  if (epilogue == Epilogue::none) return;
  with_activation<Element>(epilogue, [&](auto function) {
#pragma unroll
    for (float& value : results.values) value = function(value);
  });
}

/// Calls `write(results, top, left)` for each kColumns of each strip. Each kind of epilogue is one
/// stretch of code: a choice for every slab costs a GELU layer up to 12% in instruction misses.
template <class Element, bool kGated, int kColumns, int kN, int kStrips, class Write>
__device__ __forceinline__ void finish(const GemmArguments& arguments, int row, int column,
                                       const ptx::Accumulators<kN> (&strips)[kStrips],
                                       const Write& write) {
  const auto write_all = [&](auto result_of, bool has_residual) {
#pragma unroll
    for (int strip = 0; strip < kStrips; ++strip) {
      const int top = row + strip * ptx::kWgmmaM;
#pragma unroll
      for (int left = 0; left < (kGated ? kN / 2 : kN); left += kColumns) {
        ptx::Accumulators<kColumns> results;
#pragma unroll
        for (int i = 0; i < kColumns / 2; ++i) {
          results.values[i] = result_of(&strips[strip].values[left / 2 + i]);
        }
        if (__builtin_expect(has_residual, false)) {
          add_residual<Element>(arguments, top, column + left, results);
        }
        write(results, top, left);
      }
    }
  };
  if constexpr (kGated) {
    // A gate fills the left half of the tile, so one thread holds both accumulators of each result.
    write_all([](const float* acc) { return cuda::silu(acc[0]) * acc[kN / 4]; }, false);
  } else {
    const bool has_residual = arguments.residual.data != nullptr;
    if (arguments.epilogue == Epilogue::none && !has_residual) {
      return write_all([](const float* acc) { return *acc; }, false);
    }
    with_activation<Element>(arguments.epilogue, [&](auto function) {
      write_all([&](const float* acc) { return function(*acc); }, has_residual);
    });
  }
}

}  // namespace griffin::nn::hopper
