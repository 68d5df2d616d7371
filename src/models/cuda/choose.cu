// One block makes the choice, reading the logits from the L2 cache on each pass.
#include "models/cuda/choose.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "core/cuda/launch.h"
#include "models/decoder.h"

namespace griffin::models {
namespace {

constexpr int kLanes = 32;
constexpr int kThreads = kLanes * kLanes;

struct Larger {
  __device__ std::uint64_t operator()(std::uint64_t left, std::uint64_t right) const {
    return max(left, right);
  }
};

template <class Combine>
__device__ std::uint64_t over_block(std::uint64_t own, Combine combine) {
  const auto over_warp = [&](std::uint64_t value) {
    for (int distance = 1; distance < kLanes; distance *= 2) {
      value = combine(value, __shfl_xor_sync(~0U, value, distance));
    }
    return value;
  };
  __shared__ std::uint64_t of_warps[kLanes];
  own = over_warp(own);
  __syncthreads();
  if (threadIdx.x % kLanes == 0) of_warps[threadIdx.x / kLanes] = own;
  __syncthreads();
  return over_warp(of_warps[threadIdx.x % kLanes]);
}

/// Unlike fmaxf, it keeps a NaN.
__device__ float larger_or_nan(float left, float right) {
  float result;
  asm("max.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(left), "f"(right));
  return result;
}

/// Every thread of the block makes the same calls, and gets the same results.
template <class Element>
class BlockLogits {
 public:
  __device__ explicit BlockLogits(const Choice& choice)
      : values_(static_cast<const Element*>(choice.logits)), count_(choice.vocabulary) {}

  __device__ float at(Token token) const { return float(values_[token]); }

  /// Ranking every logit would take most of a greedy choice. So a thread ranks only its best pack,
  /// and the last pack of all, which may be partial.
  __device__ std::uint64_t best_rank() const {
    const Token last = (count_ - 1) / kPackSize * kPackSize;
    std::uint64_t best = choice::rank(-INFINITY, last);
#pragma unroll 8
    for (Token first = threadIdx.x * kPackSize; first < last; first += kStride) {
      const Pack pack = pack_at(first);
      float peak = float(pack.values[0]);
#pragma unroll
      for (int i = 1; i < kPackSize; ++i) peak = larger_or_nan(peak, float(pack.values[i]));
      best = max(best, choice::rank(peak, first));
    }
    const auto rank = [](float logit, Token token) { return choice::rank(logit, token); };
    return over_block(fold(fold(0, choice::token_of(best), rank, Larger{}), last, rank, Larger{}),
                      Larger{});
  }

  template <class Term>
  __device__ std::uint64_t maximum(const Term& term) const {
    return reduce(term, Larger{});
  }

  template <class Term>
  __device__ std::uint64_t sum(const Term& term) const {
    return reduce(term, [](std::uint64_t left, std::uint64_t right) { return left + right; });
  }

 private:
  static constexpr int kPackSize = sizeof(uint4) / sizeof(Element);
  static constexpr int kStride = kThreads * kPackSize;

  struct Pack {
    Element values[kPackSize];
  };

  __device__ Pack pack_at(Token first) const {
    const uint4 bits = *reinterpret_cast<const uint4*>(values_ + first);
    Pack pack;
    memcpy(pack.values, &bits, sizeof bits);
    return pack;
  }

  /// Combines `result` with the terms of one pack.
  template <class Term, class Combine>
  __device__ std::uint64_t fold(std::uint64_t result, Token first, const Term& term,
                                Combine combine) const {
    const Pack pack = pack_at(first);
#pragma unroll
    for (int i = 0; i < kPackSize; ++i) {
      if (first + i < count_) result = combine(result, term(float(pack.values[i]), first + i));
    }
    return result;
  }

  template <class Term, class Combine>
  __device__ std::uint64_t reduce(const Term& term, Combine combine) const {
    std::uint64_t result = 0;
    for (Token first = threadIdx.x * kPackSize; first < count_; first += kStride) {
      result = fold(result, first, term, combine);
    }
    return over_block(result, combine);
  }

  const Element* values_;
  Token count_;
};

template <class Element>
__global__ void __launch_bounds__(kThreads) choose_kernel(const Choice job) {
  const Sampling sampling = *job.sampling;
  const std::int32_t position = *job.cursor.length;
  BlockLogits<Element> logits(job);
  const Token token = choice::choose(logits, sampling, position);
  if (threadIdx.x != 0) return;
  *job.cursor.token = job.results[position % 2] = token;
  *job.cursor.position = position;
  *job.cursor.length = position + 1;
}

auto kernel_for(DType dtype) {
  if (dtype == DType::float32) return choose_kernel<float>;
  return dtype == DType::float16 ? choose_kernel<__half> : choose_kernel<__nv_bfloat16>;
}

}  // namespace

void choose_on_gpu(const Choice& choice, StreamView stream) {
  core::cuda::launch(
      {.operation = kGenerate, .kernel = "choose", .grid = 1, .block = kThreads, .stream = stream},
      kernel_for(choice.dtype), choice);
}

}  // namespace griffin::models
