#include "nn/dense/quantized/import.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "core/arguments.h"
#include "core/cpu.h"
#include "core/fail.h"
#include "nn/common/checks.h"
#include "nn/common/cpu/interrupts.h"
#include "nn/common/shapes.h"
#include "nn/dense/quantized/weight.h"
#include "nn/elementwise/indices.h"

namespace griffin::nn::quantized {
namespace {

constexpr std::int64_t kLeastImportedPerThread = 1 << 18;

void check_on_host(std::string_view name, const ConstTensorView& view) {
  if (!view.device.is_cpu())
    core::fail(kConstructor, "{} is on {}, but must be on the CPU", name, to_string(view.device));
  core::check_view(kConstructor, name, view);
}

Quantization format_of(const QuantizedValues& values) {
  Quantization format{values.scheme, values.group, values.zero_points.has_value(),
                      values.scales.dtype, values.fp8_activations};
  if (is_k_quant(values.scheme)) {
    format.group = values.scheme == Scheme::q6_k ? 16 : 32;
    format.scale_dtype = DType::float16;
    if (values.codes.shape[1] % kSuperBlock != 0) {
      core::fail(kConstructor, "codes has {} columns, but {} needs a multiple of {}",
                 values.codes.shape[1], to_string(values.scheme), kSuperBlock);
    }
    if (values.group_indices)
      core::fail(kConstructor, "{} takes no group_indices", to_string(values.scheme));
  }
  check_floating_point(kConstructor, "scales", format.scale_dtype);
  check_format(format);
  return format;
}

/// The columns sorted by group, or nothing if they are so already.
std::vector<std::int32_t> order_of(const ConstTensorView& group_indices, const Planes& planes) {
  check_on_host("group_indices", group_indices);
  check_indices(kConstructor, {"group_indices", group_indices}, {"group_indices", group_indices});
  core::check_shape(kConstructor, "group_indices", group_indices, {planes.columns});
  if (planes.columns > std::numeric_limits<std::int32_t>::max())
    core::fail(kConstructor, "{} columns are too many for group_indices", planes.columns);
  const Indices groups(group_indices);
  std::vector<std::int32_t> order(planes.columns);
  std::vector<std::int64_t> members(planes.groups);
  for (std::int32_t column = 0; column < planes.columns; ++column) {
    const std::int64_t group = groups[column];
    if (group < 0 || group >= planes.groups) {
      core::fail(kConstructor, "group_indices holds {} as element {}, but there are {} groups",
                 group, column, planes.groups);
    }
    const std::int64_t first = group * planes.group_size;
    const std::int64_t room = std::min(planes.group_size, planes.columns - first);
    if (members[group] == room)
      core::fail(kConstructor, "group_indices puts over {} columns in group {}", room, group);
    order[first + members[group]++] = column;
  }
  if (std::ranges::is_sorted(order)) order.clear();
  return order;
}

/// One of the caller's arrays, and the plane that it becomes.
struct Transfer {
  std::string_view name;
  const std::optional<ConstTensorView>& given;
  bool wanted;
  void* plane;
  DType dtype;
  std::int64_t columns;
  int largest = 255;  ///< Of bytes.
  const std::int32_t* order = nullptr;
};

template <class Element>
Element* copy_row(const Transfer& transfer, std::int64_t row) {
  const ConstTensorView& view = transfer.given.value();
  const Element* from = static_cast<const Element*>(view.data) + row * view.strides[0];
  Element* to = static_cast<Element*>(transfer.plane) + row * transfer.columns;
  const std::int64_t step = view.strides[1];
  if (step == 1 && transfer.order == nullptr) {
    std::memcpy(to, from, transfer.columns * sizeof(Element));
  } else {
    for (std::int64_t i = 0; i < transfer.columns; ++i)
      to[i] = from[(transfer.order != nullptr ? transfer.order[i] : i) * step];
  }
  return to;
}

void import_bytes(const Transfer& transfer, std::int64_t row, bool is_fp8) {
  const std::uint8_t* bytes = copy_row<std::uint8_t>(transfer, row);
  const std::uint8_t mask = is_fp8 ? 0x7f : 0xff;
  std::uint8_t largest = 0;
  for (std::int64_t i = 0; i < transfer.columns; ++i)
    largest = std::max<std::uint8_t>(largest, bytes[i] & mask);
  if (is_fp8 && largest == mask)
    core::fail(kConstructor, "{} has a NaN in row {}", transfer.name, row);
  if (largest > transfer.largest) {
    core::fail(kConstructor, "{} holds {} in row {}, but the scheme's largest is {}", transfer.name,
               largest, row, transfer.largest);
  }
}

void import_floats(const Transfer& transfer, std::int64_t row) {
  const void* floats = transfer.dtype == DType::float32
                           ? static_cast<void*>(copy_row<float>(transfer, row))
                           : copy_row<std::uint16_t>(transfer, row);
  for (std::int64_t i = 0; i < transfer.columns; ++i) {
    const float value = float_at(floats, transfer.dtype, i);
    if (!std::isfinite(value))
      core::fail(kConstructor, "{} holds {} at [{}, {}]", transfer.name, value, row, i);
  }
}

void import_plane(const Transfer& transfer, const Planes& planes) {
  const Scheme scheme = planes.format.scheme;
  if (transfer.given.has_value() != transfer.wanted) {
    core::fail(kConstructor, "{} {} {}", to_string(scheme), transfer.wanted ? "needs" : "takes no",
               transfer.name);
  }
  if (!transfer.given) return;
  check_on_host(transfer.name, *transfer.given);
  core::check_dtype(kConstructor, transfer.name, *transfer.given, transfer.dtype);
  core::check_shape(kConstructor, transfer.name, *transfer.given, {planes.rows, transfer.columns});
  const std::int64_t elements = planes.rows * transfer.columns;
  if (elements == 0) return;
  const int threads = core::workers_for(elements, kLeastImportedPerThread, core::cpu_threads());
  core::run_workers(threads, [&](int thread) {
    const core::Range share = core::share_of(planes.rows, threads, thread);
    for (const core::Range slice : cpu::Slices(share, transfer.columns)) {
      for (std::int64_t row = slice.begin; row < slice.end; ++row) {
        if (transfer.dtype == DType::uint8) {
          import_bytes(transfer, row, scheme == Scheme::fp8);
        } else {
          import_floats(transfer, row);
        }
      }
    }
  });
}

}  // namespace

Imported import_values(const QuantizedValues& values) {
  check_on_host("codes", values.codes);
  check_is_matrix(kConstructor, {"codes", values.codes.shape});
  const Quantization format = format_of(values);
  const std::int64_t rows = values.codes.shape[0];
  const std::int64_t columns = values.codes.shape[1];
  Imported imported{format, Buffer(Planes(format, rows, columns).bytes), {}};
  const Planes planes(format, rows, columns, imported.planes.data());
  if (values.group_indices) imported.order = order_of(*values.group_indices, planes);

  const int codes = 1 << code_bits(format.scheme);
  const int group_limit = format.scheme == Scheme::q6_k ? 255 : 63;
  const bool minimums = has_minimums(format.scheme);
  const auto take = [&](const Transfer& transfer) { import_plane(transfer, planes); };
  take({"codes", values.codes, true, planes.codes, DType::uint8, columns, codes - 1,
        imported.order.empty() ? nullptr : imported.order.data()});
  take({"scales", values.scales, true, planes.scales, format.scale_dtype, planes.scales_per_row});
  take({"zero_points", values.zero_points, format.zero_points, planes.zero_points, DType::uint8,
        planes.groups, codes});
  take({"group_scales", values.group_scales, is_k_quant(format.scheme), planes.group_scales,
        DType::uint8, planes.groups, group_limit});
  take({"minimums", values.minimums, minimums, planes.minimums, DType::float16,
        planes.scales_per_row});
  take({"group_minimums", values.group_minimums, minimums, planes.group_minimums, DType::uint8,
        planes.groups, group_limit});
  return imported;
}

}  // namespace griffin::nn::quantized
