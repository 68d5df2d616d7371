// Threads take whole rows. A lone row's costly passes are divided among them instead.
#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <span>
#include <vector>

#include "nn/common/cpu/float_window.h"
#include "nn/common/cpu/shares.h"
#include "nn/reductions/cpu/kernels.h"
#include "nn/sampling/jobs.h"

namespace griffin::nn::sampling {
namespace {

/// The logits that repay waking a thread.
constexpr std::int64_t kLeastShare = 4096;

class HostLogits {
 public:
  HostLogits(std::span<const float> values, int threads)
      : values_(values), partials_(core::workers_for(size(), kLeastShare, threads)) {}

  [[nodiscard]] std::int64_t size() const { return std::ssize(values_); }
  [[nodiscard]] float at(Token token) const { return values_[token]; }

  /// Few runs hold a new maximum or a NaN, and the test for that is vectorised.
  [[nodiscard]] std::uint64_t best_rank() const {
    constexpr std::int64_t kRun = 64;
    std::uint64_t best = rank(values_[0], 0);
    for (std::int64_t begin = 0; begin < size(); begin += kRun) {
      const std::int64_t end = std::min(begin + kRun, size());
      const float peak = at(token_of(best));
      int below = 0;
      for (std::int64_t i = begin; i < end; ++i) below += values_[i] < peak ? 1 : 0;
      for (std::int64_t i = begin; below < end - begin && i < end; ++i) {
        best = std::max(best, rank(values_[i], static_cast<Token>(i)));
      }
    }
    return best;
  }

  template <class Term>
  std::uint64_t maximum(const Term& term) {
    return reduce(term, [](std::uint64_t a, std::uint64_t b) { return std::max(a, b); });
  }

  template <class Term>
  std::uint64_t sum(const Term& term) {
    return reduce(term, std::plus{});
  }

  template <class Bin>
  const std::uint32_t* histogram(const Bin& bin_of) {
    counts_.fill(0);
    for (const float logit : values_) {
      if (const std::uint32_t bin = bin_of(logit); bin < kBins) ++counts_[bin];
    }
    return counts_.data();
  }

 private:
  template <class Term, class Combine>
  std::uint64_t reduce(const Term& term, Combine combine) {
    const int workers = static_cast<int>(partials_.size());
    core::run_workers(workers, [&](int worker) {
      const core::Range share = core::share_of(size(), workers, worker);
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
  std::array<std::uint32_t, kBins> counts_{};
};

/// Calls `work(row, logits)` with each row in float32.
template <class Work>
void for_each_row(std::string_view operation, const ConstMatrix& logits, const Work& work) {
  const int most = static_cast<int>(std::min<std::int64_t>(logits.rows, core::cpu_threads()));
  cpu::run_shares(
      {operation, "rows", reductions::cpu_kernels().target},
      core::workers_for(logits.rows * logits.columns, kLeastShare, most),
      {logits.rows, logits.columns}, [&](core::Range rows, int /*worker*/) {
        cpu::FloatWindow window(logits.dtype, logits.columns);
        for (std::int64_t row = rows.begin; row < rows.end; ++row) {
          work(row, std::span(window.read(logits.at(row, 0), logits.columns), logits.columns));
        }
      });
}

}  // namespace

void run_on_cpu(std::string_view operation, const Sample& job) {
  const int threads = job.logits.rows == 1 ? core::cpu_threads() : 1;
  for_each_row(operation, job.logits, [&](std::int64_t row, std::span<const float> values) {
    std::vector<float> penalised;
    if (const core::Range history = job.history_of(row); history.size() > 0) {
      penalised.assign(values.begin(), values.end());
      for (std::int64_t i = history.begin; i < history.end; ++i) {
        const std::int64_t token = job.history[i];
        if (token < 0 || token >= std::ssize(values)) continue;
        penalised[token] = penalise(values[token], job.penalty[row]);
      }
      values = penalised;
    }
    HostLogits logits(values, threads);
    job.out[row] = draw(logits, job.settings(row));
  });
}

void run_on_cpu(std::string_view operation, const LogProbabilities& job) {
  const reductions::SpanKernels<float>& kernels = reductions::cpu_kernels().float32;
  for_each_row(operation, job.logits, [&](std::int64_t row, std::span<const float> values) {
    const std::int64_t size = std::ssize(values);
    const float peak = kernels.maximum(values.data(), size);
    std::array<float, kLeastShare> powers;
    double total = 0;
    for (std::int64_t at = 0; at < size; at += kLeastShare) {
      total +=
          kernels.exponentiate(&values[at], std::min(kLeastShare, size - at), peak, powers.data());
    }
    const std::int64_t token = job.tokens[row];
    job.out[row] = token < 0 || token >= size
                       ? NAN
                       : static_cast<float>(values[token] - peak - std::log(total));
  });
}

}  // namespace griffin::nn::sampling
