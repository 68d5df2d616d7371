#include "models/engine/step_arrays.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace griffin::models {
namespace {

constexpr std::int64_t kAlignedWords = 4;

bool is_penalised(const Piece& piece) {
  return piece.outputs > 0 && piece.sequence->sampling.repetition_penalty != 1;
}

std::int64_t power_of_two_from(std::int64_t value, std::int64_t least) {
  return static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(std::max(value, least)));
}

/// Fills the arrays a piece at a time.
class ArrayWriter {
 public:
  ArrayWriter(const StepArrays& arrays, std::int64_t block_size, std::span<std::int32_t> words)
      : arrays_(arrays), block_size_(block_size), words_(words) {}

  void add(const Piece& piece) {
    const std::vector<std::int32_t>& blocks = piece.sequence->chain.blocks;
    for (std::int64_t position = piece.begin; position < piece.end; ++position) {
      if (position >= piece.end - piece.outputs) add_output(piece, position);
      put(arrays_.tokens, tokens_, token_at(piece, position));
      put(arrays_.positions, tokens_, position);
      put(arrays_.slots, tokens_++,
          blocks[position / block_size_] * block_size_ + position % block_size_);
    }
    std::ranges::copy(blocks,
                      &words_[arrays_.block_table.begin + sequences_ * arrays_.shape.max_blocks]);
    end_sequence(piece.end);
  }

  void pad() {
    while (sequences_ < arrays_.shape.sequences) {
      put(arrays_.slots, tokens_++, -1);
      put(arrays_.history_starts, ++outputs_, history_);
      end_sequence(0);
    }
  }

 private:
  static std::int64_t token_at(const Piece& piece, std::int64_t position) {
    const std::vector<Token>& tokens = piece.sequence->tokens;
    return position < std::ssize(tokens) ? tokens[position] : -1 - piece.pending_row;
  }

  /// An array that the step does without is empty.
  void put(core::Range array, std::int64_t index, std::int64_t value) {
    if (array.size() > 0) words_[array.begin + index] = static_cast<std::int32_t>(value);
  }

  void put_number(core::Range array, float value) {
    put(array, outputs_, std::bit_cast<std::int32_t>(value));
  }

  void add_output(const Piece& piece, std::int64_t position) {
    const Sequence& sequence = *piece.sequence;
    const Sampling& sampling = sequence.sampling;
    put(arrays_.output_rows, outputs_, tokens_);
    if (arrays_.shape.draws) {
      std::memcpy(&words_[arrays_.seeds.begin + 2 * outputs_], &sampling.seed,
                  sizeof sampling.seed);
    }
    put(arrays_.offsets, outputs_, position + 1);
    put(arrays_.top_k, outputs_, sampling.top_k);
    put_number(arrays_.temperature, sampling.temperature);
    put_number(arrays_.top_p, sampling.top_p);
    put_number(arrays_.min_p, sampling.min_p);
    put_number(arrays_.repetition_penalty, sampling.repetition_penalty);
    if (sequence.task == Task::score) put(arrays_.targets, outputs_, sequence.tokens[position + 1]);
    for (std::int64_t i = 0; is_penalised(piece) && i <= position; ++i) {
      put(arrays_.history, history_++, token_at(piece, i));
    }
    put(arrays_.history_starts, ++outputs_, history_);
  }

  void end_sequence(std::int64_t length) {
    put(arrays_.key_lengths, sequences_++, length);
    put(arrays_.query_starts, sequences_, tokens_);
    put(arrays_.output_starts, sequences_, outputs_);
  }

  const StepArrays& arrays_;
  std::int64_t block_size_;
  std::span<std::int32_t> words_;
  // Written so far.
  std::int64_t tokens_ = 0;
  std::int64_t sequences_ = 0;
  std::int64_t outputs_ = 0;
  std::int64_t history_ = 0;
};

}  // namespace

StepShape StepShape::of(const Step& step) {
  StepShape shape{.sequences = std::ssize(step),
                  .is_lone_start = step.size() == 1 && step[0].begin == 0 && step[0].end > 1};
  for (const Piece& piece : step) {
    const Sequence& sequence = *piece.sequence;
    shape.tokens += piece.end - piece.begin;
    shape.outputs += piece.outputs;
    shape.max_queries = std::max(shape.max_queries, piece.end - piece.begin);
    shape.max_outputs = std::max(shape.max_outputs, piece.outputs);
    shape.max_blocks = std::max(shape.max_blocks, std::ssize(sequence.chain.blocks));
    if (is_penalised(piece)) shape.history += piece.end;
    shape.draws |= sequence.sampling.temperature > 0;
    shape.wants_log_probabilities |= sequence.wants_log_probabilities;
    shape.scores |= sequence.task == Task::score;
    shape.keeps_logits |= sequence.task == Task::logits;
  }
  return shape;
}

StepShape StepShape::padded() const {
  StepShape shape = *this;
  shape.tokens = shape.sequences = shape.outputs =
      tokens <= 16 ? power_of_two_from(tokens, 1) : core::round_up(tokens, 16);
  // Attention is planned for this bound, and one short sequence gains from a tight one.
  shape.max_blocks = power_of_two_from(max_blocks, tokens == 1 ? 16 : 64);
  if (history > 0) shape.history = power_of_two_from(history, 1024);
  return shape;
}

StepArrays::StepArrays(const StepShape& shape) : shape(shape) {
  const auto next = [this](std::int64_t words, bool is_needed = true) {
    const core::Range array{size, size + (is_needed ? words : 0)};
    size = core::round_up(array.end, kAlignedWords);
    return array;
  };
  tokens = next(shape.tokens);
  history = next(shape.history);
  positions = next(shape.tokens);
  slots = next(shape.tokens);
  query_starts = next(shape.sequences + 1);
  key_lengths = next(shape.sequences);
  block_table = next(shape.sequences * shape.max_blocks);
  output_rows = next(shape.outputs);
  output_starts = next(shape.sequences + 1);
  seeds = next(2 * shape.outputs, shape.draws);
  for (core::Range* array : {&offsets, &temperature, &top_k, &top_p, &min_p}) {
    *array = next(shape.outputs, shape.draws);
  }
  repetition_penalty = next(shape.outputs, shape.history > 0);
  history_starts = next(shape.outputs + 1, shape.history > 0);
  targets = next(shape.outputs, shape.scores);
}

void StepArrays::fill(const Step& step, std::int64_t block_size,
                      std::span<std::int32_t> words) const {
  std::ranges::fill(words, 0);
  ArrayWriter writer(*this, block_size, words);
  for (const Piece& piece : step) writer.add(piece);
  writer.pad();
}

}  // namespace griffin::models
