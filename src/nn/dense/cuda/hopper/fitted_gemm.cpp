#include <fmt/core.h>

#include <map>
#include <mutex>

#include "core/cuda/launch.h"
#include "nn/dense/cuda/hopper/fitted_kernel.h"
#include "nn/dense/cuda/hopper/gemm.h"

namespace griffin::nn::hopper {
namespace {

core::cuda::Launch launch_of(std::string_view operation, int clusters, int cluster) {
  return {.operation = operation,
          .kernel = "hopper_fitted_gemm",
          .grid = static_cast<unsigned>(clusters * cluster),
          .block = kFittedThreads,
          .shared_bytes = kFittedSharedBytes,
          .cluster = static_cast<unsigned>(cluster)};
}

Capacity measure_capacity(std::string_view operation, Device device) {
  const auto attribute = [&](cudaDeviceAttr which) {
    int value = 0;
    GRIFFIN_CUDA_CHECK(operation, cudaDeviceGetAttribute(&value, which, device.index()));
    return value;
  };
  // Two transfers a clock, which is in kHz, on a bus whose width is in bits.
  Capacity capacity{.bytes_per_ns = 2e-6 * attribute(cudaDevAttrMemoryClockRate) *
                                    attribute(cudaDevAttrGlobalMemoryBusWidth) / 8};
  capacity.clusters[1] = attribute(cudaDevAttrMultiProcessorCount);
  const auto* kernel =
      reinterpret_cast<const void*>(find_fitted_kernel(operation, DType::bfloat16));
  for (int size = 2; size <= kLargestFittedCluster; ++size) {
    capacity.clusters[size] = core::cuda::resident_clusters(launch_of(operation, 1, size), kernel);
  }
  return capacity;
}

}  // namespace

const Capacity& capacity_of(std::string_view operation, Device device) {
  static std::mutex mutex;
  static auto& of_device = *new std::map<int, Capacity>;  // It outlives any static caller.
  const std::scoped_lock lock(mutex);
  const auto known = of_device.find(device.index());
  if (known != of_device.end()) return known->second;
  return of_device.emplace(device.index(), measure_capacity(operation, device)).first->second;
}

void run_gemm(const Gemm& gemm, const FittedPlan& plan, StreamView stream) {
  const GemmShape shape = gemm.shape();
  const bool is_gated = shape.epilogue == Epilogue::swiglu;
  const int features = plan.weight_rows / weight_count(shape.epilogue);
  const int groups = features / kFeatureGroup;
  const FittedGrid grid = grid_of(plan, shape);
  const auto map_of = [&](const ConstMatrix& matrix, int rows, Multicast operand) {
    return make_operand_maps(gemm.operation, matrix, 0, rows / plan.sharers_of(operand),
                             streams_weights(shape) ? Read::exact : Read::ahead);
  };
  const int k_tiles = plan.k_tiles(shape);
  const FittedArguments arguments{
      // Each stage has barriers to set up, so there are no more than it will use.
      .stages = static_cast<int>(std::min<std::int64_t>(
          plan.stages(), core::round_up(core::ceil_div(k_tiles, plan.splits), 2))),
      .releases = kFittedConsumerThreads / 32 / plan.turns() * plan.sharers,
      .plan = plan,
      .steps = k_tiles / plan.splits,
      .longer_splits = k_tiles % plan.splits,
      .features = features,
      .x_is_tokens = grid.x_is_tokens,
      .epilogue = shape.epilogue,
      .streams_weights = streams_weights(shape),
      .weights_are_final = gemm.weight.is_final && (!is_gated || gemm.gate.is_final),
      .out = gemm.out,
      .groups_reciprocal = static_cast<std::uint32_t>(core::ceil_div(1LL << 32, groups)),
      .pass_rows = kFittedConsumerThreads / groups,
      .split_rows = static_cast<int>(
          core::ceil_div(std::min<std::int64_t>(plan.tokens, shape.m), plan.splits)),
      .bias = gemm.bias,
      .residual = gemm.residual,
      .input = map_of(gemm.input, plan.tokens, Multicast::input),
      .weight = map_of(gemm.weight.matrix, features, Multicast::weights),
      .gate = is_gated ? map_of(gemm.gate.matrix, features, Multicast::weights) : OperandMaps{}};
  const std::string name = fmt::format("hopper_fitted_gemm<{}, {}, {}x{}>", to_string(shape.dtype),
                                       name_of(shape.epilogue), plan.tokens, plan.weight_rows);
  core::cuda::Launch launch = launch_of(
      gemm.operation, grid.x_is_tokens ? grid.along_tokens : grid.along_weights, plan.cluster());
  launch.grid.y = grid.x_is_tokens ? grid.along_weights : grid.along_tokens;
  launch.kernel = name;
  launch.stream = stream;
  launch.pdl = true;
  core::cuda::launch(launch, find_fitted_kernel(gemm.operation, shape.dtype), arguments);
}

}  // namespace griffin::nn::hopper
