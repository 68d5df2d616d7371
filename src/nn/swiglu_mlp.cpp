#include <algorithm>

#include "core/arguments.h"
#include "core/fail.h"
#include "core/gpu.h"
#include "core/partition.h"
#include "core/scratch.h"
#include "griffin/nn.h"
#include "nn/checks.h"
#include "nn/gemm.h"
#include "nn/staging.h"
#include "nn/weight_access.h"

namespace griffin::nn {
namespace {

using detail::WeightAccess;

constexpr std::string_view kOperation = "swiglu_mlp";

/// Far beyond any memory, and low enough that no count of bytes overflows.
constexpr double kMostActivations = 0x1p56;

/// The workspace holds the activations between the two products, then scratch for one at a time.
struct WorkspaceLayout {
  std::int64_t gemm_scratch = 0;  ///< Its offset.
  std::int64_t size = 0;
};

WorkspaceLayout lay_out(std::int64_t tokens, std::int64_t hidden, std::int64_t intermediate,
                        DType dtype, Device device) {
  if (static_cast<double>(tokens) * static_cast<double>(intermediate) > kMostActivations) {
    core::fail(kOperation, "{} tokens of intermediate size {} are too many", tokens, intermediate);
  }
  const std::int64_t activations =
      core::round_up(tokens * intermediate * element_size(gemm_input_dtype(device, dtype)),
                     core::kBufferAlignment);
  const std::int64_t scratch =
      std::max(gemm_scratch_size(kOperation, device,
                                 {tokens, intermediate, hidden, dtype, Epilogue::swiglu}),
               gemm_scratch_size(kOperation, device, {tokens, hidden, intermediate, dtype}));
  return {.gemm_scratch = activations, .size = activations + scratch};
}

void check_arguments(const ConstTensorView& x, const ConstTensorView& gate,
                     const ConstTensorView& up, const ConstTensorView& down,
                     const ConstTensorView& out, const Workspace& workspace) {
  check_operands(kOperation, {{"x", x}, {"gate", gate}, {"up", up}, {"down", down}, {"out", out}},
                 workspace);
  if (x.shape.rank() == 0) core::fail(kOperation, "x has shape [], but must have a dimension");
  check_is_matrix(kOperation, {"gate", gate});
  const std::int64_t hidden = x.shape[-1];
  const std::int64_t intermediate = gate.shape[0];
  if (gate.shape[1] != hidden) {
    core::fail(kOperation, "gate has shape {}, but must be [intermediate, {}] to match x's {}",
               to_string(gate.shape), hidden, to_string(x.shape));
  }
  core::check_shape(kOperation, "up", up, gate.shape);
  core::check_shape(kOperation, "down", down, {hidden, intermediate});
  core::check_shape(kOperation, "out", out, x.shape);

  check_writable(kOperation, {"out", out});
  check_same_or_disjoint(kOperation, {"out", out}, {"x", x});
  core::check_disjoint(kOperation, "out", out, "gate", gate);
  core::check_disjoint(kOperation, "out", out, "up", up);
  core::check_disjoint(kOperation, "out", out, "down", down);
}

}  // namespace

void swiglu_mlp(const ConstTensorView& x, const WeightView& gate, const WeightView& up,
                const WeightView& down, const TensorView& out, const Workspace& workspace,
                StreamView stream) {
  check_arguments(x, WeightAccess::view(gate), WeightAccess::view(up), WeightAccess::view(down),
                  out, workspace);
  if (out.numel() == 0) return;

  const std::int64_t tokens = row_count(x.shape);
  const std::int64_t intermediate = WeightAccess::view(gate).shape[0];
  const WorkspaceLayout layout = lay_out(tokens, x.shape[-1], intermediate, x.dtype, x.device);
  const core::Scratch scratch(kOperation, layout.size, x.device, workspace, stream);
  const DType input_dtype = gemm_input_dtype(x.device, x.dtype);
  const Matrix activations{scratch.data(), input_dtype, tokens, intermediate};

  // A staged operand is a temporary: its copy, if it needs one, lasts for one product.
  run_gemm({.operation = kOperation,
            .device = x.device,
            .input = StagedInput(kOperation, x, input_dtype, stream).matrix(),
            .weight = StagedWeight(kOperation, up, stream).weight(),
            .out = activations,
            .epilogue = Epilogue::swiglu,
            .gate = StagedWeight(kOperation, gate, stream).weight()},
           scratch.data() + layout.gemm_scratch, stream);
  const StagedOutput result(kOperation, out, stream);
  run_gemm({.operation = kOperation,
            .device = x.device,
            .input = activations.as_const(),
            .weight = StagedWeight(kOperation, down, stream).weight(),
            .out = result.matrix()},
           scratch.data() + layout.gemm_scratch, stream);
  result.deliver();
  check_result(kOperation, {"out", out}, stream);
}

std::int64_t swiglu_mlp_workspace_size(std::int64_t tokens, std::int64_t hidden,
                                       std::int64_t intermediate, DType dtype, Device device) {
  if (std::min({tokens, hidden, intermediate}) < 0) {
    core::fail(kOperation, "a size is negative: tokens {}, hidden {}, intermediate {}", tokens,
               hidden, intermediate);
  }
  check_floating_point(kOperation, "dtype", dtype);
  if (device.is_cuda()) core::require_gpu(kOperation, device);
  return lay_out(tokens, hidden, intermediate, dtype, device).size;
}

}  // namespace griffin::nn
