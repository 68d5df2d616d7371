#include "models/run/parameter.h"

#include <algorithm>
#include <functional>
#include <numeric>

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

Buffer Parameter::read_onto(const Stream& stream) const {
  Buffer host(elements() * element_size(dtype_));
  auto* const start = static_cast<std::byte*>(host.data());
  std::byte* next = start;
  for (const StoredTensor& part : parts_) {
    part.read(dtype_, next);
    next += part.bytes / element_size(*part.dtype) * element_size(dtype_);
  }
  std::fill(next, start + host.size(), std::byte{0});
  if (stream.device().is_cpu()) return host;

  Buffer on_gpu(host.size(), stream.device());
  copy(host.view(dtype_, shape_), on_gpu.view(dtype_, shape_), stream);
  stream.synchronize();
  return on_gpu;
}

void Parameter::load(DType dtype, const Stream& stream) {
  dtype_ = dtype;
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
