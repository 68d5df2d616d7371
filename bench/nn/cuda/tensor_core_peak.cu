// The ceiling for GEMMs: a mainloop with no loads. Two warpgroups a block multiply the same
// operands again and again, by wgmma on Hopper and by mma.sync elsewhere.
#include <map>
#include <memory>

#include "bench/nn/rivals.h"
#include "core/cuda/launch.h"
#include "core/cuda/ptx/mma.cuh"
#include "core/cuda/ptx/tma.cuh"
#include "core/cuda/ptx/wgmma.cuh"
#include "core/gpu.h"
#include "nn/common/cuda/hopper_code.h"
#include "nn/dense/cuda/hopper/plan.h"

namespace griffin::bench {
namespace {

namespace hopper = nn::hopper;

constexpr std::string_view kOperation = "bench";
constexpr int kWarpgroups = 2;
constexpr int kThreads = kWarpgroups * ptx::kWarpgroupWarps * ptx::kWarpThreads;
constexpr int kTileRows = kWarpgroups * ptx::kWgmmaM;
constexpr int kTileWidth = 256;

/// A step multiplies one stage of a GEMM's tile, whichever instruction does it.
struct Operands {
  ptx::SwizzledTile<kTileRows> left;
  ptx::SwizzledTile<kTileWidth> right;
};
constexpr double kStepOperations = 2.0 * kTileRows * kTileWidth * hopper::kTileK;

#if GRIFFIN_HOPPER_CODE

__device__ float multiply_repeatedly(const Operands& operands, int steps) {
  const int first_row = ptx::warp_index() / ptx::kWarpgroupWarps * ptx::kWgmmaM;
  ptx::fence_proxy_async();
  __syncthreads();
  ptx::Accumulators<kTileWidth> acc{};
#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
    ptx::wgmma_tile<DType::bfloat16>(acc, operands.left, first_row, operands.right, step > 0);
    ptx::wgmma_wait<1>();
  }
  ptx::wgmma_finish(acc);
  return acc.values[0];
}

#else

__device__ float multiply_repeatedly(const Operands& operands, int steps) {
  constexpr int kChains = 8;
  constexpr int kPerStep = kStepOperations / (2 * 16 * 8 * 16) / (kThreads / ptx::kWarpThreads);
  __syncthreads();
  const uint4* row = operands.right.chunks[threadIdx.x % kTileWidth];
  const uint4 left = operands.left.chunks[threadIdx.x % kTileRows][0];
  float acc[kChains][4] = {};
  uint4 right[kChains];
#pragma unroll
  for (int i = 0; i < kChains; ++i) right[i] = row[i];
  for (std::int64_t done = 0; done < std::int64_t{steps} * kPerStep; done += kChains) {
#pragma unroll
    for (int i = 0; i < kChains; ++i) {
      ptx::mma_sync<DType::bfloat16>(acc[i], {left.x, left.y, left.z, left.w},
                                     {right[i].x, right[i].y});
    }
  }
  float total = 0;
#pragma unroll
  for (const auto& chain : acc) total += chain[0];
  return total;
}

#endif

__global__ void __launch_bounds__(kThreads, 1)
    peak_kernel(const uint4* random, int steps, float* kept) {
  __shared__ Operands operands;
  for (unsigned i = threadIdx.x; i < sizeof(Operands) / sizeof(uint4); i += kThreads) {
    reinterpret_cast<uint4*>(&operands)[i] = random[i];
  }
  kept[blockIdx.x * kThreads + threadIdx.x] = multiply_repeatedly(operands, steps);
}

Contender tensor_core_peak(Device device, double operations) {
  const core::cuda::DeviceScope scope(kOperation, device);
  const int blocks = core::require_gpu(kOperation, device).processors;
  const int steps = static_cast<int>(operations / kStepOperations / blocks) + 1;
  const auto values = reference::random_matrix(DType::bfloat16, 1, sizeof(Operands) / 2, 1, 1);
  const auto random = std::make_shared<Buffer>(sizeof(Operands), device);
  const auto kept = std::make_shared<Buffer>(blocks * kThreads * sizeof(float), device);
  copy(values.view(), random->view(values.dtype, values.view().shape));
  synchronize(device);

  const auto work = [=](StreamView stream) {
    const core::cuda::DeviceScope on_device(kOperation, device);
    core::cuda::launch({.operation = kOperation,
                        .kernel = "tensor_core_peak",
                        .grid = blocks,
                        .block = kThreads,
                        .stream = stream},
                       peak_kernel, static_cast<const uint4*>(random->data()), steps,
                       static_cast<float*>(kept->data()));
  };
  return {hopper::is_loaded(kOperation) ? "tensor cores (wgmma)" : "tensor cores (mma.sync)", work,
          kStepOperations * steps * blocks};
}

}  // namespace

Figure tensor_core_ceiling(Device device) {
  static std::map<int, Figure> measured;
  Figure& ceiling = measured[device.index()];
  if (ceiling.rate == 0) {
    const Contender peak = tensor_core_peak(device, 1e12);
    ceiling = {peak.name, peak.operations / time_alone(device, peak.work, power_bound(20)) / 1e12};
  }
  return ceiling;
}

}  // namespace griffin::bench
