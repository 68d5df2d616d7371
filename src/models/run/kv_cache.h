#pragma once

#include <cstdint>

#include "griffin/buffer.h"
#include "models/arch/architecture.h"

namespace griffin::models {

/// The keys and values of one sequence. A token's slot is its position. It does not track how many
/// slots are in use: each batch says so.
class KvCache {
 public:
  KvCache(const Architecture& model, std::int64_t capacity, DType dtype, Device device);

  static std::int64_t bytes_for(const Architecture& model, std::int64_t capacity, DType dtype);

  [[nodiscard]] std::int64_t capacity() const { return capacity_; }

  /// A layer's first `slots` slots, as [1, kv_heads, slots, head_dim].
  TensorView keys(std::int64_t layer, std::int64_t slots) { return part(2 * layer, slots); }
  TensorView values(std::int64_t layer, std::int64_t slots) { return part(2 * layer + 1, slots); }

 private:
  TensorView part(std::int64_t index, std::int64_t slots);

  std::int64_t kv_heads_;
  std::int64_t head_dim_;
  std::int64_t capacity_;
  DType dtype_;
  Buffer memory_;  ///< [layers, 2, kv_heads, capacity, head_dim]
};

}  // namespace griffin::models
