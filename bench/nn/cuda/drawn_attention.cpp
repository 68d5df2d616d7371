#include "bench/nn/cuda/drawn_attention.h"

#include <fmt/core.h>

#include <array>
#include <sstream>

#include "bench/child_process.h"
#include "bench/nn/checked_output.h"
#include "core/fail.h"
#include "griffin/nn/attention.h"
#include "testing/attention.h"

namespace griffin::bench {
namespace {

constexpr const char* kPeerScript =
#include "pytorch_attention.inc"
    ;

constexpr std::array<std::int64_t, 7> kHeadSizes{32, 64, 80, 96, 128, 192, 256};
constexpr std::int64_t kMostKeys = 16384;
constexpr std::int64_t kMostBatch = 64;
constexpr std::int64_t kMostPrefillTokens = 16384;  ///< Of a batch.
constexpr std::int64_t kMostCachedTokens = 1 << 18;
constexpr std::int64_t kPoolElements = std::int64_t{1} << 31;
constexpr int kRounds = 5;

struct Case : reference::AttentionShape {
  bool causal = false;

  [[nodiscard]] std::int64_t q_elements() const { return batch * heads * queries * head_dim; }
  [[nodiscard]] std::int64_t k_elements() const { return batch * kv_heads * keys * head_dim; }

  [[nodiscard]] int calls() const {
    const std::int64_t rows = std::max<std::int64_t>(heads / kv_heads * queries, 150);
    return calls_per_round(static_cast<double>(4 * k_elements() * rows) / 500e12);
  }

  [[nodiscard]] std::string detail() const {
    return fmt::format("{} x {}/{} heads x {} queries x {} keys x {}{}", batch, heads, kv_heads,
                       queries, keys, head_dim, causal ? ", causal" : "");
  }
};

Case draw_case(std::mt19937_64& random) {
  const bool is_prefill = random() % 2 == 0;
  const std::int64_t keys = log_uniform(random, 1, kMostKeys);
  const std::int64_t tokens = is_prefill ? kMostPrefillTokens : kMostCachedTokens;
  const std::int64_t kv_heads = 1 << random() % 4;
  return {{.batch = log_uniform(random, 1, std::min(kMostBatch, tokens / keys)),
           .heads = kv_heads * static_cast<std::int64_t>(1 + random() % 8),
           .kv_heads = kv_heads,
           .queries = is_prefill ? keys : 1,
           .keys = keys,
           .head_dim = kHeadSizes[random() % kHeadSizes.size()]},
          is_prefill && random() % 4 != 0};
}

/// One case's operands, within a pool of random values. Each turn has other keys and values.
class Operands {
 public:
  Operands(const Case& test, Buffer& pool)
      : case_(test),
        pool_(pool),
        out_(test.q_elements() * kDrawnBytes, pool.device()),
        workspace_(nn::attention_workspace_size(test.batch, test.heads, test.queries, test.head_dim,
                                                kDrawnType, pool.device()),
                   pool.device()) {}

  void attend(int turn, StreamView stream) {
    const std::int64_t pair = 2 * case_.k_elements();
    const std::int64_t k =
        case_.q_elements() + turn % ((kPoolElements - case_.q_elements()) / pair) * pair;
    nn::attention(at(pool_, 0, case_.of_queries()), at(pool_, k, case_.of_keys()),
                  at(pool_, k + pair / 2, case_.of_keys()), at(out_, 0, case_.of_queries()),
                  {.causal = case_.causal}, workspace_, stream);
  }

  /// Gives the last head known operands, and compares a few of its rows with float64.
  void verify() {
    reference::Attention head({1, 1, 1, case_.queries, case_.keys, case_.head_dim}, kDrawnType);
    head.causal = case_.causal;
    const auto ending_at = [](Buffer& memory, std::int64_t end, const reference::HostMatrix& rows) {
      return at(memory, end - rows.view().numel(), rows.view().shape);
    };
    const std::int64_t q_end = case_.q_elements();
    copy(head.q.view(), ending_at(pool_, q_end, head.q));
    copy(head.k.view(), ending_at(pool_, q_end + case_.k_elements(), head.k));
    copy(head.v.view(), ending_at(pool_, q_end + 2 * case_.k_elements(), head.v));
    attend(0, {});
    reference::HostMatrix result{kDrawnType, case_.queries, case_.head_dim};
    copy(ending_at(out_, q_end, result), result.view());
    synchronize(pool_.device());
    const std::vector<std::int64_t> rows = sample_indices(case_.queries, 4);
    const std::string mismatches = reference::find_mismatches(result, head.result(rows), rows);
    if (!mismatches.empty()) {
      core::fail(ErrorCode::check_failed, "bench", "attention, {}: {}", case_.detail(), mismatches);
    }
  }

 private:
  static TensorView at(Buffer& memory, std::int64_t first, const Dims& shape) {
    return {static_cast<std::byte*>(memory.data()) + first * kDrawnBytes, kDrawnType, shape,
            memory.device()};
  }

  Case case_;
  Buffer& pool_;
  Buffer out_;
  Buffer workspace_;
};

/// One for each back end that takes the case.
std::vector<Timer> peer_timers(ChildProcess& peer, const Case& test) {
  std::istringstream back_ends(peer.ask(fmt::format(
      "{} {} {} {} {} {} {:d} {}", test.batch, test.kv_heads, test.heads / test.kv_heads,
      test.queries, test.keys, test.head_dim, test.causal, test.calls())));
  std::vector<Timer> timers;
  for (std::string name; back_ends >> name;) {
    timers.emplace_back([&peer, name] { return std::stod(peer.ask(name)); });
  }
  if (timers.empty()) core::fail("bench", "PyTorch has no fused kernel for {}", test.detail());
  return timers;
}

}  // namespace

AttentionOutcomes race_attention(std::mt19937_64& random, int cases, Device device) {
  // With -P, a file in the working folder can't stand in for a module.
  ChildProcess peer({"python3", "-P", "-c", kPeerScript, std::to_string(device.index())});
  Buffer pool = random_buffer(kPoolElements, 1, device);
  ColdClock clock(device);
  AttentionOutcomes outcomes;
  const std::string greeting = peer.read_line().value_or("python3 did not run PyTorch");
  if (greeting != "ready") outcomes.why_no_peer = greeting;

  for (int i = 0; i < cases; ++i) {
    const Case test = draw_case(random);
    Operands operands(test, pool);
    operands.verify();
    std::vector<Timer> timers;
    if (outcomes.why_no_peer.empty()) timers = peer_timers(peer, test);
    timers.push_back(clock.timer(std::bind_front(&Operands::attend, &operands), test.calls()));
    std::vector<Times> times = sample_in_turns(timers, kRounds);
    const double ours = times.back().median;
    times.pop_back();
    outcomes.cases.push_back(
        {.detail = test.detail(),
         .rows = test.batch * test.queries,
         // Two products. As is the custom, a causal call counts half of them.
         .operations = static_cast<double>((test.causal ? 2 : 4) * test.q_elements() * test.keys),
         .ours = ours,
         .peer = times.empty() ? 0 : std::ranges::min(times, {}, &Times::median).median});
  }
  return outcomes;
}

}  // namespace griffin::bench
