// sample and log_probabilities, against a sort in float64.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "nn/elementwise/table.h"

namespace griffin::test {
namespace {

using reference::random_matrix;
using Tokens = std::vector<std::int32_t>;

struct RowSettings {
  float temperature = 1;
  std::int32_t top_k = 0;
  float top_p = 1;
  float min_p = 0;
  float penalty = 1;
  Tokens history{};
};

/// Each token's chance, as transformers' processors leave it.
Values chances_of(const Values& logits, const RowSettings& settings) {
  Values scores = logits;
  for (const std::int32_t token : settings.history) {
    if (token < 0 || token >= std::ssize(logits)) continue;
    const auto logit = static_cast<float>(logits[token]);
    scores[token] = logit < 0 ? logit * settings.penalty : logit / settings.penalty;
  }
  Values chances(scores.size());
  if (settings.temperature == 0) {
    chances[std::ranges::max_element(scores) - scores.begin()] = 1;
    return chances;
  }
  Values sorted = scores;
  std::ranges::sort(sorted, std::greater{});
  const auto weight = [&](double score) {
    return std::exp((score - sorted[0]) / settings.temperature);
  };
  const double kth = settings.top_k > 0 ? sorted[settings.top_k - 1] : sorted.back();
  double total = 0;
  for (const double score : sorted) total += score >= kth ? weight(score) : 0;
  double least = sorted[0];
  double above = 0;
  for (const double score : sorted) {
    if (score >= kth && above < settings.top_p * total && weight(score) >= settings.min_p)
      least = score;
    above += weight(score);
  }
  std::ranges::transform(scores, chances.begin(),
                         [&](double x) { return x >= least ? weight(x) : 0; });
  const double kept = std::accumulate(chances.begin(), chances.end(), 0.0);
  for (double& chance : chances) chance /= kept;
  return chances;
}

class Sampling : public RowTest {
 protected:
  /// Row i has the seed `first_seed + i`.
  static Tokens draw(const ConstTensorView& logits, const std::vector<RowSettings>& rows,
                     std::int64_t first_seed = 0) {
    const Dims shape{std::ssize(rows)};
    std::vector<GuardedBuffer> memory;
    const auto upload = [&](const auto& values, DType dtype) {
      return memory.emplace_back(values, device()).view(dtype, {std::ssize(values)});
    };
    const auto column = [&]<class Value>(Value RowSettings::*field, DType dtype) {
      std::vector<Value> values;
      for (const RowSettings& row : rows) values.push_back(row.*field);
      return upload(values, dtype);
    };
    std::vector<std::int64_t> seeds(rows.size());
    std::iota(seeds.begin(), seeds.end(), first_seed);
    Tokens history{0};
    Tokens starts{1};
    for (const RowSettings& row : rows) {
      std::ranges::copy(row.history, std::back_inserter(history));
      starts.push_back(static_cast<std::int32_t>(history.size()));
    }
    starts.back() = INT32_MAX;
    GuardedBuffer out(shape[0] * element_size(DType::int32), device());
    Buffer workspace(nn::sample_workspace_size(shape[0], logits.shape[1], device()), device());
    nn::sample(logits, out.view(DType::int32, shape),
               {.seeds = upload(seeds, DType::int64),
                .temperature = column(&RowSettings::temperature, DType::float32),
                .top_k = column(&RowSettings::top_k, DType::int32),
                .top_p = column(&RowSettings::top_p, DType::float32),
                .min_p = column(&RowSettings::min_p, DType::float32),
                .repetition_penalty = column(&RowSettings::penalty, DType::float32),
                .history = upload(history, DType::int32),
                .history_starts = upload(starts, DType::int32)},
               workspace);
    return out.read<std::int32_t>();
  }

  static TensorView repeated(TensorView row, std::int64_t count) {
    row.shape[0] = count;
    row.strides[0] = 0;
    return row;
  }
};
GRIFFIN_ON_EVERY_BACKEND(Sampling);

TEST_P(Sampling, DrawsFollowEachRowsSettings) {
  constexpr int kDraws = 1500;
  const std::vector<RowSettings> kinds{{0.7F},
                                       {1, 5},
                                       {2, 0, 0.4F},
                                       {1, 0, 1, 0.3F},
                                       {1.5F, 12, 0.7F, 0.2F, 1.8F, {3, 3, 20, 42, -1, 43, 9}},
                                       {0, 0, 1, 0, 50, {0, 1, 2, 3, 5, 8, 13, 21, 34}}};
  std::vector<RowSettings> rows;
  for (int i = 0; i < kDraws; ++i) std::ranges::copy(kinds, std::back_inserter(rows));
  for (const DType dtype : kFloatTypes) {
    const HostMatrix logits = random_matrix(dtype, 1, 43, 1, 1);
    const PlacedTensor placed(logits, device());
    const Tokens tokens = draw(repeated(placed.view(), std::ssize(rows)), rows);
    for (std::size_t kind = 0; kind < kinds.size(); ++kind) {
      Values counts(43);
      for (std::size_t i = kind; i < rows.size(); i += kinds.size()) ++counts.at(tokens[i]);
      const Values chances = chances_of(logits.row(0), kinds[kind]);
      for (std::size_t token = 0; token < counts.size(); ++token) {
        const double expected = kDraws * chances[token];
        EXPECT_NEAR(counts[token], expected, expected == 0 ? 0 : 4.5 * std::sqrt(expected) + 2)
            << "token " << token << " of kind " << kind;
      }
    }
  }
}

TEST_P(Sampling, AWideRowKeepsOnlyWhatItsSettingsLeaveAndIgnoresItsNeighbours) {
  const HostMatrix logits = random_matrix(DType::bfloat16, 8, 50257, 3, 1);
  std::vector<RowSettings> rows{{0},           {9, 1},          {9, 3}, {9, 40, 0.1F},
                                {1, 0, 0.02F}, {1, 0, 1, 0.5F}, {0},    {9, 2}};
  for (const int row : {6, 7}) {
    rows[row].penalty = 4;
    const Values values = logits.row(row);
    for (int token = 0; token < logits.columns; ++token) {
      if (values[token] > 5) rows[row].history.push_back(token);
    }
  }
  const PlacedTensor placed(logits, device());
  const Tokens tokens = draw(placed.view(), rows);
  for (int row = 0; row < logits.rows; ++row) {
    EXPECT_GT(chances_of(logits.row(row), rows[row]).at(tokens[row]), 0) << row;
    const PlacedTensor alone(matrix_of(logits.dtype, logits.row(row)), device());
    EXPECT_EQ(draw(alone.view(), {rows[row]}, row), Tokens{tokens[row]}) << row;
  }
}

TEST_P(Sampling, TiesAndLogitsThatAreNotFinite) {
  const double infinity = HUGE_VAL;
  const PlacedTensor logits(matrix_of(DType::float16,
                                      {1, 2, 2, -infinity, -infinity, -infinity, 0, NAN, 1, 0, 1,
                                       infinity, -infinity, -infinity, -9},
                                      5),
                            device());
  const Tokens expected{1, nn::kNoToken, nn::kNoToken, nn::kNoToken, 2};
  GuardedBuffer out(5 * element_size(DType::int32), device());
  nn::sample(logits.view(), out.view(DType::int32, {5}));
  EXPECT_EQ(out.read<std::int32_t>(), expected);
  // Settings out of range still end, with a token that the row has.
  const RowSettings wild{1, 2, -1, 7};
  EXPECT_EQ(draw(logits.view(), {{NAN}, wild, wild, wild, wild}), expected);
}

TEST_P(Sampling, LogProbabilitiesMatchFloat64InAnyPlacement) {
  for (const DType dtype : kFloatTypes) {
    for (const std::int32_t size : {1, 37, 9001}) {
      const HostMatrix logits = random_matrix(dtype, 5, size, 8, 1);
      const Tokens tokens{0, size - 1, size / 2, size, -1};
      GuardedBuffer placed_tokens(tokens, device());
      for (const Placement& placement : kOddPlacements) {
        GuardedBuffer out(std::vector<float>(5), device());
        nn::log_probabilities(PlacedTensor(logits, device(), placement).view(),
                              placed_tokens.view(DType::int32, {5}), out.view(DType::float32, {5}));
        const std::vector<float> actual = out.read<float>();
        for (int row = 0; row < 3; ++row) {
          const Values values = logits.row(row);
          double total = 0;
          for (const double value : values) total += std::exp(value - values[tokens[row]]);
          EXPECT_NEAR(actual[row], -std::log(total), 1e-5) << placement.name;
        }
        EXPECT_TRUE(std::isnan(actual[3]) && std::isnan(actual[4]));
      }
    }
  }
}

TEST(SamplingArguments, NameWhatIsWrong) {
  std::vector<float> memory(64);
  const TensorView logits(memory.data(), DType::float32, {2, 8});
  const TensorView out(&memory[32], DType::int32, {2});
  const TensorView numbers(&memory[40], DType::float32, {2});
  const TensorView integers(&memory[48], DType::int32, {3});
  const auto refuses = [&](const nn::SampleOptions& options, const std::string& message) {
    EXPECT_THAT([&] { nn::sample(logits, out, options); }, fails_with(message));
  };
  refuses({.top_p = numbers}, "top_p and min_p need seeds");
  refuses({.repetition_penalty = numbers}, "must be given together");
  refuses({.seeds = numbers}, "seeds is float32, but must be int32 or int64");
  refuses({.seeds = integers}, "seeds has shape [3]");
  EXPECT_THAT([&] { nn::sample(numbers, out); }, fails_with("sample: logits has shape [2]"));
  EXPECT_THAT([&] { nn::sample(logits, numbers); },
              fails_with("out is float32, but must be int32"));
}

}  // namespace
}  // namespace griffin::test
