#include "nn/attention/cuda/launch.h"

#include <fmt/core.h>

#include "core/cuda/launch.h"
#include "core/partition.h"
#include "core/scratch.h"
#include "griffin/error.h"
#include "nn/attention/backends.h"
#include "nn/attention/cuda/kernels.h"
#include "nn/common/cuda/hopper_code.h"
#include "nn/common/cuda/tensor_map.h"

namespace griffin::nn::attend {
namespace {

/// Elements of keys that, with their values, take some ten microseconds to read.
constexpr std::int64_t kLongCache = 1 << 23;

constexpr unsigned kWarpThreads = 32;

template <class Byte>
CUtensorMap map_of(const Rows<Byte>& rows, const Shape& shape, int heads, int length, int width,
                   int box_rows) {
  const std::int64_t bytes = element_size(shape.dtype);
  const Dims strides{rows.batch_stride / bytes, rows.head_stride / bytes, rows.stride / bytes, 1};
  const Dims extents{shape.batch, heads, length, width};
  return hopper::make_tensor_map(
      kOperation, ConstTensorView(rows.data, shape.dtype, extents, strides, {}), box_rows);
}

}  // namespace

void run_portable(const Problem& problem, const PortablePlan& plan, std::byte* scratch,
                  StreamView stream) {
  const Shape& shape = problem.shape;
  PortableArguments arguments{problem, plan, {}};
  if (plan.splits > 1) {
    auto* acc = reinterpret_cast<float*>(scratch);
    arguments.partials = {acc, acc + shape.rows() * plan.splits * shape.value_dim};
    arguments.holds_next = std::int64_t{shape.batch} * shape.kv_heads *
                               shape_in_reach(problem).keys * shape.head_dim >=
                           kLongCache;
  }
  const PortableTile tile = portable_tile(shape, plan.decoding);
  const std::string name =
      fmt::format("{}_attention<{}, {}>", plan.decoding ? "decoding" : "portable",
                  to_string(shape.dtype), tile.head_dim);
  const bool pdl = hopper::is_enabled(kOperation);
  core::cuda::launch({.operation = kOperation,
                      .kernel = name,
                      .grid = static_cast<unsigned>(plan.blocks(shape)),
                      .block = tile.warps * kWarpThreads,
                      .shared_bytes = tile.shared_bytes(),
                      .stream = stream,
                      .pdl = pdl},
                     shape.dtype == DType::float32
                         ? find_float32_kernel(tile.head_dim, plan.decoding)
                         : find_mma_kernel(shape.dtype, tile.head_dim, plan.decoding),
                     arguments);
  if (plan.splits == 1) return;
  const std::int64_t warps = shape.rows() * core::ceil_div(shape.value_dim, kMergeColumns);
  core::cuda::launch({.operation = kOperation,
                      .kernel = "merge_splits",
                      .grid = static_cast<unsigned>(core::ceil_div(warps, kMergeWarps)),
                      .block = kMergeWarps * kWarpThreads,
                      .stream = stream,
                      .pdl = pdl},
                     find_merge_kernel(shape.dtype), arguments);
}

void run_hopper(const Problem& problem, const TileOrder& order, StreamView stream) {
  const Shape& shape = problem.shape;
  const int index = hopper_tile_for(shape);
  const HopperTile& tile = kHopperTiles[index];
  const HopperArguments arguments{
      .q = map_of(problem.q, shape, shape.heads, shape.queries, shape.head_dim, kHopperRows),
      .k = map_of(problem.k, shape, shape.kv_heads, shape.keys, shape.head_dim, tile.keys),
      .v = map_of(problem.v, shape, shape.kv_heads, shape.keys, shape.value_dim, tile.keys),
      .out =
          map_of(problem.out, shape, shape.heads, shape.queries, shape.value_dim, kHopperWarpRows),
      .problem = problem,
      .order = order};
  const HopperKernel kernel = find_hopper_kernel(shape.dtype, index);
  const std::string name =
      fmt::format("hopper_attention<{}, {}>", to_string(shape.dtype), tile.head_dim);
  core::cuda::launch({.operation = kOperation,
                      .kernel = name,
                      .grid = static_cast<unsigned>(order.blocks),
                      .block = kernel.threads,
                      .shared_bytes = kernel.shared_bytes,
                      .stream = stream,
                      .pdl = true},
                     kernel.function, arguments);
}

std::int64_t gpu_workspace_size(std::int64_t rows, int head_dim, Device device) {
  return partial_bytes(most_partial_rows(rows, core::require_gpu(kOperation, device)), head_dim);
}

void run_on_gpu(const Problem& problem, Device device, const Workspace& workspace,
                StreamView stream) {
  if (problem.is_ragged()) {
    throw Error(ErrorCode::unsupported, "attention: a GPU has no kernel for a ragged batch");
  }
  const core::cuda::DeviceScope scope(kOperation, device);
  const core::GpuInfo& gpu = core::require_gpu(kOperation, device);
  const Shape& shape = problem.shape;
  if (suits_hopper(problem, gpu) && hopper::is_enabled(kOperation)) {
    return run_hopper(problem, order_tiles(shape, problem.causal, gpu), stream);
  }
  const PortablePlan plan = plan_portable(shape_in_reach(problem), gpu);
  const std::int64_t partial_rows = plan.splits == 1 ? 0 : shape.rows() * plan.splits;
  const core::Scratch scratch(kOperation, partial_bytes(partial_rows, shape.value_dim), device,
                              workspace, stream);
  run_portable(problem, plan, scratch.data(), stream);
}

void fill_with_zeros(void* data, std::int64_t bytes, Device gpu, StreamView stream) {
  const core::cuda::DeviceScope scope(kOperation, gpu);
  GRIFFIN_CUDA_CHECK(kOperation, cudaMemsetAsync(data, 0, bytes, core::cuda::native(stream)));
}

}  // namespace griffin::nn::attend
