#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "griffin/models.h"
#include "models/engine/block_pool.h"

namespace griffin::models {

/// Where a caller's news arrives. Once the caller lets go of it, its sequences are dropped.
struct Inbox {
  std::vector<Update> updates;
  std::vector<float> logits;
};

/// What becomes of the logits at each output position.
enum class Task : std::uint8_t {
  generate,  ///< A token is sampled, and joins the sequence.
  score,     ///< The update has the likeliest token, and the log-probability of the true one.
  logits,    ///< They go to the inbox.
};

struct Sampling {
  float temperature = 0;
  std::int32_t top_k = 0;
  float top_p = 1;
  float min_p = 0;
  float repetition_penalty = 1;
  std::uint64_t seed = 0;
};

/// A request, as the scheduler sees it. It asks for the logits at a range of positions.
struct Sequence {
  std::string name;  ///< For errors, as in "generate_batch: request 3".
  Task task = Task::generate;
  std::vector<Token> tokens;
  std::int64_t first_output = 0;  ///< The first position whose result has not been delivered.
  std::int64_t last_output = 0;
  FinishReason reason_at_last = FinishReason::max_new_tokens;
  Sampling sampling{};
  std::vector<Token> end_tokens{};
  bool wants_log_probabilities = false;

  std::int64_t id = 0;
  std::weak_ptr<Inbox> inbox{};

  // The scheduler's. They run ahead of the device, as if each step were done once it is scheduled.
  BlockChain chain{};
  std::int64_t computed = 0;     ///< The tokens in the KV cache.
  std::int64_t next_output = 0;  ///< The first position whose result no step computes yet.
  std::int64_t last_row = 0;     ///< Of its latest output, among those of that step.
  bool has_ended = false;

  [[nodiscard]] bool has_work() const { return !has_ended && next_output <= last_output; }

  /// The tokens that can be run. The last may still be on its way from the step before.
  [[nodiscard]] std::int64_t length() const {
    return (task == Task::generate ? next_output : last_output) + 1;
  }
};

}  // namespace griffin::models
