#include "models/engine/sampling.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <vector>

#include "core/cpu.h"
#include "core/partition.h"

namespace griffin::models {
namespace {

class HostLogits {
 public:
  explicit HostLogits(std::span<const float> values)
      : values_(values),
        partials_(core::workers_for(std::ssize(values), kLeastShare, core::cpu_threads())) {}

  [[nodiscard]] float at(Token token) const { return values_[token]; }

  std::uint64_t best_rank() {
    return maximum([](float logit, Token token) { return sampler::rank(logit, token); });
  }

  template <class Term>
  std::uint64_t maximum(const Term& term) {
    return reduce(term, [](std::uint64_t a, std::uint64_t b) { return std::max(a, b); });
  }

  template <class Term>
  std::uint64_t sum(const Term& term) {
    return reduce(term, std::plus{});
  }

 private:
  static constexpr std::int64_t kLeastShare = 4096;

  template <class Term, class Combine>
  std::uint64_t reduce(const Term& term, Combine combine) {
    const int workers = static_cast<int>(partials_.size());
    core::run_workers(workers, [&](int worker) {
      const core::Range share = core::share_of(std::ssize(values_), workers, worker);
      std::uint64_t partial = 0;
      for (std::int64_t i = share.begin; i < share.end; ++i) {
        partial = combine(partial, term(values_[i], static_cast<Token>(i)));
      }
      partials_[worker] = partial;
    });
    return std::accumulate(partials_.begin(), partials_.end(), std::uint64_t{0}, combine);
  }

  std::span<const float> values_;
  std::vector<std::uint64_t> partials_;  ///< One a worker.
};

}  // namespace

Token sample_on_cpu(std::span<const float> logits, const Sampling& sampling,
                    std::int32_t position) {
  HostLogits host(logits);
  return sampler::sample(host, sampling, position);
}

}  // namespace griffin::models
