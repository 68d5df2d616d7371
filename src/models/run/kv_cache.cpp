#include "models/run/kv_cache.h"

namespace griffin::models {

KvCache::KvCache(const Architecture& model, std::int64_t capacity, DType dtype, Device device)
    : kv_heads_(model.kv_heads),
      head_dim_(model.head_dim),
      capacity_(capacity),
      dtype_(dtype),
      memory_(bytes_for(model, capacity, dtype), device) {}

std::int64_t KvCache::bytes_for(const Architecture& model, std::int64_t capacity, DType dtype) {
  return std::ssize(model.layers) * 2 * model.kv_width() * capacity * element_size(dtype);
}

TensorView KvCache::part(std::int64_t index, std::int64_t slots) {
  const std::int64_t head = capacity_ * head_dim_;
  const std::int64_t all_heads = kv_heads_ * head;
  return {static_cast<std::byte*>(memory_.data()) + index * all_heads * element_size(dtype_),
          dtype_,
          {1, kv_heads_, slots, head_dim_},
          {all_heads, head, head_dim_, 1},
          memory_.device()};
}

}  // namespace griffin::models
