/// A value for each row of a batch, on the operands' device, which only a kernel may read there.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/host_device.h"
#include "core/partition.h"
#include "griffin/tensor.h"

namespace griffin::nn {

template <class Value>
struct Column {
  Value* data = nullptr;  ///< Null if it is absent.
  std::int64_t stride = 0;

  template <class Void>
  static Column of(const BasicTensorView<Void>& view) {
    return {static_cast<Value*>(view.data), view.strides[0]};
  }

  GRIFFIN_HOST_DEVICE Value& operator[](std::int64_t row) const { return data[row * stride]; }
};

/// Of int32 or int64.
struct IntegerColumn {
  const void* data = nullptr;  ///< Null if it is absent.
  std::int64_t stride = 0;     ///< In elements.
  bool is_int64 = false;

  static IntegerColumn of(const ConstTensorView& view) {
    return {view.data, view.strides[0], view.dtype == DType::int64};
  }

  GRIFFIN_HOST_DEVICE std::int64_t operator[](std::int64_t row) const {
    return is_int64 ? static_cast<const std::int64_t*>(data)[row * stride]
                    : static_cast<const std::int32_t*>(data)[row * stride];
  }

  /// For the starts of a ragged batch of `total` items: those of one row, clamped into them.
  [[nodiscard]] GRIFFIN_HOST_DEVICE core::Range range(std::int64_t row, std::int64_t total) const {
    const std::int64_t begin = std::min(std::max<std::int64_t>((*this)[row], 0), total);
    return {begin, std::min(std::max((*this)[row + 1], begin), total)};
  }
};

}  // namespace griffin::nn
