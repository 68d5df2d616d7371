// The two ways to a quantised PackedWeight. Both lead through Planes to a back end's `pack`.
#include "nn/dense/quantized/weight.h"

#include <array>
#include <bit>
#include <cmath>

#include "core/arguments.h"
#include "core/fail.h"
#include "core/gpu.h"
#include "nn/common/checks.h"
#include "nn/common/shapes.h"
#include "nn/common/staging.h"
#include "nn/dense/quantized/backends.h"
#include "nn/dense/quantized/import.h"

namespace griffin::nn {
namespace quantized {
namespace {

constexpr std::array<std::string_view, 6> kSchemeNames{"int4", "int8", "fp8",
                                                       "q4_k", "q5_k", "q6_k"};

constexpr std::int64_t kLeastGroup = 32;
constexpr std::int64_t kLargestGroup = 1 << 30;

Quantization format_for(const QuantizeOptions& options, DType dtype) {
  if (is_k_quant(options.scheme)) {
    core::fail(kConstructor, "the scheme is {}, but only int4, int8 and fp8 can be made here",
               to_string(options.scheme));
  }
  const bool is_fp8 = options.scheme == Scheme::fp8;
  // Unlike float16, bfloat16 has the range for any weights. The codes make up for its few bits.
  const DType half = dtype == DType::float16 ? dtype : DType::bfloat16;
  const Quantization format{
      options.scheme, options.group.value_or(is_fp8 ? kWholeRow : kLeastGroup), options.zero_points,
      is_fp8 ? DType::float32 : half, options.fp8_activations};
  check_format(format);
  return format;
}

/// `memory`, or a copy of it that is complete, on `device`.
Buffer moved_to(Device device, Buffer memory, StreamView stream) {
  if (device == memory.device()) return memory;
  Buffer moved(memory.size(), device);
  const Dims shape{memory.size()};
  copy(memory.view(DType::uint8, shape), moved.view(DType::uint8, shape), stream);
  synchronize(device, stream);
  return moved;
}

void fill_planes(const ConstTensorView& weight, const Planes& planes, StreamView stream) {
  const StagedInput staged(kConstructor, weight, weight.dtype, stream);
  if constexpr (core::kCudaBuilt) {
    if (weight.device.is_cuda())
      return cuda::quantize(staged.matrix(), planes, weight.device, stream);
  }
  cpu::quantize(staged.matrix(), planes);
}

/// The quantiser marks a group that it cannot serve by its scale.
void check_weights_were_finite(const Planes& planes, Device device, StreamView stream) {
  const DType dtype = planes.format.scale_dtype;
  const Dims shape{planes.rows * planes.groups};
  Buffer scales(shape[0] * element_size(dtype));
  copy({planes.scales, dtype, shape, device}, scales.view(dtype, shape), stream);
  synchronize(device, stream);
  for (std::int64_t i = 0; i < planes.rows * planes.groups; ++i) {
    if (std::isfinite(float_at(scales.data(), dtype, i))) continue;
    const std::int64_t first = i % planes.groups * planes.group_size;
    core::fail(kConstructor, "weight has an infinity or a NaN in row {}, among columns {} to {}",
               i / planes.groups, first, std::min(first + planes.group_size, planes.columns) - 1);
  }
}

Buffer pack_planes(const Planes& planes, Device device, [[maybe_unused]] StreamView stream) {
  if (planes.bytes == 0) return Buffer(0, device);
  if constexpr (core::kCudaBuilt) {
    if (device.is_cuda()) {
      Buffer packed = cuda::pack(planes, device, stream);
      synchronize(device, stream);
      return packed;
    }
  }
  return cpu::pack(planes);
}

Buffer with_inverse(const std::vector<std::int32_t>& order) {
  const std::int64_t count = std::ssize(order);
  Buffer both(2 * count * element_size(DType::int32));
  auto* indices = static_cast<std::int32_t*>(both.data());
  for (std::int32_t i = 0; i < count; ++i) {
    indices[i] = order[i];
    indices[count + order[i]] = i;
  }
  return both;
}

}  // namespace

void check_format(const Quantization& format) {
  const std::string scheme = to_string(format.scheme);
  if (!parse_scheme(scheme)) core::fail(kConstructor, "the scheme is an {}", scheme);
  const std::int64_t group = format.group;
  const bool in_range = group >= kLeastGroup && group <= kLargestGroup;
  if (!is_k_quant(format.scheme) && group != kWholeRow &&
      !(in_range && std::has_single_bit(static_cast<std::uint64_t>(group)))) {
    core::fail(kConstructor,
               "group is {}, but must be a power of two from {} to 2^30, or 0 for a whole row",
               group, kLeastGroup);
  }
  if (format.zero_points && format.scheme != Scheme::int4 && format.scheme != Scheme::int8)
    core::fail(kConstructor, "{} takes no zero_points", scheme);
  if (format.fp8_activations && (format.scheme != Scheme::fp8 || group != kWholeRow)) {
    core::fail(kConstructor, "fp8_activations needs fp8 with one scale a row, not {} with group {}",
               scheme, group);
  }
}

}  // namespace quantized

std::string to_string(Scheme scheme) {
  const auto index = static_cast<std::size_t>(scheme);
  if (index >= quantized::kSchemeNames.size()) return fmt::format("unknown scheme {}", index);
  return std::string(quantized::kSchemeNames[index]);
}

std::optional<Scheme> parse_scheme(std::string_view name) {
  for (std::size_t i = 0; i < quantized::kSchemeNames.size(); ++i) {
    if (quantized::kSchemeNames[i] == name) return static_cast<Scheme>(i);
  }
  return std::nullopt;
}

PackedWeight::PackedWeight(const Dims& shape, DType dtype, Buffer memory,
                           detail::Quantized quantized)
    : shape_(shape),
      dtype_(dtype),
      memory_(std::make_shared<const Buffer>(std::move(memory))),
      quantized_(std::make_shared<const detail::Quantized>(std::move(quantized))) {}

PackedWeight PackedWeight::quantize(const ConstTensorView& weight, const QuantizeOptions& options,
                                    StreamView stream) {
  using quantized::Planes;
  check_operands(quantized::kConstructor, {{"weight", weight}}, {});
  check_is_matrix(quantized::kConstructor, {"weight", weight.shape});
  const Quantization format = quantized::format_for(options, weight.dtype);
  Buffer memory(Planes(format, weight.shape[0], weight.shape[1]).bytes, weight.device);
  const Planes planes(format, weight.shape[0], weight.shape[1], memory.data());
  if (weight.numel() > 0) {
    quantized::fill_planes(weight, planes, stream);
    quantized::check_weights_were_finite(planes, weight.device, stream);
  }
  return {
      weight.shape, weight.dtype, quantized::pack_planes(planes, weight.device, stream), {format}};
}

PackedWeight PackedWeight::from_quantized(const QuantizedValues& values, DType dtype, Device device,
                                          StreamView stream) {
  check_floating_point(quantized::kConstructor, "dtype", dtype);
  if (device.is_cuda()) core::require_gpu(quantized::kConstructor, device);
  auto [format, on_host, order] = quantized::import_values(values);
  const Dims& shape = values.codes.shape;
  Buffer memory = quantized::moved_to(device, std::move(on_host), stream);
  const quantized::Planes planes(format, shape[0], shape[1], memory.data());
  Buffer orders;
  if (!order.empty()) orders = quantized::moved_to(device, quantized::with_inverse(order), stream);
  return {shape,
          dtype,
          quantized::pack_planes(planes, device, stream),
          {format, std::move(order), std::move(orders)}};
}

std::optional<Quantization> PackedWeight::quantization() const {
  if (!quantized_) return std::nullopt;
  return quantized_->format;
}

}  // namespace griffin::nn
