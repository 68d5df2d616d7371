#include "griffin/tensor.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "core/arguments.h"
#include "core/fail.h"
#include "core/gpu.h"

namespace griffin {

Dims::Dims(std::span<const std::int64_t> values) : rank_(static_cast<int>(values.size())) {
  if (values.size() > values_.size()) {
    core::fail("Dims", "{} dimensions are more than the limit of {}", values.size(), kMaxRank);
  }
  std::copy(values.begin(), values.end(), values_.begin());
}

void Dims::reject(int axis) const {
  core::fail("Dims", "{} has no axis {}", to_string(*this), axis);
}

std::string to_string(const Dims& dims) { return fmt::format("[{}]", fmt::join(dims, ", ")); }

Dims contiguous_strides(const Dims& shape) {
  Dims strides = shape;
  std::int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    if (__builtin_mul_overflow(stride, std::max<std::int64_t>(shape[axis], 1), &stride)) {
      core::fail("contiguous_strides", "shape {} has too many elements", to_string(shape));
    }
  }
  return strides;
}

void copy(const ConstTensorView& source, const TensorView& destination, StreamView stream) {
  constexpr std::string_view kOperation = "copy";
  core::check_view(kOperation, "source", source);
  core::check_view(kOperation, "destination", destination);
  core::check_contiguous(kOperation, "source", source);
  core::check_contiguous(kOperation, "destination", destination);
  core::check_dtype(kOperation, "destination", destination, source.dtype);
  core::check_shape(kOperation, "destination", destination, source.shape);
  core::check_disjoint(kOperation, "destination", destination, "source", source);

  const std::int64_t bytes = core::size_in_bytes(source);
  if (bytes == 0) return;
  const Device device = destination.device.is_cuda() ? destination.device : source.device;
  if (device.is_cuda()) {
    core::gpu::copy(kOperation, device, source.data, destination.data, bytes, stream);
  } else {
    std::memcpy(destination.data, source.data, bytes);
  }
}

}  // namespace griffin
