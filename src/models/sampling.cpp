#include "models/sampling.h"

#include <algorithm>

namespace griffin::models {
namespace {

class HostLogits {
 public:
  explicit HostLogits(std::span<const float> values) : values_(values) {}

  [[nodiscard]] float at(Token token) const { return values_[token]; }

  template <class Term>
  [[nodiscard]] std::uint64_t maximum(const Term& term) const {
    std::uint64_t best = 0;
#pragma omp parallel for if (size() >= kLeastToShare) reduction(max : best)
    for (Token token = 0; token < size(); ++token) best = std::max(best, term(at(token), token));
    return best;
  }

  [[nodiscard]] std::uint64_t best_rank() const {
    return maximum([](float logit, Token token) { return choice::rank(logit, token); });
  }

  template <class Term>
  [[nodiscard]] std::uint64_t sum(const Term& term) const {
    std::uint64_t total = 0;
#pragma omp parallel for if (size() >= kLeastToShare) reduction(+ : total)
    for (Token token = 0; token < size(); ++token) total += term(at(token), token);
    return total;
  }

 private:
  static constexpr Token kLeastToShare = 8192;

  [[nodiscard]] Token size() const { return static_cast<Token>(values_.size()); }

  std::span<const float> values_;
};

}  // namespace

Token choose_on_cpu(std::span<const float> logits, const Sampling& sampling,
                    std::int32_t position) {
  HostLogits host(logits);
  return choice::choose(host, sampling, position);
}

}  // namespace griffin::models
