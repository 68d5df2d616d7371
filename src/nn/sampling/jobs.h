/// What the sampling operators ask of a back end. Arguments have been checked, and there is at
/// least one row and one token. A GPU's jobs run on the current device, and its rows are aligned.
#pragma once

#include <cstdint>
#include <string_view>

#include "nn/common/columns.h"
#include "nn/common/matrix.h"
#include "nn/sampling/rule.h"

namespace griffin::nn::sampling {

struct Sample {
  ConstMatrix logits;
  Column<std::int32_t> out;
  IntegerColumn seeds{};
  IntegerColumn offsets{};
  Column<const float> temperature{};
  IntegerColumn top_k{};
  Column<const float> top_p{};
  Column<const float> min_p{};
  Column<const float> penalty{};
  IntegerColumn history{};
  IntegerColumn history_starts{};
  std::int64_t history_size = 0;
  std::uint32_t* seen = nullptr;  ///< For a GPU's penalty: `seen_words` of scratch a row.

  [[nodiscard]] GRIFFIN_HOST_DEVICE Settings settings(std::int64_t row) const {
    if (seeds.data == nullptr) return {};
    const auto read = [row](const auto& column, auto fallback) {
      return column.data == nullptr ? fallback : column[row];
    };
    return {.temperature = read(temperature, 1.0F),
            .top_k = read(top_k, std::int64_t{0}),
            .top_p = read(top_p, 1.0F),
            .min_p = read(min_p, 0.0F),
            .key = scramble(scramble(seeds[row]) + read(offsets, std::int64_t{0}))};
  }

  /// The part of `history` that the row is penalised for.
  [[nodiscard]] GRIFFIN_HOST_DEVICE core::Range history_of(std::int64_t row) const {
    if (penalty.data == nullptr || penalty[row] == 1) return {};
    return history_starts.range(row, history_size);
  }
};

/// A bit a token.
constexpr std::int64_t seen_words(std::int64_t vocabulary) {
  return core::ceil_div(vocabulary, 32);
}

struct LogProbabilities {
  ConstMatrix logits;
  IntegerColumn tokens;
  Column<float> out;
};

void run_on_cpu(std::string_view operation, const Sample& job);
void run_on_cpu(std::string_view operation, const LogProbabilities& job);

void run_on_gpu(std::string_view operation, const Sample& job, StreamView stream);
void run_on_gpu(std::string_view operation, const LogProbabilities& job, StreamView stream);

}  // namespace griffin::nn::sampling
