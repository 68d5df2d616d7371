/// A checked call of `attention`, `paged_attention` or `ragged_attention`, as the back ends see it.
///
///              q and out                 k and v                              shape.keys
///   dense      [batch, heads, queries]   [batch, kv_heads, keys]              keys
///   ragged     [1, heads, tokens]        [1, kv_heads, tokens]                shape.queries
///   paged      [1, heads, tokens]        [blocks, kv_heads, block_size]       what the table holds
///
/// A paged problem is ragged too. In both, shape.batch counts the sequences, and shape.queries and
/// shape.keys only bound one sequence's. `sequence` gives the true counts, and `query_row` and
/// `key_row` turn a position within a sequence into one within the tensor.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "core/host_device.h"
#include "griffin/tensor.h"

namespace griffin::nn::attend {

inline constexpr std::string_view kOperation = "attention";
inline constexpr int kLargestHeadDim = 256;

/// Of the queries of all heads together, and of one head's keys. So a position fits an int.
inline constexpr std::int64_t kMostRows = 1 << 30;

struct Shape {
  int batch = 0;
  int heads = 0;
  int kv_heads = 0;
  int queries = 0;
  int keys = 0;
  int head_dim = 0;
  DType dtype = DType::float32;
  int value_dim = head_dim;  ///< Of v and out.

  /// Grouped-query attention (GQA): the query heads that share a KV head.
  [[nodiscard]] constexpr int group() const { return heads / kv_heads; }
  [[nodiscard]] constexpr int group_rows() const { return group() * queries; }
  [[nodiscard]] constexpr std::int64_t rows() const {
    return std::int64_t{batch} * heads * queries;
  }
};

/// One query of one head, or one key of one KV head.
struct Position {
  int batch = 0;
  int head = 0;
  int index = 0;
};

/// The rows of a four-dimensional tensor. Strides are in bytes.
template <class Byte>
struct Rows {
  Byte* data = nullptr;
  std::int64_t batch_stride = 0;
  std::int64_t head_stride = 0;
  std::int64_t stride = 0;

  GRIFFIN_HOST_DEVICE Byte* operator[](Position at) const {
    return data + at.batch * batch_stride + at.head * head_stride + at.index * stride;
  }
};

using InputRows = Rows<const std::byte>;
using OutputRows = Rows<std::byte>;

struct Mask {
  InputRows rows;  ///< Null if there is no mask.
  std::int64_t key_stride = 0;
  DType dtype = DType::boolean;

  [[nodiscard]] constexpr bool exists() const { return rows.data != nullptr; }
};

/// Into [0, most], in 64 bits: truncating first would make 2^32 + 1 a length of 1.
GRIFFIN_HOST_DEVICE int clamp_index(std::int64_t value, int most) {
  return static_cast<int>(std::min<std::int64_t>(std::max<std::int64_t>(value, 0), most));
}

/// An int32 or int64 for each sequence, on the operands' device.
struct KeyLengths {
  const void* data = nullptr;  ///< Null if every sequence uses all keys.
  std::int64_t stride = 0;     ///< In elements.
  bool is_int64 = false;

  static KeyLengths of(const ConstTensorView& view) {
    return {view.data, view.strides[0], view.dtype == DType::int64};
  }

  GRIFFIN_HOST_DEVICE std::int64_t operator[](int batch) const {
    return is_int64 ? static_cast<const std::int64_t*>(data)[batch * stride]
                    : static_cast<const std::int32_t*>(data)[batch * stride];
  }
};

/// Where each sequence's tokens start, and after them where the last one's end.
struct Ragged {
  KeyLengths starts{};  ///< Null for a dense problem.
  int tokens = 0;       ///< The rows of one head of q.
};

/// The blocks of a paged cache that hold each sequence's keys.
struct BlockTable {
  const void* data = nullptr;        ///< Null if there is no table, or no key in it.
  std::int64_t sequence_stride = 0;  ///< In elements.
  std::int64_t stride = 0;
  bool is_int64 = false;
  int blocks = 0;  ///< In the cache.
  int block_size = 0;

  /// Clamped into the cache.
  [[nodiscard]] GRIFFIN_HOST_DEVICE int block(int batch, int column) const {
    const std::int64_t at = batch * sequence_stride + column * stride;
    return clamp_index(is_int64 ? static_cast<const std::int64_t*>(data)[at]
                                : static_cast<const std::int32_t*>(data)[at],
                       blocks - 1);
  }
};

/// One sequence's share of a problem, clamped into the tensors.
struct Sequence {
  int batch = 0;
  int first_token = 0;  ///< Zero in a dense problem.
  int queries = 0;
  int length = 0;  ///< The keys that it uses.
};

/// The elements of a row are adjacent. On a GPU, rows are whole aligned vectors of 16 bytes.
struct Problem {
  Shape shape;
  InputRows q;
  InputRows k;
  InputRows v;
  OutputRows out;
  float scale = 1;
  bool causal = false;
  bool indices_are_final = false;  ///< As in RaggedAttentionOptions.
  int window = kMostRows;  ///< A query sees only the keys that are fewer positions away than this.
  float softcap = 0;       ///< If positive, a scaled score s becomes softcap·tanh(s / softcap).
  Mask mask{};             ///< A ragged problem has none.
  KeyLengths key_lengths{};
  Ragged ragged{};
  BlockTable table{};

  [[nodiscard]] constexpr bool is_ragged() const { return ragged.starts.data != nullptr; }
  [[nodiscard]] constexpr bool is_paged() const { return table.data != nullptr; }

  /// Of q, in all heads. For a ragged problem, shape.rows() may be far more.
  [[nodiscard]] constexpr std::int64_t rows() const {
    return is_ragged() ? std::int64_t{ragged.tokens} * shape.heads : shape.rows();
  }

  /// Reads the operands' device.
  [[nodiscard]] GRIFFIN_HOST_DEVICE int key_length(int batch) const {
    return key_lengths.data == nullptr ? shape.keys : clamp_index(key_lengths[batch], shape.keys);
  }

  /// Reads the operands' device.
  [[nodiscard]] GRIFFIN_HOST_DEVICE Sequence sequence(int batch) const {
    if (!is_ragged()) return {batch, 0, shape.queries, key_length(batch)};
    const int first = clamp_index(ragged.starts[batch], ragged.tokens);
    const int queries =
        clamp_index(clamp_index(ragged.starts[batch + 1], ragged.tokens) - first, shape.queries);
    return {batch, first, queries, key_lengths.data == nullptr ? queries : key_length(batch)};
  }

  /// Where a query of the sequence lies in q and out.
  [[nodiscard]] GRIFFIN_HOST_DEVICE Position query_row(const Sequence& sequence, int head,
                                                       int query) const {
    return {is_ragged() ? 0 : sequence.batch, head, sequence.first_token + query};
  }

  /// Where a key, below the sequence's length, lies in k and v. Reads the operands' device.
  [[nodiscard]] GRIFFIN_HOST_DEVICE Position key_row(const Sequence& sequence, int kv_head,
                                                     int key) const {
    if (!is_paged()) return query_row(sequence, kv_head, key);
    return {table.block(sequence.batch, key / table.block_size), kv_head, key % table.block_size};
  }

  /// Among the keys. The last query is aligned with the last key, so the first may be negative.
  [[nodiscard]] GRIFFIN_HOST_DEVICE static int position_of(int query, const Sequence& sequence) {
    return query + sequence.length - sequence.queries;
  }

  /// A query sees no key before this.
  [[nodiscard]] GRIFFIN_HOST_DEVICE int key_begin(int query, const Sequence& sequence) const {
    return std::max(position_of(query, sequence) - window + 1, 0);
  }

  /// A query sees no key from here on.
  [[nodiscard]] GRIFFIN_HOST_DEVICE int key_end(int query, const Sequence& sequence) const {
    const int reach = causal ? 1 : window;
    return std::max(std::min(position_of(query, sequence), sequence.length - reach) + reach, 0);
  }

  /// GQA packing: a KV head's rows are counted query after query, so that the rows of a causal tile
  /// see nearly the same keys.
  [[nodiscard]] GRIFFIN_HOST_DEVICE Position group_row(int batch, int kv_head, int row) const {
    const int group = shape.group();
    return {batch, kv_head * group + row % group, row / group};
  }
};

}  // namespace griffin::nn::attend
