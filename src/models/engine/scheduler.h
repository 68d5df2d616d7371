/// Continuous batching (Yu et al., "Orca"; Kwon et al., "vLLM"). It sees no tensor.
///
/// Sequences are served in the order of their arrival. A step takes a token of each that is
/// decoding, and fills up with chunks of prompts. When blocks run short, the youngest sequence
/// gives up its own and waits to be computed again. The oldest can always go on, so every sequence
/// ends.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "models/engine/sequence.h"

namespace griffin::models {

/// Some tokens of a sequence. The last `outputs` of them need their logits.
struct Piece {
  std::shared_ptr<Sequence> sequence;
  std::int64_t begin;
  std::int64_t end;
  std::int64_t outputs;
  /// Where the step before puts the token at `end - 1`, if the sequence does not have it yet.
  std::int64_t pending_row;
};

using Step = std::vector<Piece>;

/// A value for each output of a step.
struct StepResults {
  std::span<const Token> tokens;
  std::span<const float> of_tokens;   ///< Their log-probabilities, if any sequence wants them.
  std::span<const float> of_targets;  ///< Those of the true tokens, if any sequence is scored.
};

class Scheduler {
 public:
  struct Limits {
    std::int64_t block_size;
    std::int64_t step_tokens;
    std::int64_t sequences;  ///< At most `step_tokens`.
    bool reuse_prefixes = true;
  };

  /// `grow(blocks)` tries to give the cache at least that many, and returns how many it has.
  Scheduler(const Limits& limits, std::function<std::int64_t(std::int64_t)> grow);

  void add(std::shared_ptr<Sequence> sequence);

  /// Ends a sequence, and tells its inbox, unless it has ended already.
  void end(Sequence& sequence, Update last);

  /// The next step, which is empty if there is nothing to do yet. One earlier step may be
  /// undelivered.
  Step schedule();

  /// The last step has been queued whole.
  void confirm() { pool_.confirm_names(); }

  /// It has not, and no undelivered step will be delivered. Their work will be scheduled again.
  void roll_back();

  void deliver(const Step& step, const StepResults& results);

  /// All but the bytes.
  [[nodiscard]] CacheUsage usage();

 private:
  void drop_ended();
  void free_blocks(Sequence& sequence);
  void preempt_youngest();
  [[nodiscard]] bool reserve(Sequence& sequence);
  [[nodiscard]] bool admit(Sequence& sequence);
  void take(const std::shared_ptr<Sequence>& sequence, Step& step);
  void deliver_output(Sequence& sequence, const StepResults& results, std::int64_t row);

  Limits limits_;
  std::function<std::int64_t(std::int64_t)> grow_;
  BlockPool pool_;
  std::vector<std::shared_ptr<Sequence>> running_;  ///< The oldest first. They hold the blocks.
  std::deque<std::shared_ptr<Sequence>> waiting_;
  CacheUsage counts_;
  // Of the step that is being scheduled.
  std::int64_t tokens_left_ = 0;
  std::int64_t outputs_ = 0;
};

}  // namespace griffin::models
