#include "core/arguments.h"
#include "griffin/nn/elementwise.h"
#include "nn/common/checks.h"
#include "nn/common/run_job.h"
#include "nn/common/shapes.h"
#include "nn/common/staging.h"
#include "nn/elementwise/jobs.h"

namespace griffin::nn {
namespace {

using elementwise::Function;

/// Staging wants a last dimension.
template <class Void>
BasicTensorView<Void> with_a_dimension(const BasicTensorView<Void>& view) {
  if (view.shape.rank() > 0) return view;
  return {view.data, view.dtype, {1}, view.device};
}

void check_output(std::string_view operation, const ConstTensorView& out, const Operand& x) {
  core::check_shape(operation, "out", out, x.view.shape);
  check_writable(operation, {"out", out});
  check_same_or_disjoint(operation, {"out", out}, x);
}

/// `y` is null, or like `x`, or else one row for all.
void run_map(std::string_view operation, Function function, const ConstTensorView& x,
             const ConstTensorView* y, const TensorView& out, StreamView stream) {
  if (out.numel() == 0) return;
  const StagedInput staged_x(operation, with_a_dimension(x), x.dtype, stream);
  std::optional<StagedInput> staged_y;
  const StagedOutput result(operation, with_a_dimension(out), stream);
  elementwise::Map job{function, staged_x.matrix(), staged_x.matrix(), result.matrix()};
  if (y != nullptr) {
    job.y = staged_y.emplace(operation, with_a_dimension(*y), x.dtype, stream).matrix();
    if (job.y.rows < job.x.rows) job.y.pitch = 0;
  }
  run_job(operation, x.device, job, stream);
  result.deliver();
  check_result(operation, {"out", with_a_dimension(out)}, stream);
}

void unary(std::string_view operation, Function function, const ConstTensorView& x,
           const TensorView& out, StreamView stream) {
  check_operands(operation, {{"x", x}, {"out", out}}, {});
  check_output(operation, out, {"x", x});
  run_map(operation, function, x, nullptr, out, stream);
}

void binary(std::string_view operation, Function function, const Operand& x, const Operand& y,
            const TensorView& out, StreamView stream) {
  check_operands(operation, {x, y, {"out", out}}, {});
  core::check_shape(operation, y.name, y.view, x.view.shape);
  check_output(operation, out, x);
  check_same_or_disjoint(operation, {"out", out}, y);
  run_map(operation, function, x.view, &y.view, out, stream);
}

void broadcast_add(const ConstTensorView& x, const ConstTensorView& y, const TensorView& out,
                   StreamView stream) {
  constexpr std::string_view kOperation = "add";
  check_operands(kOperation, {{"x", x}, {"y", y}, {"out", out}}, {});
  core::check_shape(kOperation, "out", out, add_shape(x.shape, y.shape));
  check_writable(kOperation, {"out", out});
  check_same_or_disjoint(kOperation, {"out", out}, {"x", x});
  check_same_or_disjoint(kOperation, {"out", out}, {"y", y});
  if (out.numel() == 0) return;
  const elementwise::BroadcastAdd job{x.dtype, x.data, y.data, out.data,
                                      broadcast_loops(x, y, out)};
  run_job(kOperation, x.device, job, stream);
  check_result(kOperation, {"out", out}, stream);
}

}  // namespace

void relu(const ConstTensorView& x, const TensorView& out, StreamView stream) {
  unary("relu", Function::relu, x, out, stream);
}

void silu(const ConstTensorView& x, const TensorView& out, StreamView stream) {
  unary("silu", Function::silu, x, out, stream);
}

void gelu(const ConstTensorView& x, const TensorView& out, const GeluOptions& options,
          StreamView stream) {
  const bool tanh = options.approximate == GeluApproximation::tanh;
  unary("gelu", tanh ? Function::gelu_tanh : Function::gelu, x, out, stream);
}

void add(const ConstTensorView& x, const ConstTensorView& y, const TensorView& out,
         StreamView stream) {
  if (x.shape != y.shape) return broadcast_add(x, y, out, stream);
  binary("add", Function::add, {"x", x}, {"y", y}, out, stream);
}

void silu_mul(const ConstTensorView& gate, const ConstTensorView& up, const TensorView& out,
              StreamView stream) {
  binary("silu_mul", Function::silu_mul, {"gate", gate}, {"up", up}, out, stream);
}

void gelu_tanh_mul(const ConstTensorView& gate, const ConstTensorView& up, const TensorView& out,
                   StreamView stream) {
  binary("gelu_tanh_mul", Function::gelu_tanh_mul, {"gate", gate}, {"up", up}, out, stream);
}

void add_bias(const ConstTensorView& x, const ConstTensorView& bias, const TensorView& out,
              StreamView stream) {
  constexpr std::string_view kOperation = "add_bias";
  check_operands(kOperation, {{"x", x}, {"bias", bias}, {"out", out}}, {});
  check_has_dimension(kOperation, {"x", x.shape});
  core::check_shape(kOperation, "bias", bias, {x.shape[-1]});
  check_output(kOperation, out, {"x", x});
  check_same_or_disjoint(kOperation, {"out", out}, {"bias", bias});
  run_map(kOperation, Function::add, x, &bias, out, stream);
}

}  // namespace griffin::nn
