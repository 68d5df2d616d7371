#include "core/arguments.h"

#include <algorithm>

#include "core/fail.h"
#include "core/gpu.h"
#include "core/partition.h"

namespace griffin::core {
namespace {

Range addresses_of(const ConstTensorView& view) {
  const auto start = reinterpret_cast<std::intptr_t>(view.data);
  Range addresses{start, start + element_size(view.dtype)};
  for (int axis = 0; axis < view.shape.rank(); ++axis) {
    const std::int64_t reach =
        (view.shape[axis] - 1) * view.strides[axis] * element_size(view.dtype);
    (reach < 0 ? addresses.begin : addresses.end) += reach;
  }
  return addresses;
}

}  // namespace

void check_view(std::string_view operation, std::string_view name, const ConstTensorView& view) {
  if (view.strides.rank() != view.shape.rank()) {
    fail(operation, "{} has shape {} but strides {}", name, to_string(view.shape),
         to_string(view.strides));
  }
  if (static_cast<std::size_t>(view.dtype) >= kDTypeTraits.size()) {
    fail(operation, "{} has {}", name, to_string(view.dtype));
  }
  std::int64_t bytes = element_size(view.dtype);
  for (const std::int64_t extent : view.shape) {
    if (extent < 0) fail(operation, "{} has a negative size: {}", name, to_string(view.shape));
    if (__builtin_mul_overflow(bytes, std::max<std::int64_t>(extent, 1), &bytes)) {
      fail(operation, "{} has too many elements: {}", name, to_string(view.shape));
    }
  }
  if (view.data == nullptr && view.numel() > 0) {
    fail(operation, "{} has shape {} but a null pointer", name, to_string(view.shape));
  }
  if (reinterpret_cast<std::intptr_t>(view.data) % element_size(view.dtype) != 0) {
    fail(operation, "{} is not aligned to its {} elements", name, to_string(view.dtype));
  }
  if (view.device.is_cuda()) require_gpu(operation, view.device);
}

void check_dtype(std::string_view operation, std::string_view name, const ConstTensorView& view,
                 DType expected) {
  if (view.dtype == expected) return;
  fail(operation, "{} is {}, but must be {}", name, to_string(view.dtype), to_string(expected));
}

void check_shape(std::string_view operation, std::string_view name, const ConstTensorView& view,
                 const Dims& expected) {
  if (view.shape == expected) return;
  fail(operation, "{} has shape {}, but must have {}", name, to_string(view.shape),
       to_string(expected));
}

void check_contiguous(std::string_view operation, std::string_view name,
                      const ConstTensorView& view) {
  if (view.is_contiguous()) return;
  fail(operation, "{} must be contiguous, but has shape {} and strides {}", name,
       to_string(view.shape), to_string(view.strides));
}

void check_same_device(std::string_view operation, std::string_view name,
                       const ConstTensorView& view, std::string_view other_name, Device other) {
  if (view.device == other) return;
  fail(operation, "{} is on {}, but {} is on {}", name, to_string(view.device), other_name,
       to_string(other));
}

void check_disjoint(std::string_view operation, std::string_view name, const ConstTensorView& view,
                    std::string_view other_name, const ConstTensorView& other) {
  if (view.device != other.device || view.numel() == 0 || other.numel() == 0) return;
  const Range first = addresses_of(view);
  const Range second = addresses_of(other);
  if (first.begin < second.end && second.begin < first.end) {
    fail(operation, "{} overlaps {}", name, other_name);
  }
}

}  // namespace griffin::core
