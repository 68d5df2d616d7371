/// Attention in float64, for the benchmarks and the tests. It shares no code with the library.
#pragma once

#include <functional>
#include <optional>

#include "testing/reference.h"

namespace griffin::reference {

struct AttentionShape {
  std::int64_t batch = 0;
  std::int64_t heads = 0;
  std::int64_t kv_heads = 0;
  std::int64_t queries = 0;
  std::int64_t keys = 0;
  std::int64_t head_dim = 0;
  std::int64_t value_dim = head_dim;

  [[nodiscard]] Dims of_queries() const { return {batch, heads, queries, head_dim}; }
  [[nodiscard]] Dims of_keys() const { return {batch, kv_heads, keys, head_dim}; }
  [[nodiscard]] Dims of_values() const { return {batch, kv_heads, keys, value_dim}; }
  [[nodiscard]] Dims of_results() const { return {batch, heads, queries, value_dim}; }
};

/// Random operands, with a matrix row for each query or key of each head.
struct Attention {
  AttentionShape shape;
  HostMatrix q;
  HostMatrix k;
  HostMatrix v;
  bool causal = false;
  std::optional<float> scale;
  std::optional<std::int64_t> window;
  std::optional<float> softcap;
  std::vector<std::int64_t> key_lengths;  ///< If empty, all keys are used.
  /// What a mask adds to the score of a row of q and a key. Minus infinity hides the key.
  std::function<double(std::int64_t row, std::int64_t key)> bias;

  Attention(const AttentionShape& shape, DType dtype);

  /// The rows of the result with these indices, or all of them.
  [[nodiscard]] std::vector<Row> result(std::span<const std::int64_t> rows) const;
  [[nodiscard]] std::vector<Row> result() const;
};

}  // namespace griffin::reference
