#include "testing/attention.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace griffin::reference {
namespace {

/// Of a float32 sum, relative to its terms' magnitudes. Tensor cores truncate as they add.
constexpr double kSumError = 16 * kFloat32Unit;

using Vectors = std::vector<std::vector<double>>;

struct Score {
  std::int64_t key = 0;
  double value = 0;
  double error = 0;
};

Vectors rows_of_head(const HostMatrix& matrix, std::int64_t head, std::int64_t keys) {
  Vectors rows;
  for (std::int64_t key = 0; key < keys; ++key) rows.push_back(matrix.row(head * keys + key));
  return rows;
}

/// Of the keys that the row sees, and no others.
std::vector<Score> scores_of(const Attention& call, std::int64_t row, const Vectors& keys) {
  const AttentionShape& shape = call.shape;
  const std::int64_t sequence = row / shape.queries / shape.heads;
  const std::int64_t later_queries = shape.queries - 1 - row % shape.queries;
  std::int64_t used = shape.keys;
  if (!call.key_lengths.empty())
    used = std::clamp<std::int64_t>(call.key_lengths[sequence], 0, used);
  const double scale = call.scale ? *call.scale : 1 / std::sqrt(shape.head_dim);
  const std::vector<double> query = call.q.row(row);
  std::vector<Score> scores;
  for (std::int64_t key = 0; key < used; ++key) {
    const std::int64_t later_keys = used - 1 - key;
    const double bias = call.bias ? call.bias(row, key) : 0;
    if ((call.causal && later_keys < later_queries) || bias == -HUGE_VAL) continue;
    if (call.window && std::abs(later_keys - later_queries) >= *call.window) continue;
    double sum = 0;
    double magnitude = 0;
    for (std::int64_t i = 0; i < shape.head_dim; ++i) {
      sum += query[i] * keys[key][i];
      magnitude += std::abs(query[i] * keys[key][i]);
    }
    const double scaled = scale * sum;
    const double score =
        (call.softcap ? *call.softcap * std::tanh(scaled / *call.softcap) : scaled) + bias;
    scores.push_back(
        {key, score, kSumError * (std::abs(scale) * magnitude + std::abs(score) / 4 + 1)});
  }
  return scores;
}

Row weighted_mean(const std::vector<Score>& scores, const Vectors& values, std::int64_t value_dim,
                  DType dtype) {
  Row mean(value_dim);
  if (scores.empty()) return mean;
  const double largest = std::ranges::max(scores, {}, &Score::value).value;
  double total = 0;
  for (const Score& score : scores) total += std::exp(score.value - largest);

  const double unit = rounding_unit(dtype);
  const double least_step = std::max(smallest_step(dtype), 0x1p-100);
  std::vector<double> squared_roundings(value_dim);
  double total_error = 0;
  for (const Score& score : scores) {
    const double weight = std::exp(score.value - largest) / total;
    const double error = weight * (score.error + kSumError);
    // A GPU rounds the weights to the operands' type for the second product.
    const double rounding = std::max(unit * weight, least_step / total);
    total_error += error;
    const std::vector<double>& value = values[score.key];
    for (std::int64_t i = 0; i < value_dim; ++i) {
      mean[i].exact += weight * value[i];
      mean[i].tolerance += error * std::abs(value[i]);
      squared_roundings[i] += rounding * rounding * value[i] * value[i];
    }
  }
  for (std::int64_t i = 0; i < value_dim; ++i) {
    mean[i].tolerance += (total_error + unit) * std::abs(mean[i].exact) + least_step +
                         kErrorSpread * std::sqrt(squared_roundings[i]);
  }
  return mean;
}

}  // namespace

Attention::Attention(const AttentionShape& shape, DType dtype)
    : shape(shape),
      q(random_matrix(dtype, shape.batch * shape.heads * shape.queries, shape.head_dim, 1, 1)),
      k(random_matrix(dtype, shape.batch * shape.kv_heads * shape.keys, shape.head_dim, 1, 2)),
      v(random_matrix(dtype, shape.batch * shape.kv_heads * shape.keys, shape.value_dim, 1, 3)) {}

std::vector<Row> Attention::result(std::span<const std::int64_t> rows) const {
  std::vector<Row> results;
  std::int64_t decoded_head = -1;
  Vectors keys;
  Vectors values;
  for (const std::int64_t row : rows) {
    const std::int64_t head = row / shape.queries * shape.kv_heads / shape.heads;
    if (head != decoded_head) {
      keys = rows_of_head(k, head, shape.keys);
      values = rows_of_head(v, head, shape.keys);
      decoded_head = head;
    }
    results.push_back(weighted_mean(scores_of(*this, row, keys), values, shape.value_dim, q.dtype));
  }
  return results;
}

std::vector<Row> Attention::result() const {
  std::vector<std::int64_t> rows(q.rows);
  std::iota(rows.begin(), rows.end(), 0);
  return result(rows);
}

}  // namespace griffin::reference
