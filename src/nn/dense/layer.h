/// What the dense operators share, between their arguments and a Gemm.
#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>

#include "griffin/nn/dense.h"
#include "nn/common/checks.h"
#include "nn/dense/fusions.h"
#include "nn/dense/gemm.h"

namespace griffin::nn {

/// Far beyond any memory, and low enough that no count of bytes overflows.
inline constexpr double kMostActivations = 0x1p56;

/// The checks of a `_workspace_size` function.
void check_sizes(std::string_view operation,
                 std::initializer_list<std::pair<std::string_view, std::int64_t>> sizes,
                 DType dtype, Device device);

/// That `out` has this shape, is writable, and is clear of both factors.
void check_output(std::string_view operation, const ConstTensorView& out, const Operand& x,
                  const Operand& weight, const Dims& shape);

/// That a bias, if there is one, has an element for each row of `weight`, is of its type or that of
/// `out`, and is clear of `out`.
void check_bias(std::string_view operation, std::string_view name,
                const std::optional<ConstTensorView>& bias, const ConstTensorView& weight,
                const ConstTensorView& out, const Workspace& workspace);

/// That a residual, if there is one, is a valid operand like `out`, and the same or clear of it.
void check_residual(std::string_view operation, const std::optional<ConstTensorView>& residual,
                    const ConstTensorView& out, const Workspace& workspace);

Epilogue epilogue_for(std::string_view operation, Activation activation);

/// The checked operands of one product, as the caller gave them.
struct Layer {
  WeightView weight;
  Epilogue epilogue = Epilogue::none;
  std::optional<WeightView> gate{};
  std::optional<ConstTensorView> bias{};
  std::optional<ConstTensorView> residual{};
  bool allow_in_out = true;      ///< Never with a gate.
  bool weight_is_final = false;  ///< As in Weight. A packed one always is.
  Fusions fusions{};             ///< Only if `takes_fusions`.
};

/// Whether the kernel that runs this layer can do Fusions, with the heads that it has.
bool takes_fusions(std::string_view operation, const ConstTensorView& x, const Layer& layer);

/// Stages the operands and runs their Gemm. A copy that one needs lasts only as long as that.
/// Returns what `run_gemm` does. No weight is quantised.
bool run_layer(std::string_view operation, const ConstTensorView& x, const Layer& layer,
               const TensorView& out, std::byte* scratch, StreamView stream);

/// As `run_layer`, with its scratch in the workspace, and for any weights.
void run_one_layer(std::string_view operation, const ConstTensorView& x, const Layer& layer,
                   const TensorView& out, const Workspace& workspace, StreamView stream);

/// `first` is the shape of the first of two layers. The second brings x's width back.
std::int64_t two_layers_workspace_size(std::string_view operation, const GemmShape& first,
                                       Device device);

/// The workspace holds the activations between the layers, then scratch for one at a time.
void run_two_layers(std::string_view operation, const ConstTensorView& x, const Layer& first,
                    const Layer& second, const TensorView& out, const Workspace& workspace,
                    StreamView stream);

}  // namespace griffin::nn
