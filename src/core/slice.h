#pragma once

#include <cstddef>
#include <type_traits>

#include "core/partition.h"
#include "griffin/tensor.h"

namespace griffin::core {

/// Some of a tensor, along its first axis or another.
template <class Void>
BasicTensorView<Void> slice(BasicTensorView<Void> view, Range range, int axis = 0) {
  using Byte = std::conditional_t<std::is_const_v<Void>, const std::byte, std::byte>;
  view.data =
      static_cast<Byte*>(view.data) + range.begin * view.strides[axis] * element_size(view.dtype);
  view.shape[axis] = range.size();
  return view;
}

}  // namespace griffin::core
