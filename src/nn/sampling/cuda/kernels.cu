// Sampling by the Gumbel-max trick (Maddison, Tarlow and Minka, "A* Sampling"), with top-p by
// rejection in place of a sort, as in FlashInfer. rule.h has the rule.
//
// A block takes a row. Each pass over it is a block-wide reduction, in which the threads read
// 16-byte packs. For a penalty, the block first marks the row's history in a bit set.
#include <cub/block/block_reduce.cuh>

#include "nn/common/cuda/packs.cuh"
#include "nn/common/cuda/pdl_launch.cuh"
#include "nn/sampling/jobs.h"

namespace griffin::nn::sampling {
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
  __device__ explicit BlockLogits(const ConstMatrix& logits)
      : values_(cuda::row_of<Element>(logits, blockIdx.x)),
        count_(static_cast<Token>(logits.columns)),
        packed_(count_ / kPackSize * kPackSize) {}

  __device__ void apply_penalty(const Sample& job) {
    const core::Range history = job.history_of(blockIdx.x);
    if (history.size() == 0) return;
    std::uint32_t* const seen = job.seen + blockIdx.x * seen_words(count_);
    for (int word = threadIdx.x; word < seen_words(count_); word += kThreads) seen[word] = 0;
    __syncthreads();
    for (std::int64_t i = history.begin + threadIdx.x; i < history.end; i += kThreads) {
      const std::int64_t token = job.history[i];
      if (token >= 0 && token < count_) atomicOr(&seen[token / 32], 1U << token % 32);
    }
    __syncthreads();
    seen_ = seen;
    penalty_ = job.penalty[blockIdx.x];
  }

  __device__ Token size() const { return count_; }

  __device__ float at(Token token) const {
    const auto logit = float(values_[token]);
    return (seen_from(token) & 1) != 0 ? penalise(logit, penalty_) : logit;
  }

  /// The argmax. Ranking each logit would take most of its time, so a thread first finds its best
  /// pack with float maxima, and ranks only the logits of that.
  __device__ std::uint64_t best_rank() const {
    if (seen_ != nullptr)
      return maximum([](float logit, Token token) { return rank(logit, token); });
    std::uint64_t best_pack = 0;
#pragma unroll 8
    for (Token first = threadIdx.x * kPackSize; first < packed_; first += kStride) {
      const Floats logits = cuda::Pack<Element>::load(values_ + first).floats();
      float peak = logits[0];
#pragma unroll
      for (int i = 1; i < kPackSize; ++i) peak = larger_or_nan(peak, logits[i]);
      best_pack = max(best_pack, rank(peak, first));
    }
    std::uint64_t best = 0;
    const auto keep = [&](float logit, Token token) { best = max(best, rank(logit, token)); };
    if (best_pack != 0) visit_pack(token_of(best_pack), keep);
    visit_tail(keep);
    return block_all_reduce(best, Larger{});
  }

  template <class Term>
  __device__ std::uint64_t maximum(const Term& term) const {
    return reduce(term, Larger{});
  }

  template <class Term>
  __device__ std::uint64_t sum(const Term& term) const {
    return reduce(term, [](std::uint64_t left, std::uint64_t right) { return left + right; });
  }

  template <class Bin>
  __device__ const std::uint32_t* histogram(const Bin& bin_of) const {
    __shared__ std::uint32_t counts[kBins];
    __syncthreads();  // The last call's counts have been read.
    if (threadIdx.x < kBins) counts[threadIdx.x] = 0;
    __syncthreads();
    for_each([&](float logit, Token /*token*/) {
      if (const std::uint32_t bin = bin_of(logit); bin < kBins) atomicAdd(&counts[bin], 1U);
    });
    __syncthreads();
    return counts;
  }

 private:
  static constexpr int kPackSize = cuda::kFullPack<Element>;
  static constexpr int kStride = kThreads * kPackSize;
  using Floats = cuda::Floats<kPackSize>;

  /// The token's bit, and above it those of the rest of its pack.
  __device__ std::uint32_t seen_from(Token token) const {
    return seen_ == nullptr ? 0 : seen_[token / 32] >> token % 32;
  }

  template <class Visit>
  __device__ void visit_pack(Token first, const Visit& visit) const {
    Floats logits = cuda::Pack<Element>::load(values_ + first).floats();
    if (const std::uint32_t seen = seen_from(first); seen != 0) {
#pragma unroll
      for (int i = 0; i < kPackSize; ++i) {
        if ((seen >> i & 1) != 0) logits[i] = penalise(logits[i], penalty_);
      }
    }
#pragma unroll
    for (int i = 0; i < kPackSize; ++i) visit(logits[i], first + i);
  }

  template <class Visit>
  __device__ void visit_tail(const Visit& visit) const {
    if (const Token token = packed_ + threadIdx.x; token < count_) visit(at(token), token);
  }

  template <class Visit>
  __device__ void for_each(const Visit& visit) const {
#pragma unroll 1
    for (Token first = threadIdx.x * kPackSize; first < packed_; first += kStride) {
      visit_pack(first, visit);
    }
    visit_tail(visit);
  }

  template <class Term, class Combine>
  __device__ std::uint64_t reduce(const Term& term, Combine combine) const {
    std::uint64_t result = 0;
    for_each([&](float logit, Token token) { result = combine(result, term(logit, token)); });
    return block_all_reduce(result, combine);
  }

  const Element* values_;
  Token count_;
  Token packed_;  ///< The logits before this are in whole packs.
  const std::uint32_t* seen_ = nullptr;
  float penalty_ = 1;
};

template <class Element>
__global__ void __launch_bounds__(kThreads) sample_kernel(const __grid_constant__ Sample job) {
  cuda::pdl_sync();
  const Settings settings = job.settings(blockIdx.x);
  BlockLogits<Element> logits(job.logits);
  logits.apply_penalty(job);
  const Token token = draw(logits, settings);
  if (threadIdx.x == 0) job.out[blockIdx.x] = token;
}

template <class Element>
__global__ void __launch_bounds__(kThreads)
    log_probabilities_kernel(const __grid_constant__ LogProbabilities job) {
  cuda::pdl_sync();
  const BlockLogits<Element> logits(job.logits);
  const float peak = logits.at(token_of(logits.best_rank()));
  const std::uint64_t mass = logits.sum([&](float logit, Token /*token*/) {
    return static_cast<std::uint64_t>(expf(logit - peak) * 0x1p38F);
  });
  if (threadIdx.x != 0) return;
  const std::int64_t token = job.tokens[blockIdx.x];
  job.out[blockIdx.x] =
      token < 0 || token >= logits.size() || !isfinite(peak)
          ? NAN
          : logits.at(static_cast<Token>(token)) - peak - logf(static_cast<float>(mass) * 0x1p-38F);
}

core::cuda::Launch launch_over(std::string_view operation, const ConstMatrix& logits,
                               StreamView stream) {
  return {.operation = operation,
          .kernel = operation,
          .grid = dim3(logits.rows),
          .block = kThreads,
          .stream = stream};
}

}  // namespace

void run_on_gpu(std::string_view operation, const Sample& job, StreamView stream) {
  const auto kernel = core::dispatch(
      operation, core::kFloatTypes, job.logits.dtype,
      []<DType kType>(core::Tag<kType>) { return sample_kernel<core::cuda::Element<kType>>; });
  cuda::launch_with_pdl(launch_over(operation, job.logits, stream), kernel, job);
}

void run_on_gpu(std::string_view operation, const LogProbabilities& job, StreamView stream) {
  const auto kernel = core::dispatch(operation, core::kFloatTypes, job.logits.dtype,
                                     []<DType kType>(core::Tag<kType>) {
                                       return log_probabilities_kernel<core::cuda::Element<kType>>;
                                     });
  cuda::launch_with_pdl(launch_over(operation, job.logits, stream), kernel, job);
}

}  // namespace griffin::nn::sampling
