/// Token ids and positions: integers on the operands' device, which only a kernel may read there.
#pragma once

#include <cstdint>

#include "core/host_device.h"
#include "griffin/tensor.h"

namespace griffin::nn {

/// An int32 or int64 tensor, read where it lies and counted in row-major order.
class Indices {
 public:
  explicit Indices(const ConstTensorView& view);

  GRIFFIN_HOST_DEVICE std::int64_t operator[](std::int64_t index) const {
    return read(address_of(index));
  }

  [[nodiscard]] GRIFFIN_HOST_DEVICE const std::int32_t* address_of(std::int64_t index) const {
    std::int64_t offset = 0;
    GRIFFIN_NO_UNROLL
    for (int axis = rank_ - 1; axis > 0; --axis) {
      offset += index % axes_[axis].extent * axes_[axis].stride;
      index /= axes_[axis].extent;
    }
    offset += index * axes_[0].stride;
    return static_cast<const std::int32_t*>(data_) + (wide_ ? 2 * offset : offset);
  }

  [[nodiscard]] GRIFFIN_HOST_DEVICE std::int64_t read(const std::int32_t* address) const {
    return wide_ ? *reinterpret_cast<const std::int64_t*>(address) : *address;
  }

 private:
  struct Axis {
    std::int64_t extent = 1;
    std::int64_t stride = 1;
  };

  const void* data_;
  bool wide_;
  int rank_ = 1;
  Axis axes_[Dims::kMaxRank];
};

}  // namespace griffin::nn
