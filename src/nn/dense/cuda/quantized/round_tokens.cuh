/// Rounds the input to fp8, for Hopper's tensor cores. A block takes a token.
#pragma once

#include "nn/common/cuda/packs.cuh"
#include "nn/common/cuda/pdl_launch.cuh"
#include "nn/dense/cuda/quantized/layout.h"

namespace griffin::nn::tiled {

inline constexpr int kRoundingThreads = 256;

/// A token's scale puts its largest element at 448. A row of `codes` has `slices` chunks, each in
/// the order of a weight's, and ends in zeros.
template <class Element>
__global__ void __launch_bounds__(kRoundingThreads)
    round_tokens_kernel([[maybe_unused]] ConstMatrix input, [[maybe_unused]] uint4* codes,
                        [[maybe_unused]] int slices, [[maybe_unused]] float* scales) {
#if GRIFFIN_HOPPER_CODE
  using Pack = cuda::Pack<Element>;
  const Element* token = cuda::row_of<Element>(input, blockIdx.x);
  const auto load = [&](int slice, int half) {
    const int column = slice * kSliceColumns + half * kOctet;
    return (column < input.columns ? Pack::load(token + column) : Pack{}).floats();
  };
  cuda::pdl_sync();

  float largest = 0;
  for (int slice = threadIdx.x; slice < slices; slice += kRoundingThreads) {
    const auto first = load(slice, 0);
    const auto second = load(slice, 1);
#pragma unroll
    for (int i = 0; i < kOctet; ++i)
      largest = fmaxf(largest, fmaxf(fabsf(first[i]), fabsf(second[i])));
  }
  // Magnitudes are ordered as their bits are.
  __shared__ unsigned of_warp[kRoundingThreads / ptx::kWarpThreads];
  unsigned bits = __reduce_max_sync(~0U, __float_as_uint(largest));
  if (ptx::lane_index() == 0) of_warp[threadIdx.x / ptx::kWarpThreads] = bits;
  __syncthreads();
  for (const unsigned other : of_warp) bits = max(bits, other);
  const float scale = fmaxf(__uint_as_float(bits) / 448, 0x1p-126F);
  const float inverse = 1 / scale;
  if (threadIdx.x == 0) scales[blockIdx.x] = scale;

  for (int slice = threadIdx.x; slice < slices; slice += kRoundingThreads) {
    const auto first = load(slice, 0);
    const auto second = load(slice, 1);
    const auto pair = [&](int i) -> std::uint32_t {
      std::uint16_t both = 0;
      asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;"
          : "=h"(both)
          : "f"(second[i] * inverse), "f"(first[i] * inverse));
      return both;
    };
    const auto word = [&](int i) { return pair(2 * i) | pair(2 * i + 1) << 16; };
    codes[std::int64_t{blockIdx.x} * slices + slice] = {word(0), word(1), word(2), word(3)};
  }
#else
  __trap();
#endif
}

}  // namespace griffin::nn::tiled
