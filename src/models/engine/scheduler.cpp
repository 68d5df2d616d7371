#include "models/engine/scheduler.h"

#include <algorithm>
#include <utility>

#include "core/partition.h"
#include "griffin/nn/sampling.h"

namespace griffin::models {
namespace {

bool is_over(const Sequence& sequence) { return sequence.has_ended || sequence.inbox.expired(); }

Update failure(const Sequence& sequence, ErrorCode code, const char* cause) {
  return {.finish_reason = FinishReason::failed,
          .error = Error(code, sequence.name + ": " + cause)};
}

/// The tokens that are in the KV cache, and that the host knows.
std::span<const Token> cached_tokens(const Sequence& sequence) {
  return std::span(sequence.tokens).first(std::min(sequence.computed, std::ssize(sequence.tokens)));
}

}  // namespace

Scheduler::Scheduler(const Limits& limits, std::function<std::int64_t(std::int64_t)> grow)
    : limits_(limits), grow_(std::move(grow)), pool_(limits.block_size) {
  pool_.grow(grow_(0));
}

void Scheduler::add(std::shared_ptr<Sequence> sequence) {
  sequence->next_output = sequence->first_output;
  if (!sequence->has_work()) return end(*sequence, {.finish_reason = sequence->reason_at_last});
  waiting_.push_back(std::move(sequence));
}

void Scheduler::end(Sequence& sequence, Update last) {
  if (std::exchange(sequence.has_ended, true)) return;
  free_blocks(sequence);
  last.request = sequence.id;
  if (const auto inbox = sequence.inbox.lock()) inbox->updates.push_back(std::move(last));
}

Step Scheduler::schedule() {
  drop_ended();
  Step step;
  tokens_left_ = limits_.step_tokens;
  outputs_ = 0;
  const std::int64_t preemptions = counts_.preemptions;
  for (std::size_t i = 0; i < running_.size() && tokens_left_ > 0; ++i) {
    if (!running_[i]->has_work()) continue;
    while (i < running_.size() && !reserve(*running_[i])) {
      preempt_youngest();
      ++counts_.preemptions;
    }
    if (i < running_.size()) take(running_[i], step);
  }
  // After a preemption there is no room for more, unless nothing is left to make room.
  if (counts_.preemptions > preemptions && !running_.empty()) return step;
  while (!waiting_.empty() && tokens_left_ > 0 && std::ssize(running_) < limits_.sequences) {
    Sequence& next = *waiting_.front();
    if (is_over(next)) {
      waiting_.pop_front();
    } else if (next.has_work() && admit(next)) {
      running_.push_back(std::move(waiting_.front()));
      waiting_.pop_front();
      take(running_.back(), step);
    } else if (next.has_work() && running_.empty()) {
      end(next, failure(next, ErrorCode::out_of_memory,
                        "the KV cache cannot grow to hold it alone, since something else has taken "
                        "the memory"));
    } else {
      break;
    }
  }
  return step;
}

void Scheduler::roll_back() {
  pool_.revoke_names();
  while (!running_.empty()) {
    running_.back()->computed = 0;  // So that nothing more is named.
    preempt_youngest();
  }
  for (const auto& sequence : waiting_) {
    pool_.release(sequence->chain);  // One may have been halfway through its admission.
    sequence->next_output = sequence->first_output;
  }
}

void Scheduler::deliver(const Step& step, const StepResults& results) {
  std::int64_t row = 0;
  for (const Piece& piece : step) {
    for (const std::int64_t end = row + piece.outputs; row < end; ++row) {
      if (!is_over(*piece.sequence)) deliver_output(*piece.sequence, results, row);
    }
  }
}

CacheUsage Scheduler::usage() {
  drop_ended();
  CacheUsage usage = counts_;
  usage.tokens = pool_.size() * pool_.block_size();
  usage.tokens_in_use = (pool_.size() - pool_.available()) * pool_.block_size();
  return usage;
}

void Scheduler::drop_ended() {
  std::erase_if(running_, [this](const std::shared_ptr<Sequence>& sequence) {
    if (!is_over(*sequence)) return false;
    free_blocks(*sequence);
    return true;
  });
}

/// A step in flight may still write to them, but does so before any later step.
void Scheduler::free_blocks(Sequence& sequence) {
  if (limits_.reuse_prefixes) pool_.name(sequence.chain, cached_tokens(sequence));
  pool_.release(sequence.chain);
  sequence.computed = 0;
}

void Scheduler::preempt_youngest() {
  free_blocks(*running_.back());
  waiting_.push_front(std::move(running_.back()));
  running_.pop_back();
}

/// For all that the sequence can run. A prompt that could not be finished is not begun.
bool Scheduler::reserve(Sequence& sequence) {
  const std::int64_t missing =
      core::ceil_div(sequence.length(), pool_.block_size()) - std::ssize(sequence.chain.blocks);
  if (missing > pool_.available()) pool_.grow(grow_(pool_.size() + missing - pool_.available()));
  if (missing > pool_.available()) return false;
  pool_.extend(sequence.chain, missing);
  return true;
}

bool Scheduler::admit(Sequence& sequence) {
  // A token whose logits are wanted must be run, even if its keys are known.
  pool_.share_prefix(sequence.chain, std::span(sequence.tokens).first(sequence.next_output));
  if (!reserve(sequence)) {
    pool_.release(sequence.chain);
    return false;
  }
  sequence.computed = sequence.chain.named * pool_.block_size();
  counts_.reused_tokens += sequence.computed;
  return true;
}

void Scheduler::take(const std::shared_ptr<Sequence>& sequence, Step& step) {
  const std::int64_t begin = sequence->computed;
  const std::int64_t end = std::min(sequence->length(), begin + tokens_left_);
  const std::int64_t outputs = std::max<std::int64_t>(end - sequence->next_output, 0);
  step.push_back({sequence, begin, end, outputs, sequence->last_row});
  tokens_left_ -= end - begin;
  outputs_ += outputs;
  sequence->computed = end;
  sequence->next_output += outputs;
  if (outputs > 0) sequence->last_row = outputs_ - 1;
  if (limits_.reuse_prefixes) pool_.name(sequence->chain, cached_tokens(*sequence));
}

void Scheduler::deliver_output(Sequence& sequence, const StepResults& results, std::int64_t row) {
  const Token token = results.tokens[row];
  if (token == nn::kNoToken && sequence.task != Task::logits) {
    return end(sequence,
               failure(sequence, ErrorCode::check_failed,
                       "the logits are not finite: their type overflowed, or a weight is damaged"));
  }
  Update update{.request = sequence.id, .token = token};
  if (sequence.task == Task::score) update.log_probability = results.of_targets[row];
  if (sequence.wants_log_probabilities) update.log_probability = results.of_tokens[row];
  if (sequence.first_output++ == sequence.last_output)
    update.finish_reason = sequence.reason_at_last;
  if (sequence.task == Task::generate) sequence.tokens.push_back(token);
  if (std::ranges::count(sequence.end_tokens, token) > 0)
    update.finish_reason = FinishReason::end_token;
  if (update.finish_reason) return end(sequence, std::move(update));
  if (const auto inbox = sequence.inbox.lock()) inbox->updates.push_back(std::move(update));
}

}  // namespace griffin::models
