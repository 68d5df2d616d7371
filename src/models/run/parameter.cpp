#include "models/run/parameter.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "models/io/convert.h"

namespace griffin::models {

Parameter::Parameter(std::vector<StoredTensor> parts, Use use, std::int64_t least_rows)
    : parts_(std::move(parts)), use_(use), shape_(parts_.front().shape) {
  std::int64_t rows = 0;
  for (const StoredTensor& part : parts_) rows += part.shape[0];
  shape_[0] = std::max(rows, least_rows);
}

std::int64_t Parameter::elements() const {
  return std::reduce(shape_.begin(), shape_.end(), std::int64_t{1}, std::multiplies{});
}

DType Parameter::dtype_among(Types types) const {
  if (use_ == Use::on_host) return DType::float32;
  return use_ == Use::vector ? types.activations : types.weights;
}

Buffer Parameter::read_onto(const Stream& stream) const {
  Buffer host(elements() * element_size(dtype_));
  auto* const start = static_cast<std::byte*>(host.data());
  std::byte* next = start;
  for (const StoredTensor& part : parts_) {
    const std::int64_t count = part.bytes / element_size(*part.dtype);
    if (offset_ == 0 && scale_ == 1) {
      part.read(dtype_, next);
    } else {
      std::vector<float> values(count);
      part.read(DType::float32, values.data());
      for (float& value : values) value = (value + offset_) * scale_;
      convert(values.data(), DType::float32, count, next, dtype_);
    }
    next += count * element_size(dtype_);
  }
  std::fill(next, start + host.size(), std::byte{0});
  if (stream.device().is_cpu() || use_ == Use::on_host) return host;

  Buffer on_gpu(host.size(), stream.device());
  copy(host.view(dtype_, shape_), on_gpu.view(dtype_, shape_), stream);
  stream.synchronize();
  return on_gpu;
}

void Parameter::load(Types types, const Stream& stream) {
  dtype_ = dtype_among(types);
  plain_ = read_onto(stream);
  parts_.clear();  // A file closes once its last tensor is loaded.
  if (!is_packed()) return;

  ConstTensorView matrix = plain();
  if (use_ == Use::in_out_matrix) {
    std::swap(matrix.shape[0], matrix.shape[1]);
    std::swap(matrix.strides[0], matrix.strides[1]);
  }
  packed_.emplace(matrix, stream);
  stream.synchronize();
  plain_ = {};
}

}  // namespace griffin::models
