#include "nn/attention/cuda/launch.h"

#include <fmt/core.h>

#include "core/cuda/launch.h"
#include "core/partition.h"
#include "core/scratch.h"
#include "nn/attention/backends.h"
#include "nn/attention/cuda/kernels.h"
#include "nn/common/cuda/hopper_code.h"
#include "nn/common/cuda/tensor_map.h"

namespace griffin::nn::attend {
namespace {

/// Elements of keys that, with their values, take some ten microseconds to read.
constexpr double kLongCache = 1 << 23;

constexpr unsigned kWarpThreads = 32;

/// `extents` are [batch, heads, length, width].
template <class Byte>
HeadMaps maps_of(const Rows<Byte>& rows, DType dtype, const Dims& extents, int whole, int piece) {
  const std::int64_t bytes = element_size(dtype);
  const Dims strides{rows.batch_stride / bytes, rows.head_stride / bytes, rows.stride / bytes, 1};
  const ConstTensorView tensor(rows.data, dtype, extents, strides, {});
  return {hopper::make_tensor_map(kOperation, tensor, whole),
          hopper::make_tensor_map(kOperation, tensor, piece)};
}

Dims query_extents(const Problem& problem, int heads, int length, int width) {
  if (problem.is_ragged()) return {1, heads, problem.ragged.tokens, width};
  return {problem.shape.batch, heads, length, width};
}

Dims key_extents(const Problem& problem, int width) {
  const Shape& shape = problem.shape;
  if (!problem.is_paged()) return query_extents(problem, shape.kv_heads, shape.keys, width);
  return {problem.table.blocks, shape.kv_heads, problem.table.block_size, width};
}

std::int64_t planned_rows(const Shape& shape, QueryRange served) {
  return std::int64_t{shape.batch} * shape.heads * served.most;
}

void launch(std::string_view name, SplitKernel kernel, std::int64_t blocks, int warps,
            std::int64_t shared_bytes, const SplitArguments& arguments, StreamView stream) {
  core::cuda::launch({.operation = kOperation,
                      .kernel = name,
                      .grid = static_cast<unsigned>(blocks),
                      .block = warps * kWarpThreads,
                      .shared_bytes = shared_bytes,
                      .stream = stream,
                      .pdl = hopper::is_enabled(kOperation)},
                     kernel, arguments);
}

void launch_decode(const SplitArguments& arguments, const SplitPlan& plan, StreamView stream) {
  const Shape& shape = arguments.problem.shape;
  const DecodeTile tile = decode_tile(shape);
  launch(fmt::format("decode_attention<{}, {}>", to_string(shape.dtype), tile.head_dim),
         find_decode_kernel(shape.dtype, tile.head_dim), plan.blocks(shape), plan.warps,
         std::int64_t{plan.warps} * tile.warp_bytes(), arguments, stream);
}

void launch_portable(const SplitArguments& arguments, const SplitPlan& plan, StreamView stream) {
  const Problem& problem = arguments.problem;
  Shape shape = problem.shape;
  const bool decoding = plan.kernel == SplitPlan::Kernel::portable_decode;
  const PortableTile tile = portable_tile(shape, decoding);
  if (problem.is_ragged() && !decoding) {
    shape.batch = most_ragged_tiles(problem, arguments.served, shape.group(), tile.rows());
  }
  launch(fmt::format("portable_attention<{}, {}, {}>", to_string(shape.dtype), tile.head_dim,
                     decoding ? "decode" : "prefill"),
         shape.dtype == DType::float32 ? find_float32_kernel(tile.head_dim, decoding)
                                       : find_mma_kernel(shape.dtype, tile.head_dim, decoding),
         plan.blocks(shape), tile.warps, tile.shared_bytes(), arguments, stream);
}

void run_sequences(const Problem& problem, QueryRange served, Device device,
                   const Workspace& workspace, StreamView stream) {
  if (served.least > served.most) return;
  const core::GpuInfo& gpu = core::require_gpu(kOperation, device);
  const SplitPlan plan = plan_splits(problem, served, gpu);
  if (suits_hopper(problem, served, plan, gpu) && hopper::is_enabled(kOperation)) {
    return run_hopper(problem, served, order_tiles(problem, served, gpu), stream);
  }
  const std::int64_t rows = plan.splits == 1 ? 0 : planned_rows(problem.shape, served);
  const core::Scratch scratch(kOperation,
                              partial_bytes(rows * plan.splits, problem.shape.value_dim), device,
                              workspace, stream);
  run_splits(problem, served, plan, scratch.data(), stream);
}

}  // namespace

void run_splits(const Problem& problem, QueryRange served, const SplitPlan& plan,
                std::byte* scratch, StreamView stream) {
  const Shape& shape = problem.shape;
  const std::int64_t rows = planned_rows(shape, served);
  const double cache = static_cast<double>(shape.batch) * shape.kv_heads *
                       shape_in_reach(problem).keys * shape.head_dim;
  SplitArguments arguments{problem, served, plan.row_tiles, plan.splits, {}, cache >= kLongCache};
  if (plan.splits > 1) {
    auto* acc = reinterpret_cast<float*>(scratch);
    arguments.partials = {acc,
                          reinterpret_cast<float2*>(acc + rows * plan.splits * shape.value_dim)};
  }
  (plan.kernel == SplitPlan::Kernel::decode ? launch_decode : launch_portable)(arguments, plan,
                                                                               stream);
  if (plan.splits == 1) return;
  const std::int64_t warps = rows * core::ceil_div(shape.value_dim, kMergeColumns);
  launch("merge_splits", find_merge_kernel(shape.dtype), core::ceil_div(warps, kMergeWarps),
         kMergeWarps, 0, arguments, stream);
}

void run_hopper(const Problem& problem, QueryRange served, const TileOrder& order,
                StreamView stream) {
  const Shape& shape = problem.shape;
  const int index = hopper_tile_for(problem);
  const HopperTile& tile = kHopperTiles[index];
  const int piece_keys = hopper_piece_keys(problem);
  const auto of_queries = [&](int width) {
    return query_extents(problem, shape.heads, shape.queries, width);
  };
  const HopperArguments arguments{
      .q =
          maps_of(problem.q, shape.dtype, of_queries(shape.head_dim), kHopperRows, kHopperWarpRows),
      .k = maps_of(problem.k, shape.dtype, key_extents(problem, shape.head_dim), tile.keys,
                   piece_keys),
      .v = maps_of(problem.v, shape.dtype, key_extents(problem, shape.value_dim), tile.keys,
                   piece_keys),
      .out = maps_of(problem.out, shape.dtype, of_queries(shape.value_dim), kHopperWarpRows, 1),
      .problem = problem,
      .served = served,
      .order = order,
      .piece_keys = piece_keys};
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
  const core::cuda::DeviceScope scope(kOperation, device);
  const Shape& shape = problem.shape;
  const int decoding = problem.is_paged() ? most_decoding_queries(shape) : 0;
  run_sequences(problem, {1, std::min(decoding, shape.queries)}, device, workspace, stream);
  run_sequences(problem, {decoding + 1, shape.queries}, device, workspace, stream);
}

void fill_with_zeros(void* data, std::int64_t bytes, Device gpu, StreamView stream) {
  const core::cuda::DeviceScope scope(kOperation, gpu);
  GRIFFIN_CUDA_CHECK(kOperation, cudaMemsetAsync(data, 0, bytes, core::cuda::native(stream)));
}

}  // namespace griffin::nn::attend
