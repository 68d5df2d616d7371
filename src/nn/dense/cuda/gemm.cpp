#include "nn/dense/cuda/hopper/gemm.h"

#include <optional>

#include "core/cuda/runtime.h"
#include "core/gpu.h"
#include "core/tuning/store.h"
#include "nn/common/cuda/hopper_code.h"
#include "nn/dense/cuda/backend.h"
#include "nn/dense/cuda/cublaslt.h"
#include "nn/dense/cuda/gemv.h"
#include "nn/dense/cuda/hopper/tuned_plan.h"
#include "nn/dense/cuda/portable_gemm.h"
#include "nn/dense/tuning_case.h"

namespace griffin::nn::cuda {
namespace {

/// One of Hopper's kernels, or else an algorithm of cuBLASLt. With neither, the portable GEMV.
struct Route {
  std::optional<hopper::Choice> choice{};
  int algorithm = 0;        ///< Among those that cuBLASLt suggests, from 1.
  bool has_scratch = true;  ///< None is set aside for a product that Hopper's kernels could take.
};

bool runs_on_hopper_kernel(std::string_view operation, const GemmShape& shape) {
  return shape.k > 0 && hopper::can_serve(shape) && hopper::is_enabled(operation);
}

std::optional<Route> tuned_route(const Gemm& gemm, const tuning::Values& tuned, int processors) {
  const GemmShape shape = gemm.shape();
  if (tuned[knob::kCublaslt] != 0) {
    if (cublaslt_is_present(gemm.operation)) return Route{.algorithm = tuned[knob::kCublaslt]};
    tuning::refuse(case_of(shape, gemm.weight.layout), "cuBLASLt is missing");
  } else if (hopper::is_steered_by(tuned) && runs_on_hopper_kernel(gemm.operation, shape)) {
    if (const auto choice = hopper::tuned_choice(shape, gemm.weight.layout, tuned, processors))
      return Route{choice};
    tuning::refuse(case_of(shape, gemm.weight.layout),
                   "no kernel has that tile with that cluster, splits and stages");
  }
  return std::nullopt;
}

Route choose_route(const Gemm& gemm, const tuning::Values& tuned, int processors) {
  if (const std::optional<Route> route = tuned_route(gemm, tuned, processors)) return *route;
  const GemmShape shape = gemm.shape();
  if (runs_on_hopper_kernel(gemm.operation, shape)) {
    const hopper::Capacity& capacity = hopper::capacity_of(gemm.operation, gemm.device);
    const hopper::Candidate best = hopper::choose_kernel(shape, gemm.weight.layout, capacity);
    // Only Griffin's kernels load final weights while the kernel before them still runs.
    if (!gemm.weight.is_final && gemm.residual.data == nullptr &&
        hopper::loses_to_cublaslt(shape, best, capacity) && cublaslt_is_present(gemm.operation)) {
      return {.algorithm = 1, .has_scratch = false};
    }
    return {best.choice};
  }
  if (shape.k > 0 && suits_gemv(gemm)) {
    // Unlike the GEMMs, it takes any N.
    if (hopper::can_address(shape) && hopper::is_enabled(gemm.operation))
      return {hopper::GemvPlan{}};
    return {};
  }
  return {.algorithm = 1};
}

}  // namespace

std::int64_t gemm_scratch_size(std::string_view operation, Device device, const GemmShape& shape,
                               const tuning::Values& tuned) {
  const core::cuda::DeviceScope scope(operation, device);
  if (tuned[knob::kCublaslt] == 0 && runs_on_hopper_kernel(operation, shape)) return 0;
  return portable_gemm_scratch_size(shape);
}

bool run_gemm(const Gemm& gemm, const tuning::Values& tuned, std::byte* scratch,
              StreamView stream) {
  const core::cuda::DeviceScope scope(gemm.operation, gemm.device);
  const int processors = core::require_gpu(gemm.operation, gemm.device).processors;
  const Route route = choose_route(gemm, tuned, processors);
  if (route.choice) {
    hopper::run_choice(gemm, *route.choice, processors, stream);
  } else if (!route.has_scratch) {
    CublasProduct(gemm).run_first_suggestion(gemm.device, stream);
  } else if (route.algorithm != 0) {
    run_portable_gemm(gemm, route.algorithm, scratch, stream);
  } else {
    run_gemv(gemm, processors, stream);
  }
  // Griffin's GEMMs launch dependents only after their own PDL wait. cuBLASLt promises nothing.
  return route.algorithm == 0;
}

tuning::Values gemm_values(const Gemm& gemm, const tuning::Values& tuned) {
  const core::cuda::DeviceScope scope(gemm.operation, gemm.device);
  const Route route =
      choose_route(gemm, tuned, core::require_gpu(gemm.operation, gemm.device).processors);
  return route.choice ? hopper::values_of(*route.choice)
                      : tuning::Values{{knob::kCublaslt, route.algorithm}};
}

std::vector<hopper::Candidate> hopper_candidates(const Gemm& gemm) {
  const core::cuda::DeviceScope scope(gemm.operation, gemm.device);
  if (!runs_on_hopper_kernel(gemm.operation, gemm.shape())) return {};
  return hopper::rank_candidates(gemm.shape(), gemm.weight.layout,
                                 hopper::capacity_of(gemm.operation, gemm.device));
}

}  // namespace griffin::nn::cuda
