#include "models/run/parameter.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "core/fail.h"
#include "griffin/nn/quantized_size.h"
#include "models/io/convert.h"

namespace griffin::models {

Parameter::Parameter(std::vector<StoredWeight> parts, Use use, std::int64_t least_rows)
    : parts_(std::move(parts)),
      use_(use),
      shape_(parts_.front().shape),
      format_(parts_.front().format) {
  std::int64_t rows = 0;
  for (const StoredWeight& part : parts_) rows += part.shape[0];
  shape_[0] = std::max(rows, least_rows);
}

std::int64_t Parameter::elements() const {
  return std::reduce(shape_.begin(), shape_.end(), std::int64_t{1}, std::multiplies{});
}

std::int64_t Parameter::bytes(Types types, Device device) const {
  if (!format_) return elements() * element_size(dtype_among(types));
  const int in = use_ == Use::in_out_matrix ? 0 : 1;
  return nn::quantized_size(*format_, shape_[1 - in], shape_[in], device);
}

void Parameter::quantize(const nn::QuantizeOptions& options) {
  // A trial on one weight checks the options, and gives the format that their defaults make.
  const float zero = 0;
  format_ = nn::PackedWeight::quantize({&zero, DType::float32, {1, 1}}, options).quantization();
  quantize_ = options;
}

DType Parameter::dtype_among(Types types) const {
  if (use_ == Use::on_host) return DType::float32;
  return use_ == Use::vector ? types.activations : types.weights;
}

Buffer Parameter::read_onto(const Stream& stream) const {
  Buffer host(elements() * element_size(dtype_));
  auto* const start = static_cast<std::byte*>(host.data());
  std::byte* next = start;
  for (const StoredWeight& part : parts_) {
    const std::int64_t count = part.shape[0] * (elements() / shape_[0]);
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

nn::PackedWeight Parameter::pack_floats(const Stream& stream) const {
  ConstTensorView matrix = plain();
  if (use_ == Use::in_out_matrix) {
    std::swap(matrix.shape[0], matrix.shape[1]);
    std::swap(matrix.strides[0], matrix.strides[1]);
  }
  return quantize_ ? nn::PackedWeight::quantize(matrix, *quantize_, stream)
                   : nn::PackedWeight(matrix, stream);
}

nn::PackedWeight Parameter::pack_codes(const nn::Quantization& format, const Stream& stream) const {
  HostCodes codes(format, shape_[0], shape_[1]);
  std::int64_t rows = 0;
  for (const StoredWeight& part : parts_) {
    part.read(codes, rows);
    rows += part.shape[0];
  }
  codes.set_to_zero({rows, shape_[0]});
  nn::QuantizedValues values = codes.values();
  if (const std::vector<std::int32_t>& indices = parts_.front().group_indices; !indices.empty()) {
    values.group_indices.emplace(indices.data(), DType::int32, Dims{shape_[1]});
  }
  return nn::PackedWeight::from_quantized(values, dtype_, stream.device(), stream);
}

void Parameter::load(Types types, const Stream& stream) {
  dtype_ = dtype_among(types);
  const std::optional<nn::Quantization> stored = parts_.front().format;
  if (!stored) plain_ = read_onto(stream);
  if (is_packed()) {
    try {
      packed_ = stored ? pack_codes(*stored, stream) : pack_floats(stream);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::invalid_argument) throw;
      core::fail(ErrorCode::invalid_data, kLoad, "{}{}: {}", parts_.front().name,
                 parts_.size() > 1 ? ", or one that is fused after it" : "", error.what());
    }
    stream.synchronize();
    plain_ = {};
  }
  parts_.clear();  // A file closes once its last tensor is loaded.
}

}  // namespace griffin::models
