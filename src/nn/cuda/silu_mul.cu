#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>

#include "core/cuda/launch.h"
#include "core/partition.h"
#include "nn/cuda/activations.cuh"
#include "nn/cuda/backend.h"

namespace griffin::nn::cuda {
namespace {

constexpr int kThreads = 256;
constexpr std::int64_t kMostGridRows = 65535;

template <class Element, int kCount>
struct alignas(kCount * sizeof(Element)) Vector {
  Element values[kCount];
};

/// A thread takes one vector of a row.
template <class Element, int kCount>
__global__ void __launch_bounds__(kThreads)
    silu_mul_kernel(ConstMatrix gate, ConstMatrix up, Matrix out) {
  using Values = Vector<Element, kCount>;
  const std::int64_t column = (std::int64_t{blockIdx.x} * kThreads + threadIdx.x) * kCount;
  if (column >= out.columns) return;
  for (std::int64_t row = blockIdx.y; row < out.rows; row += gridDim.y) {
    const auto index = [&](std::int64_t pitch) { return (row * pitch + column) / kCount; };
    const Values gates = static_cast<const Values*>(gate.data)[index(gate.pitch)];
    Values result = static_cast<const Values*>(up.data)[index(up.pitch)];
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      result.values[i] = Element(silu(float(gates.values[i])) * float(result.values[i]));
    }
    static_cast<Values*>(out.data)[index(out.pitch)] = result;
  }
}

template <class Element>
void launch_silu_mul(std::string_view operation, const ConstMatrix& gate, const ConstMatrix& up,
                     const Matrix& out, StreamView stream) {
  constexpr int kCount = kVectorBytes / sizeof(Element);
  const bool in_vectors = out.columns % kCount == 0;
  const dim3 grid(core::ceil_div(out.columns, kThreads * (in_vectors ? kCount : 1)),
                  std::min(out.rows, kMostGridRows));
  core::cuda::launch({.operation = operation,
                      .kernel = "silu_mul",
                      .grid = grid,
                      .block = kThreads,
                      .stream = stream},
                     in_vectors ? silu_mul_kernel<Element, kCount> : silu_mul_kernel<Element, 1>,
                     gate, up, out);
}

}  // namespace

void silu_mul(std::string_view operation, const ConstMatrix& gate, const ConstMatrix& up,
              const Matrix& out, StreamView stream) {
  if (out.dtype == DType::float32) return launch_silu_mul<float>(operation, gate, up, out, stream);
  if (out.dtype == DType::float16) return launch_silu_mul<__half>(operation, gate, up, out, stream);
  launch_silu_mul<__nv_bfloat16>(operation, gate, up, out, stream);
}

}  // namespace griffin::nn::cuda
