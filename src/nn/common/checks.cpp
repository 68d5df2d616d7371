#include "nn/common/checks.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <vector>

#include "core/arguments.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "core/gpu.h"
#include "core/settings.h"
#include "nn/common/staging.h"

namespace griffin::nn {
namespace {

/// Whether one step along `axis` lands beyond all that the axes with shorter steps can reach.
bool steps_clear(const ConstTensorView& view, int axis) {
  const std::int64_t step = std::abs(view.strides[axis]);
  std::int64_t reach = 0;
  for (int other = 0; other < view.shape.rank(); ++other) {
    const std::int64_t other_step = std::abs(view.strides[other]);
    if (other != axis && other_step <= step) reach += (view.shape[other] - 1) * other_step;
  }
  return step > reach;
}

std::vector<float> read_as_floats(std::string_view operation, const ConstTensorView& view,
                                  StreamView stream) {
  std::vector<float> values(view.numel());
  const TensorView destination(values.data(), DType::float32, view.shape);
  if (view.device.is_cpu()) {
    copy_strided(operation, view, destination, stream);
    return values;
  }
  const core::Scratch on_gpu(operation, core::size_in_bytes(view), view.device, {}, stream);
  const TensorView dense(on_gpu.data(), view.dtype, view.shape, view.device);
  Buffer on_host(core::size_in_bytes(view));
  copy_strided(operation, view, dense, stream);
  copy(dense, on_host.view(view.dtype, view.shape), stream);
  synchronize(view.device, stream);
  copy_strided(operation, on_host.view(view.dtype, view.shape), destination, stream);
  return values;
}

Dims position_of(std::int64_t index, const Dims& shape) {
  Dims position = shape;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    position[axis] = index % shape[axis];
    index /= shape[axis];
  }
  return position;
}

}  // namespace

void check_floating_point(std::string_view operation, std::string_view name, DType dtype) {
  core::check_dtype(operation, name, dtype, core::kFloatTypes);
}

void check_operands(std::string_view operation, std::initializer_list<Operand> operands,
                    const Workspace& workspace) {
  const Operand& first = *operands.begin();
  check_floating_point(operation, first.name, first.view.dtype);
  const ConstTensorView lent(workspace.data, DType::uint8,
                             {workspace.data == nullptr ? 0 : workspace.size}, workspace.device);
  for (const auto& [name, view] : operands) {
    core::check_same_device(operation, name, view, first.name, first.view.device);
    core::check_view(operation, name, view);
    core::check_dtype(operation, name, view, first.view.dtype);
    core::check_disjoint(operation, "workspace", lent, name, view);
  }
}

void check_mixed_operands(std::string_view operation, std::initializer_list<Operand> activations,
                          std::initializer_list<Operand> weights, const Workspace& workspace) {
  const Operand& x = *activations.begin();
  const Operand& weight = *weights.begin();
  check_operands(operation, activations, workspace);
  for (const auto& [name, view] : weights) {
    core::check_same_device(operation, name, view, x.name, x.view.device);
  }
  if (x.view.dtype != DType::float32 || !core::kHalfTypes.contains(weight.view.dtype)) {
    check_operands(operation, {x, weight}, workspace);
  }
  check_operands(operation, weights, workspace);
}

void check_indices(std::string_view operation, const Operand& indices, const Operand& other) {
  core::check_dtype(operation, indices.name, indices.view.dtype, core::kIndexTypes);
  core::check_same_device(operation, indices.name, indices.view, other.name, other.view.device);
  core::check_view(operation, indices.name, indices.view);
}

void check_eps(std::string_view operation, std::string_view name, float eps) {
  if (eps >= 0 && std::isfinite(eps)) return;
  core::fail(operation, "{} is {}, but must be finite and not negative", name, eps);
}

void check_writable(std::string_view operation, const Operand& output) {
  const ConstTensorView& view = output.view;
  if (view.numel() == 0) return;
  for (int axis = 0; axis < view.shape.rank(); ++axis) {
    if (view.shape[axis] == 1 || steps_clear(view, axis)) continue;
    core::fail(operation, "{} overlaps itself, with shape {} and strides {}", output.name,
               to_string(view.shape), to_string(view.strides));
  }
}

void check_same_or_disjoint(std::string_view operation, const Operand& output,
                            const Operand& input) {
  if (output.view.data == input.view.data && output.view.shape == input.view.shape &&
      output.view.strides == input.view.strides) {
    return;
  }
  core::check_disjoint(operation, output.name, output.view, input.name, input.view);
}

void check_result(std::string_view operation, const Operand& output, StreamView stream) {
  if (!core::settings().check) return;
  const Device device = output.view.device;
  if (device.is_cuda() && core::gpu::is_capturing(operation, device, stream)) return;
  const std::vector<float> values = read_as_floats(operation, output.view, stream);
  const auto nan = std::ranges::find_if(values, [](float value) { return std::isnan(value); });
  if (nan == values.end()) return;
  core::fail(operation, "{} has a NaN at {}", output.name,
             to_string(position_of(nan - values.begin(), output.view.shape)));
}

}  // namespace griffin::nn
