/// A step as arrays of 32-bit words, in one piece of memory, so that one copy takes it to a GPU.
#pragma once

#include <cstdint>
#include <span>

#include "core/partition.h"
#include "models/engine/scheduler.h"

namespace griffin::models {

/// All that the launches of a step depend on. Steps of one shape share a CUDA graph.
struct StepShape {
  std::int64_t tokens = 0;
  std::int64_t sequences = 0;
  std::int64_t outputs = 0;
  std::int64_t max_queries = 0;  ///< Of one sequence, as are the next two.
  std::int64_t max_outputs = 0;
  std::int64_t max_blocks = 0;
  std::int64_t history = 0;    ///< The tokens that repetition penalties look at.
  bool is_lone_start = false;  ///< As in Batch, but never for one token.
  bool draws = false;          ///< Whether any temperature is above zero.
  bool wants_log_probabilities = false;
  bool scores = false;
  bool keeps_logits = false;

  static StepShape of(const Step& step);

  [[nodiscard]] bool only_decodes() const {
    return tokens == sequences && outputs == tokens && !keeps_logits;
  }

  /// For a step that only decodes: rounded up, so that few shapes occur.
  [[nodiscard]] StepShape padded() const;

  auto operator<=>(const StepShape&) const = default;
};

/// Where each array lies, in words.
struct StepArrays {
  explicit StepArrays(const StepShape& shape);

  /// A sequence that only pads the shape has one token, with no slot and no keys.
  void fill(const Step& step, std::int64_t block_size, std::span<std::int32_t> words) const;

  StepShape shape;
  std::int64_t size = 0;  ///< A multiple of 16 bytes, as is each start.

  // In these two, which come first, a negative t stands for the token in row -1 - t of the results
  // of the step before.
  core::Range tokens;
  core::Range history;

  // These are the arguments of the operators. A seed takes two words.
  core::Range positions;
  core::Range slots;
  core::Range query_starts;
  core::Range key_lengths;
  core::Range block_table;
  core::Range output_rows;
  core::Range output_starts;
  core::Range seeds;
  core::Range offsets;
  core::Range temperature;
  core::Range top_k;
  core::Range top_p;
  core::Range min_p;
  core::Range repetition_penalty;
  core::Range history_starts;
  core::Range targets;
};

}  // namespace griffin::models
