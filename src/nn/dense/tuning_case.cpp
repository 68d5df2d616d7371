#include "nn/dense/tuning_case.h"

#include <algorithm>
#include <array>

#include "core/dtype.h"
#include "core/fail.h"
#include "core/tuning/advice.h"
#include "griffin/tuning.h"
#include "nn/dense/cpu/backend.h"
#include "nn/dense/cuda/backend.h"
#include "nn/dense/cuda/hopper/tuned_plan.h"
#include "nn/dense/layer.h"

namespace griffin::nn {
namespace {

// In the orders of WeightLayout and DType.
constexpr std::array<std::string_view, 3> kLayoutWords{"plain", "in_out", "packed"};
constexpr std::array<std::string_view, 3> kTypeWords{"float32", "float16", "bfloat16"};
static_assert(std::ranges::all_of(kDTypeTraits, [](const DTypeTraits& type) {
  const auto index = static_cast<std::size_t>(type.dtype);
  return !core::kFloatTypes.contains(type.dtype) ||
         (index < kTypeWords.size() && kTypeWords[index] == type.name);
}));

constexpr std::array kGemmTraits{tuning::Trait{"operands", kLayoutWords}, tuning::Trait{"depth"},
                                 tuning::Trait{"columns"}, tuning::Trait{"dtype", kTypeWords}};

constexpr std::array kGemmKnobs{&knob::kTileRows, &knob::kTileWidth, &knob::kCluster,
                                &knob::kSplits,   &knob::kStages,    &knob::kCublaslt,
                                &knob::kThreads,  &knob::kBlockK,    &knob::kBandRows,
                                &knob::kFitted,   &knob::kMulticast};

WeightLayout layout_of(const tuning::Case& product) {
  return static_cast<WeightLayout>(product.traits[0]);
}

core::Range gemm_reach(const tuning::Case& measured, Device device) {
  const std::int64_t rows = measured.rows;
  // The best tile depends on how full the last wave is, and one more row can start another.
  if (device.is_cuda()) return {rows - rows / 8, rows + 1};
  return {rows - rows / 2, 2 * rows + 1};
}

std::string describe_gemm(const tuning::Case& product) {
  constexpr std::array kRemarks{"", ", weights as [in, out]", ", packed weights"};
  const GemmShape shape = shape_of(product);
  return fmt::format("{}x{}x{}, {}{}", shape.m, shape.k, shape.n, to_string(shape.dtype),
                     kRemarks[static_cast<int>(layout_of(product))]);
}

constexpr tuning::Kernel tunable_gemm(std::string_view name) {
  return {name, kGemmTraits, kGemmKnobs, gemm_reach, describe_gemm};
}

constexpr tuning::Kernel kPlainGemm = tunable_gemm("gemm");
constexpr tuning::Kernel kActivatedGemm = tunable_gemm("gemm_activation");
constexpr tuning::Kernel kGatedGemm = tunable_gemm("gemm_swiglu");
constexpr std::array kTunableGemms{kPlainGemm, kActivatedGemm, kGatedGemm};

std::vector<GemmShape> products_of(std::string_view operation, std::string_view name,
                                   GemmShape first) {
  if (name == "matmul" || name == "linear") return {first};
  if (name != "ffn" && name != "swiglu_mlp") {
    core::fail(operation, "operation is '{}', but must be matmul, linear, ffn or swiglu_mlp", name);
  }
  first.epilogue = name == "ffn" ? Epilogue::gelu_erf : Epilogue::swiglu;
  return {first, {first.m, first.k, first.n, first.dtype}};
}

}  // namespace

std::span<const tuning::Kernel> gemm_kernels() { return kTunableGemms; }

tuning::Case case_of(const GemmShape& shape, WeightLayout layout) {
  return {shape.epilogue == Epilogue::none     ? kPlainGemm
          : shape.epilogue == Epilogue::swiglu ? kGatedGemm
                                               : kActivatedGemm,
          shape.m,
          {static_cast<int>(layout), shape.k, shape.n, static_cast<int>(shape.dtype)}};
}

GemmShape shape_of(const tuning::Case& product) {
  return {.m = product.rows,
          .n = product.traits[2],
          .k = product.traits[1],
          .dtype = static_cast<DType>(product.traits[3]),
          .epilogue = product.kernel == kPlainGemm   ? Epilogue::none
                      : product.kernel == kGatedGemm ? Epilogue::swiglu
                                                     : Epilogue::gelu_erf};
}

Gemm blank_gemm(std::string_view operation, Device device, const tuning::Case& product) {
  const auto [m, n, k, dtype, epilogue] = shape_of(product);
  Weight weight{{nullptr, dtype, n, k}, layout_of(product)};
  if (weight.layout == WeightLayout::in_out) weight.matrix = {nullptr, dtype, k, n};
  return {.operation = operation,
          .device = device,
          .input = {nullptr, gemm_input_dtype(device, dtype), m, k},
          .weight = weight,
          .out = {nullptr, dtype, m, n},
          .epilogue = epilogue,
          .gate = epilogue == Epilogue::swiglu ? weight : Weight{}};
}

std::vector<tuning::Case> cases_of(std::string_view operation, std::string_view name,
                                   const GemmShape& first, Device device) {
  const std::vector<GemmShape> products = products_of(operation, name, first);
  check_sizes(operation, {{"rows", first.m}, {"depth", first.k}, {"columns", first.n}}, first.dtype,
              device);
  const std::int64_t shortest = std::min({first.m, first.k, first.n});
  if (shortest == 0) return {};
  const double volume =
      static_cast<double>(first.m) * static_cast<double>(first.k) * static_cast<double>(first.n);
  if (volume / static_cast<double>(shortest) > tuning::kLargestSize) {
    core::fail(operation, "a product of {}x{}x{} is too large", first.m, first.k, first.n);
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
