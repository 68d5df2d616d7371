/// A checked call of `attention`, as the back ends see it.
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

/// The elements of a row are adjacent. On a GPU, rows are whole aligned vectors of 16 bytes.
struct Problem {
  Shape shape;
  InputRows q;
  InputRows k;
  InputRows v;
  OutputRows out;
  float scale = 1;
  bool causal = false;
  int window = kMostRows;  ///< A query sees only the keys that are fewer positions away than this.
  float softcap = 0;       ///< If positive, a scaled score s becomes softcap·tanh(s / softcap).
  Mask mask{};
  KeyLengths key_lengths{};

  /// Reads the operands' device.
  [[nodiscard]] GRIFFIN_HOST_DEVICE int key_length(int batch) const {
    if (key_lengths.data == nullptr) return shape.keys;
    // Clamped in 64 bits: truncating first would make 2^32 + 1 a length of 1.
    return static_cast<int>(
        std::min<std::int64_t>(std::max<std::int64_t>(key_lengths[batch], 0), shape.keys));
  }

  /// Among the keys. The last query is aligned with the last key, so the first may be negative.
  [[nodiscard]] GRIFFIN_HOST_DEVICE int position_of(int query, int length) const {
    return query + length - shape.queries;
  }

  /// A query sees no key before this.
  [[nodiscard]] GRIFFIN_HOST_DEVICE int key_begin(int query, int length) const {
    return std::max(position_of(query, length) - window + 1, 0);
  }

  /// A query sees no key from here on.
  [[nodiscard]] GRIFFIN_HOST_DEVICE int key_end(int query, int length) const {
    const int reach = causal ? 1 : window;
    return std::max(std::min(position_of(query, length), length - reach) + reach, 0);
  }

  /// GQA packing: a KV head's rows are counted query after query, so that the rows of a causal tile
  /// see nearly the same keys.
  [[nodiscard]] GRIFFIN_HOST_DEVICE Position group_row(int batch, int kv_head, int row) const {
    const int group = shape.group();
    return {batch, kv_head * group + row % group, row / group};
  }
};

}  // namespace griffin::nn::attend
