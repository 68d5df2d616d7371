#include "nn/dense/tuning_case.h"

#include <algorithm>

#include "core/fail.h"
#include "core/tuning/advice.h"
#include "nn/dense/layer.h"

namespace griffin::nn {
namespace {

using tuning::Kernel;
using tuning::Operands;

std::vector<GemmShape> products_of(std::string_view operation, std::string_view name,
                                   GemmShape first) {
  if (name == "matmul" || name == "linear") return {first};
  if (name != "ffn" && name != "swiglu_mlp") {
    core::fail(operation, "operation is '{}', but must be matmul, linear, ffn or swiglu_mlp", name);
  }
  first.epilogue = name == "ffn" ? Epilogue::gelu_erf : Epilogue::swiglu;
  return {first, {first.rows, first.depth, first.columns, first.dtype}};
}

}  // namespace

tuning::Case case_of(const GemmShape& shape, WeightLayout layout) {
  return {.kernel = shape.epilogue == Epilogue::none     ? Kernel::gemm
                    : shape.epilogue == Epilogue::swiglu ? Kernel::gemm_swiglu
                                                         : Kernel::gemm_activation,
          .rows = shape.rows,
          .operands = layout == WeightLayout::out_in   ? Operands::plain
                      : layout == WeightLayout::in_out ? Operands::in_out
                                                       : Operands::packed,
          .depth = shape.depth,
          .columns = shape.columns,
          .dtype = shape.dtype};
}

Gemm blank_gemm(std::string_view operation, Device device, const tuning::Case& product) {
  const DType dtype = product.dtype;
  Weight weight{{nullptr, dtype, product.columns, product.depth}};
  if (product.operands == Operands::packed) weight.layout = WeightLayout::panels;
  if (product.operands == Operands::in_out) {
    weight = {{nullptr, dtype, product.depth, product.columns}, WeightLayout::in_out};
  }
  const bool gated = product.kernel == Kernel::gemm_swiglu;
  return {.operation = operation,
          .device = device,
          .input = {nullptr, gemm_input_dtype(device, dtype), product.rows, product.depth},
          .weight = weight,
          .out = {nullptr, dtype, product.rows, product.columns},
          .epilogue = gated                            ? Epilogue::swiglu
                      : product.kernel == Kernel::gemm ? Epilogue::none
                                                       : Epilogue::gelu_erf,
          .gate = gated ? weight : Weight{}};
}

std::vector<tuning::Case> cases_of(std::string_view operation, std::string_view name,
                                   const GemmShape& first, Device device) {
  const std::vector<GemmShape> products = products_of(operation, name, first);
  check_sizes(operation, {{"rows", first.rows}, {"depth", first.depth}, {"columns", first.columns}},
              first.dtype, device);
  const std::int64_t shortest = std::min({first.rows, first.depth, first.columns});
  if (shortest == 0) return {};
  const double volume = static_cast<double>(first.rows) * static_cast<double>(first.depth) *
                        static_cast<double>(first.columns);
  if (volume / static_cast<double>(shortest) > tuning::kLargestSize) {
    core::fail(operation, "a product of {}x{}x{} is too large", first.rows, first.depth,
               first.columns);
  }

  std::vector<tuning::Case> cases;
  for (const GemmShape& shape : products) {
    cases.push_back(case_of(shape, name == "matmul" ? WeightLayout::in_out : WeightLayout::out_in));
    if (device.is_cpu() && name != "matmul") cases.push_back(case_of(shape, WeightLayout::panels));
  }
  return cases;
}

std::vector<TuningAdvice> tuning_advice(std::string_view operation, std::int64_t rows,
                                        std::int64_t depth, std::int64_t columns, DType dtype,
                                        Device device) {
  constexpr std::string_view kOperation = "tuning_advice";
  std::vector<TuningAdvice> advice;
  for (const tuning::Case& product :
       cases_of(kOperation, operation, {rows, columns, depth, dtype}, device)) {
    advice.push_back(tuning::explain(device, gemm_choice(blank_gemm(kOperation, device, product))));
  }
  return advice;
}

}  // namespace griffin::nn
