// The norms on q and k, RoPE and the cache's append in one pass, for whatever a product's epilogue
// can't do: several tokens, or a norm, which needs a whole head.
//
// A team of lanes, along x, takes a head. With many tokens it takes several heads of one token,
// which share their angles.
#include <bit>

#include "core/cuda/runtime.h"
#include "nn/common/cuda/pdl_launch.cuh"
#include "nn/dense/cuda/fusions.cuh"
#include "nn/dense/cuda/heads_kernel.h"
#include "nn/elementwise/plan.h"

namespace griffin::nn::cuda {
namespace {

constexpr int kHeadsBlockThreads = 128;

/// A lane's part of a head: the same elements of either half.
template <class Element>
struct HeadPart {
  using Values = Pack<Element>;

  __device__ static HeadPart load(const Element* from, int half) {
    return {{Values::load(from), Values::load(from + half)}};
  }

  __device__ void store(Element* to, int half) const {
    halves[0].store(to);
    halves[1].store(to + half);
  }

  Values halves[2];
};

__device__ __forceinline__ float sum_over_team(float value) {
  const unsigned first_lane = threadIdx.y * blockDim.x % ptx::kWarpThreads;
  const unsigned team = ~0U >> (ptx::kWarpThreads - blockDim.x) << first_lane;
  for (unsigned distance = blockDim.x / 2; distance > 0; distance /= 2)
    value += __shfl_xor_sync(team, value, distance);
  return value;
}

template <class Element>
__global__ void __launch_bounds__(kHeadsBlockThreads)
    heads_kernel(const __grid_constant__ HeadsJob job, int teams_per_token) {
  constexpr int kCount = kFullPack<Element>;
  using Part = HeadPart<Element>;
  const FusedHeads& heads = job.heads;
  const int half = heads.head_dim / 2;
  const std::int64_t team = std::int64_t{blockIdx.x} * blockDim.y + threadIdx.y;
  const std::int64_t token = team / teams_per_token;
  if (token >= job.out.rows) return;
  // A lane past the head's end holds zeros, for the shuffles.
  const bool is_spare = threadIdx.x * kCount >= half;
  const int element = is_spare ? 0 : threadIdx.x * kCount;
  auto head = static_cast<int>(team % teams_per_token);
  const Element* x = row_of<Element>(job.x, token) + element;
  Element* out = row_of<Element>(job.out, token) + element;
  const auto norm_of = [&](int index) { return index < heads.heads ? job.q_norm : job.k_norm; };
  // Later, these would queue in DRAM behind the weights that the next kernels fetch.
  if (const auto* weight = static_cast<const Element*>(norm_of(head).weight); weight && token == 0)
    ptx::prefetch_l2(weight + 2 * element);
  pdl_sync_after(head, x, out);

  Part part{};
  Part weights{};
  const auto load = [&] {
    if (is_spare) return;
    part = Part::load(x + head * heads.head_dim, half);
    if (const auto* weight = static_cast<const Element*>(norm_of(head).weight))
      weights = Part::load(weight + element, half);
  };
  load();
  // Every load starts before anything waits for one.
  PendingInteger pending_position;
  Floats<kCount> frequencies{};
  if (heads.frequencies != nullptr) {
    pending_position.load(heads.position, token);
#pragma unroll
    for (int i = 0; i < kCount; ++i) frequencies[i] = heads.frequencies[element + i];
  }
  PendingInteger pending_slot;
  pending_slot.load(heads.slot, token);
  const auto position = static_cast<float>(pending_position.value(heads.position));
  Floats<kCount> sines;
  Floats<kCount> cosines;
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    sine_and_cosine(position * frequencies[i], sines[i], cosines[i]);
    sines[i] *= heads.scale;
    cosines[i] *= heads.scale;
  }
  const std::int64_t slot = pending_slot.value(heads.slot);

#pragma unroll 1
  while (true) {
    const int kv_head = head - heads.heads;
    const bool is_value = kv_head >= heads.kv_heads;
    if (!is_value) {
      Floats<kCount> first = part.halves[0].floats();
      Floats<kCount> second = part.halves[1].floats();
      if (const FusedNorm norm = norm_of(head); norm.weight != nullptr) {
        float squares = 0;
        weigh(first, weights.halves[0].floats(), squares);
        weigh(second, weights.halves[1].floats(), squares);
        const float scale =
            norm_scale(norm, __fdividef(sum_over_team(is_spare ? 0 : squares), heads.head_dim));
#pragma unroll
        for (int i = 0; i < kCount; ++i) {
          first[i] *= scale;
          second[i] *= scale;
        }
      }
      if (heads.frequencies != nullptr) {
#pragma unroll
        for (int i = 0; i < kCount; ++i) rotate_pair(first[i], second[i], sines[i], cosines[i]);
      }
      part = {{Pack<Element>::rounded(first), Pack<Element>::rounded(second)}};
    }
    if (!is_spare && (!is_value || x != out)) part.store(out + head * heads.head_dim, half);
    if (!is_spare && kv_head >= 0 && slot >= 0 && slot < heads.capacity) {
      const FusedCache& cache = is_value ? heads.values : heads.keys;
      part.store(static_cast<Element*>(cache.data) + slot_offset(cache, slot, heads.block_size) +
                     (kv_head - (is_value ? heads.kv_heads : 0)) * cache.head_stride + element,
                 half);
    }
    if ((head += teams_per_token) >= heads.heads + 2 * heads.kv_heads) break;
    load();
  }
}

}  // namespace

void prepare_heads(std::string_view operation, Device gpu, const HeadsJob& job, StreamView stream) {
  const core::cuda::DeviceScope scope(operation, gpu);
  const std::int64_t head_dim = job.heads.head_dim;
  const std::int64_t heads = job.out.columns / head_dim;
  const std::int64_t teams_per_token =
      core::ceil_div(heads, elementwise::heads_per_thread({1, heads, job.out.rows, head_dim}));
  const unsigned lanes = std::bit_ceil(
      static_cast<unsigned>(head_dim * element_size(job.out.dtype) / (2 * kVectorBytes)));
  const dim3 block(lanes, kHeadsBlockThreads / lanes);
  const auto kernel = core::dispatch(
      operation, core::kFloatTypes, job.out.dtype,
      []<DType kType>(core::Tag<kType>) { return &heads_kernel<core::cuda::Element<kType>>; });
  launch_with_pdl({.operation = operation,
                   .kernel = "prepare_heads",
                   .grid = dim3(core::ceil_div(job.out.rows * teams_per_token, block.y)),
                   .block = block,
                   .stream = stream},
                  kernel, job, static_cast<int>(teams_per_token));
}

}  // namespace griffin::nn::cuda
