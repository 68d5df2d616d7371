// Sampling by the Gumbel-max trick (Maddison, Tarlow and Minka, "A* Sampling"), with top-p by
// rejection in place of a sort, as in FlashInfer. sampling.h has the rule.
//
// One block does it all. Each pass over the logits is a block-wide reduction, in which the threads
// read 16-byte packs from L2. Thread 0 then writes the token and the next step's inputs.
#include "models/engine/cuda/sample.h"

#include <cub/block/block_reduce.cuh>

#include "core/cuda/dtype.cuh"
#include "core/cuda/launch.h"
#include "models/engine/decoder.h"

namespace griffin::models {
namespace {

constexpr int kThreads = 1024;

struct Larger {
  __device__ std::uint64_t operator()(std::uint64_t left, std::uint64_t right) const {
    return max(left, right);
  }
};

/// CUB gives the result to thread 0 alone, which broadcasts it.
template <class Combine>
__device__ std::uint64_t block_all_reduce(std::uint64_t own, Combine combine) {
  using Reduce = cub::BlockReduce<std::uint64_t, kThreads>;
  __shared__ typename Reduce::TempStorage storage;
  __shared__ std::uint64_t result;
  __syncthreads();  // The last call's result has been read.
  const std::uint64_t total = Reduce(storage).Reduce(own, combine);
  if (threadIdx.x == 0) result = total;
  __syncthreads();
  return result;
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
  __device__ explicit BlockLogits(const SampleJob& job)
      : values_(static_cast<const Element*>(job.logits)), count_(job.vocabulary) {}

  __device__ float at(Token token) const { return float(values_[token]); }

  /// The argmax. Ranking each logit would take most of its time, so a thread first finds its best
  /// pack with float maxima. It ranks the logits of that pack and of the last, which may be
  /// partial.
  __device__ std::uint64_t best_rank() const {
    const Token last = (count_ - 1) / kPackSize * kPackSize;
    std::uint64_t best = sampler::rank(-INFINITY, last);
#pragma unroll 8
    for (Token first = threadIdx.x * kPackSize; first < last; first += kStride) {
      const Pack pack = pack_at(first);
      float peak = float(pack.values[0]);
#pragma unroll
      for (int i = 1; i < kPackSize; ++i) peak = larger_or_nan(peak, float(pack.values[i]));
      best = max(best, sampler::rank(peak, first));
    }
    const auto rank = [](float logit, Token token) { return sampler::rank(logit, token); };
    return block_all_reduce(
        fold(fold(0, sampler::token_of(best), rank, Larger{}), last, rank, Larger{}), Larger{});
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
    return block_all_reduce(result, combine);
  }

  const Element* values_;
  Token count_;
};

template <class Element>
__global__ void __launch_bounds__(kThreads) sample_kernel(const SampleJob job) {
  const Sampling sampling = *job.sampling;
  const std::int32_t position = *job.cursor.length;
  BlockLogits<Element> logits(job);
  const Token token = sampler::sample(logits, sampling, position);
  if (threadIdx.x != 0) return;
  *job.cursor.token = job.results[position % 2] = token;
  *job.cursor.position = position;
  *job.cursor.length = position + 1;
}

}  // namespace

void sample_on_gpu(const SampleJob& job, StreamView stream) {
  const auto kernel = core::dispatch(
      kGenerate, core::kFloatTypes, job.dtype,
      []<DType kType>(core::Tag<kType>) { return sample_kernel<core::cuda::Element<kType>>; });
  core::cuda::launch(
      {.operation = kGenerate, .kernel = "sample", .grid = 1, .block = kThreads, .stream = stream},
      kernel, job);
}

}  // namespace griffin::models
