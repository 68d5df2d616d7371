#include "models/run/kv_cache.h"

#include "core/interrupt.h"

namespace griffin::models {

KvCache::KvCache(const Architecture& model, std::int64_t block_size, DType dtype, Device device)
    : kv_heads_(model.kv_heads),
      head_dim_(model.head_dim),
      block_size_(block_size),
      dtype_(dtype),
      device_(device),
      layers_(model.layers.size()) {}

std::int64_t KvCache::bytes_for(const Architecture& model, std::int64_t tokens, DType dtype) {
  return std::ssize(model.layers) * 2 * model.kv_width() * tokens * element_size(dtype);
}

void KvCache::grow(std::int64_t blocks, const Stream& stream) {
  const std::int64_t heads = 2 * kv_heads_;
  const std::int64_t block_bytes = block_size_ * head_dim_ * element_size(dtype_);
  const auto head_of = [&](Buffer& layer, std::int64_t head) {
    return TensorView(static_cast<std::byte*>(layer.data()) + layer.size() / heads * head,
                      DType::uint8, {blocks_ * block_bytes}, device_);
  };
  for (Buffer& layer : layers_) {
    if (layer.size() >= heads * blocks * block_bytes) continue;
    Buffer larger(heads * blocks * block_bytes, device_);
    for (std::int64_t head = 0; head < heads; ++head) {
      if (device_.is_cpu()) core::check_interrupt();
      copy(head_of(layer, head), head_of(larger, head), stream);
    }
    stream.synchronize();
    layer = std::move(larger);
  }
  blocks_ = blocks;
}

TensorView KvCache::part(std::int64_t layer, std::int64_t index) {
  Buffer& memory = layers_[layer];
  const std::int64_t head = memory.size() / (2 * kv_heads_) / element_size(dtype_);
  return {static_cast<std::byte*>(memory.data()) + index * (memory.size() / 2),
          dtype_,
          {blocks_, block_size_, kv_heads_, head_dim_},
          {block_size_ * head_dim_, head_dim_, head, 1},
          device_};
}

}  // namespace griffin::models
