// Activations and binary operators: a vectorised element-wise kernel, like PyTorch's. A block takes
// a contiguous piece of some rows. A thread issues all its 16-byte loads, computes in float32, and
// stores. Unaligned rows and tails go an element at a time.
#include "nn/common/cuda/activations.cuh"
#include "nn/common/cuda/packs.cuh"
#include "nn/common/cuda/pdl_launch.cuh"
#include "nn/elementwise/plan.h"

namespace griffin::nn::elementwise {
namespace {

using cuda::Pack;

template <Function kFunction, class Element, int kCount>
__device__ Pack<Element, kCount> apply(Pack<Element, kCount> x_pack, Pack<Element, kCount> y_pack) {
  cuda::Floats<kCount> x = x_pack.floats();
  const cuda::Floats<kCount> y = y_pack.floats();
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    if (kFunction == Function::relu) x[i] = cuda::relu(x[i]);
    if (kFunction == Function::silu) x[i] = cuda::silu(x[i]);
    if (kFunction == Function::gelu) x[i] = cuda::gelu<Element>(x[i]);
    if (kFunction == Function::gelu_tanh) x[i] = cuda::gelu_tanh(x[i]);
    if (kFunction == Function::add) x[i] += y[i];
    if (kFunction == Function::silu_mul) x[i] = cuda::silu(x[i]) * y[i];
    if (kFunction == Function::gelu_tanh_mul) x[i] = cuda::gelu_tanh(x[i]) * y[i];
  }
  return Pack<Element, kCount>::rounded(x);
}

template <Function kFunction, class Element>
__global__ void __launch_bounds__(kBlockThreads) map_kernel(Map job, std::int64_t packed_columns) {
  constexpr int kCount = cuda::kFullPack<Element>;
  constexpr int kPacks = packs_per_thread(sizeof(Element));
  constexpr bool kBinary = is_binary(kFunction);
  const int step = blockDim.x * kCount;
  const int width = step * kPacks;
  const std::int64_t first = std::int64_t{blockIdx.x} * width;
  const auto within_piece = [&](std::int64_t end) {
    return static_cast<int>(max(min(end - first, std::int64_t{width}), std::int64_t{0}));
  };
  const int packed = within_piece(packed_columns);
  const int columns = within_piece(job.out.columns);
  const int own = threadIdx.x * kCount;
  cuda::pdl_sync();

#pragma unroll 1
  for (std::int64_t row = blockIdx.y * blockDim.y + threadIdx.y; row < job.out.rows;
       row += gridDim.y * blockDim.y) {
    const Element* x = cuda::row_of<Element>(job.x, row) + first;
    const Element* y = cuda::row_of<Element>(job.y, row) + first;
    Element* out = cuda::row_of<Element>(job.out, row) + first;

    Pack<Element> xs[kPacks] = {};
    Pack<Element> ys[kPacks] = {};
#pragma unroll
    for (int i = 0, at = own; i < kPacks; ++i, at += step) {
      if (at < packed) xs[i] = Pack<Element>::load(x + at);
      if (at < packed && kBinary) ys[i] = Pack<Element>::load(y + at);
    }
#pragma unroll
    for (int i = 0, at = own; i < kPacks; ++i, at += step) {
      if (at < packed) apply<kFunction>(xs[i], ys[i]).store(out + at);
    }

    using Single = Pack<Element, 1>;
#pragma unroll 1
    for (int at = packed + threadIdx.x; at < columns; at += blockDim.x) {
      apply<kFunction>(Single::load(x + at), Single::load(y + at)).store(out + at);
    }
  }
}

template <class Element>
auto kernel_for(Function function) {
  if (function == Function::relu) return map_kernel<Function::relu, Element>;
  if (function == Function::silu) return map_kernel<Function::silu, Element>;
  if (function == Function::gelu) return map_kernel<Function::gelu, Element>;
  if (function == Function::gelu_tanh) return map_kernel<Function::gelu_tanh, Element>;
  if (function == Function::add) return map_kernel<Function::add, Element>;
  if (function == Function::silu_mul) return map_kernel<Function::silu_mul, Element>;
  return map_kernel<Function::gelu_tanh_mul, Element>;
}

}  // namespace

void run_on_gpu(std::string_view operation, const Map& job, StreamView stream) {
  const Map flat = flattened(job);
  const MapPlan plan = plan_map(flat);
  const auto kernel = core::dispatch(operation, core::kFloatTypes, job.out.dtype,
                                     [&]<DType kType>(core::Tag<kType>) {
                                       return kernel_for<core::cuda::Element<kType>>(job.function);
                                     });
  cuda::launch_with_pdl({.operation = operation,
                         .kernel = name_of(job.function),
                         .grid = dim3(plan.pieces, plan.grid_rows),
                         .block = dim3(plan.row_threads, plan.block_rows),
                         .stream = stream},
                        kernel, flat, plan.packed_columns);
}

}  // namespace griffin::nn::elementwise
