#include "bench/ec/cuda/ceilings.h"
#include "bench/timing.h"
#include "core/cuda/launch.h"
#include "ec/math/uint256.h"
#include "griffin/buffer.h"

namespace griffin::bench {
namespace {

constexpr int kThreads = 512;
constexpr int kRounds = 4000;
constexpr int kChainsPerRound = 32;
constexpr int kChainLength = ec::kWords / 2;

/// Carry chains like a field multiplication's, with nothing between them.
__global__ void __launch_bounds__(kThreads) multiply_add_kernel(ec::Word* out) {
  const unsigned thread = blockIdx.x * kThreads + threadIdx.x;
  ec::Uint256 sums[2];
#pragma unroll
  for (int i = 0; i < ec::kWords; ++i) {
    sums[0][i] = (thread + i) * 0x9e3779b9;
    sums[1][i] = (thread + i) * 0x85ebca6b;
  }
#pragma unroll 1
  for (int round = 0; round < kRounds; ++round) {
#pragma unroll
    for (int turn = 0; turn < kChainsPerRound; ++turn) {
      ec::Uint256& sum = sums[turn % 2];
      const ec::Uint256& other = sums[1 - turn % 2];
      ec::CarryChain chain;
#pragma unroll
      for (int i = 0; i < ec::kWords; i += 2) {
        chain.add_product(sum[i], sum[i + 1], other[i], other[1]);
      }
    }
  }
  ec::add_to(sums[0], sums[1]);
  out[thread] = sums[0][ec::kWords - 1];
}

}  // namespace

double multiply_add_rate(Device device) {
  const core::cuda::DeviceScope scope("bench", device);
  const unsigned blocks = 2 * device_info(device).processors;
  Buffer out(std::int64_t{blocks} * kThreads * sizeof(ec::Word), device);
  const auto work = [&](StreamView stream) {
    core::cuda::launch({.operation = "bench",
                        .kernel = "multiply-add ceiling",
                        .grid = blocks,
                        .block = kThreads,
                        .stream = stream},
                       multiply_add_kernel, static_cast<ec::Word*>(out.data()));
  };
  return 1.0 * blocks * kThreads * kRounds * kChainsPerRound * kChainLength /
         time_alone(device, work, {.clock = Clock::events});
}

double two_way_link_rate(Device device) {
  constexpr std::int64_t kBytes = 256 << 20;
  const auto whole = [](Buffer& buffer) { return buffer.view(DType::uint8, {kBytes}); };
  Buffer host_source = Buffer::pinned(kBytes);
  Buffer host_target = Buffer::pinned(kBytes);
  Buffer gpu_source(kBytes, device);
  Buffer gpu_target(kBytes, device);
  const Stream back(device);
  const auto work = [&](StreamView forth) {
    copy(whole(host_source), whole(gpu_target), forth);
    copy(whole(gpu_source), whole(host_target), back);
    back.synchronize();
  };
  return kBytes / time_alone(device, work, {.clock = Clock::host});
}

}  // namespace griffin::bench
