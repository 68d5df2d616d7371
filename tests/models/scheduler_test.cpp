// The scheduler and its arrays, under seeded random arrivals, cancellations, failed steps and a
// cache that is too small. The model is a stand-in whose every result is a hash of all that its
// sequence's blocks hold, so that one wrong slot shows.
#include "models/engine/scheduler.h"

#include <gtest/gtest.h>

#include <random>

#include "models/engine/step_arrays.h"

namespace griffin::test {
namespace {

using models::FinishReason;
using models::Sequence;
using models::Step;
using models::StepArrays;
using models::Task;
using models::Token;

constexpr Token kEndToken = 0;
constexpr std::int64_t kLongestSequence = 64;

std::uint64_t mixed(std::uint64_t hash, std::uint64_t value) {
  hash = (hash + value + 1) * 0x9e37'79b9'7f4a'7c15;
  return hash ^ hash >> 29;
}

Token token_from(std::uint64_t hash) { return static_cast<Token>(hash % 23); }

/// The tokens of a sequence's updates, when it runs alone and has no cache.
std::vector<Token> alone(Sequence sequence) {
  std::vector<Token> results;
  std::uint64_t hash = 0;
  for (std::int64_t position = 0; position <= sequence.last_output; ++position) {
    hash = mixed(hash, sequence.tokens[position]);
    if (position < sequence.first_output) continue;
    results.push_back(token_from(hash));
    if (sequence.task != Task::generate) continue;
    if (results.back() == kEndToken) break;
    sequence.tokens.push_back(results.back());
  }
  return results;
}

/// Reads a step's arrays as a GPU does.
class HashingDevice {
 public:
  explicit HashingDevice(std::int64_t block_size) : block_size_(block_size) {}

  std::int64_t grow(std::int64_t blocks) {
    slots_.resize(std::max(std::ssize(slots_), blocks * block_size_), -1);
    return std::ssize(slots_) / block_size_;
  }

  /// One that fails leaves rubbish in its slots.
  std::vector<Token> run(const Step& step, bool fails) {
    const auto shape = models::StepShape::of(step);
    const StepArrays arrays(shape.only_decodes() ? shape.padded() : shape);
    std::vector<std::int32_t> words(arrays.size);
    arrays.fill(step, block_size_, words);
    const auto at = [&](core::Range array, std::int64_t index) {
      return words.at(array.begin + index);
    };
    for (std::int64_t row = 0; row < arrays.shape.tokens; ++row) {
      const Token token = at(arrays.tokens, row);
      if (at(arrays.slots, row) < 0) continue;
      slots_.at(at(arrays.slots, row)) = fails ? -1 : token < 0 ? results_.at(-1 - token) : token;
    }
    results_.clear();
    for (std::int64_t sequence = 0; sequence < shape.sequences; ++sequence) {
      const std::int64_t length = at(arrays.key_lengths, sequence);
      const std::int64_t outputs =
          at(arrays.output_starts, sequence + 1) - at(arrays.output_starts, sequence);
      std::uint64_t hash = 0;
      for (std::int64_t key = 0; key < length; ++key) {
        const auto block =
            at(arrays.block_table, sequence * arrays.shape.max_blocks + key / block_size_);
        hash = mixed(hash, slots_.at(block * block_size_ + key % block_size_));
        if (key >= length - outputs) results_.push_back(token_from(hash));
      }
    }
    return results_;
  }

 private:
  std::int64_t block_size_;
  std::vector<Token> slots_;
  std::vector<Token> results_;
};

class Simulation {
 public:
  explicit Simulation(unsigned seed) : random_(seed) {}

  models::CacheUsage run() {
    for (int steps = 0; requests_.size() < 40 || open_ > 0; ++steps) {
      if (steps == 20'000) {
        ADD_FAILURE() << open_ << " requests never end";
        break;
      }
      while (requests_.size() < 40 && below(3) == 0) add();
      if (!requests_.empty() && below(12) == 0) {
        scheduler_.end(*requests_[below(std::ssize(requests_))].sequence,
                       {.finish_reason = FinishReason::cancelled});
      }
      step();
      for (const models::Update& update : std::exchange(inbox_->updates, {})) receive(update);
    }
    return scheduler_.usage();
  }

 private:
  struct Request {
    std::shared_ptr<Sequence> sequence;
    std::vector<Token> expected;
    std::size_t received = 0;
    bool has_ended = false;
  };

  std::int64_t below(std::int64_t limit) { return static_cast<std::int64_t>(random_() % limit); }

  /// Most prompts start as an earlier request's tokens do.
  void add() {
    Sequence sequence{
        .name = "test", .task = below(4) == 0 ? Task::score : Task::generate, .tokens = {}};
    if (!requests_.empty())
      sequence.tokens = requests_[below(std::ssize(requests_))].sequence->tokens;
    sequence.tokens.resize(below(std::min<std::int64_t>(std::ssize(sequence.tokens), 40) + 1));
    for (std::int64_t i = below(20); i >= 0; --i) sequence.tokens.push_back(token_from(random_()));
    const std::int64_t length = std::ssize(sequence.tokens);
    if (sequence.task == Task::generate) {
      sequence.first_output = length - 1;
      sequence.last_output = length - 2 + below(kLongestSequence - length + 2);
      sequence.end_tokens = {kEndToken};
    } else {
      sequence.first_output = below(length);
      sequence.last_output = length - 2;
    }
    sequence.id = std::ssize(requests_);
    sequence.inbox = inbox_;
    requests_.push_back({std::make_shared<Sequence>(sequence), alone(sequence)});
    scheduler_.add(requests_.back().sequence);
    ++open_;
  }

  void step() {
    while (in_flight_.size() < depth_) {
      Step step = scheduler_.schedule();
      if (step.empty()) break;
      const auto shape = models::StepShape::of(step);
      EXPECT_LE(shape.tokens, limits_.step_tokens);
      EXPECT_LE(shape.sequences, limits_.sequences);
      const bool fails = below(60) == 0;
      in_flight_.emplace_back(step, device_.run(step, fails));
      if (fails) {
        scheduler_.roll_back();
        return in_flight_.clear();
      }
      scheduler_.confirm();
    }
    if (in_flight_.empty()) return;
    const auto& [step, tokens] = in_flight_.front();
    const std::vector<float> zeros(tokens.size());
    scheduler_.deliver(step, {tokens, zeros, zeros});
    in_flight_.pop_front();
  }

  void receive(const models::Update& update) {
    Request& request = requests_[update.request];
    EXPECT_FALSE(request.has_ended);
    if (update.token) {
      EXPECT_EQ(*update.token, request.expected.at(request.received++));
    }
    if (!update.finish_reason) return;
    EXPECT_TRUE(update.finish_reason == FinishReason::cancelled ||
                request.received == request.expected.size());
    request.has_ended = true;
    --open_;
  }

  std::mt19937 random_;
  std::size_t depth_ = 1 + below(2);
  std::int64_t sequences_ = 1 + below(12);
  models::Scheduler::Limits limits_{1 << 2 * below(3), sequences_ + below(40), sequences_,
                                    below(5) > 0};
  std::int64_t most_blocks_ = (kLongestSequence + below(100)) / limits_.block_size;
  HashingDevice device_{limits_.block_size};
  models::Scheduler scheduler_{limits_, [this](std::int64_t blocks) {
                                 return device_.grow(std::min(blocks, most_blocks_));
                               }};
  std::shared_ptr<models::Inbox> inbox_ = std::make_shared<models::Inbox>();
  std::vector<Request> requests_;
  std::deque<std::pair<Step, std::vector<Token>>> in_flight_;
  int open_ = 0;
};

TEST(Scheduler, EveryRequestEndsWithWhatItGivesAloneAndNoBlockLeaks) {
  models::CacheUsage totals;
  for (unsigned seed = 0; seed < 300 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    const models::CacheUsage usage = Simulation(seed).run();
    EXPECT_EQ(usage.tokens_in_use, 0);
    totals.preemptions += usage.preemptions;
    totals.reused_tokens += usage.reused_tokens;
  }
  EXPECT_GT(totals.preemptions, 300);
  EXPECT_GT(totals.reused_tokens, 30'000);
}

TEST(Scheduler, ARequestThatTheCacheCanNeverHoldFailsAlone) {
  models::Scheduler scheduler({4, 16, 4}, [](std::int64_t /*blocks*/) { return 1; });
  const auto inbox = std::make_shared<models::Inbox>();
  for (const std::int64_t length : {5, 4}) {
    scheduler.add(std::make_shared<Sequence>(Sequence{.name = "test",
                                                      .tokens = std::vector<Token>(length),
                                                      .first_output = length - 1,
                                                      .last_output = length - 1,
                                                      .inbox = inbox}));
  }
  EXPECT_EQ(models::StepShape::of(scheduler.schedule()).tokens, 4);
  EXPECT_EQ(inbox->updates.at(0).error.value().code(), ErrorCode::out_of_memory);
}

}  // namespace
}  // namespace griffin::test
