#pragma once

#include <cstdint>
#include <vector>

#include "griffin/buffer.h"
#include "models/arch/architecture.h"

namespace griffin::models {

/// The keys and values of every sequence, in blocks. It does not know whose a block is: each batch
/// says so.
class KvCache {
 public:
  /// It starts with no blocks.
  KvCache(const Architecture& model, std::int64_t block_size, DType dtype, Device device);

  static std::int64_t bytes_for(const Architecture& model, std::int64_t tokens, DType dtype);

  [[nodiscard]] std::int64_t block_size() const { return block_size_; }
  [[nodiscard]] std::int64_t blocks() const { return blocks_; }

  /// Keeps what the blocks hold, but moves them, a layer at a time so that only one is ever in
  /// memory twice. The stream must be idle. If it throws, the cache still has its old blocks.
  void grow(std::int64_t blocks, const Stream& stream);

  /// [blocks, block_size, kv_heads, head_dim]
  TensorView keys(std::int64_t layer) { return part(layer, 0); }
  TensorView values(std::int64_t layer) { return part(layer, 1); }

 private:
  TensorView part(std::int64_t layer, std::int64_t index);

  std::int64_t kv_heads_;
  std::int64_t head_dim_;
  std::int64_t block_size_;
  DType dtype_;
  Device device_;
  std::int64_t blocks_ = 0;
  /// [2, kv_heads, slots, head_dim] each, so that a head's keys in adjacent blocks are adjacent.
  std::vector<Buffer> layers_;
};

}  // namespace griffin::models
