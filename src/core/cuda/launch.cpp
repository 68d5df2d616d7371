#include "core/cuda/launch.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <utility>

#include "core/cuda/launch_hook.h"
#include "core/log.h"

namespace griffin::core::cuda {
namespace {

/// More dynamic shared memory than this needs the kernel to opt in.
constexpr std::int64_t kDefaultSharedLimit = 48 << 10;

std::atomic<const LaunchHook::Handler*> hook = nullptr;

void log_launch(const Launch& launch, const void* kernel) {
  cudaFuncAttributes compiled{};
  GRIFFIN_CUDA_CHECK(launch.operation, cudaFuncGetAttributes(&compiled, kernel));
  log_debug(launch.operation,
            "{}: grid {}x{}x{}, block {}x{}x{}, cluster {}, {} bytes shared, {} registers",
            launch.kernel, launch.grid.x, launch.grid.y, launch.grid.z, launch.block.x,
            launch.block.y, launch.block.z, launch.cluster,
            launch.shared_bytes + compiled.sharedSizeBytes, compiled.numRegs);
}

/// The limit belongs to the kernel, for every thread. So it is only ever raised: a smaller launch
/// would otherwise lower it between another thread's setting it and launching.
void allow_shared_memory(const Launch& launch, const void* kernel) {
  if (launch.shared_bytes <= kDefaultSharedLimit) return;
  int device = 0;
  GRIFFIN_CUDA_CHECK(launch.operation, cudaGetDevice(&device));
  static std::mutex mutex;
  static std::map<std::pair<int, const void*>, std::int64_t> limits;
  const std::lock_guard lock(mutex);
  std::int64_t& limit = limits[{device, kernel}];
  // It is set even if it has not grown, since cudaDeviceReset forgets it.
  const std::int64_t raised = std::max(limit, launch.shared_bytes);
  GRIFFIN_CUDA_CHECK(launch.operation,
                     cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                          static_cast<int>(raised)));
  limit = raised;
}

using Attributes = std::array<cudaLaunchAttribute, 2>;

/// The result points into `attributes`.
cudaLaunchConfig_t configure(const Launch& launch, Attributes& attributes) {
  unsigned count = 0;
  if (launch.cluster > 1) {
    attributes[count].id = cudaLaunchAttributeClusterDimension;
    attributes[count++].val.clusterDim = {launch.cluster, 1, 1};
  }
  if (launch.pdl) {
    attributes[count].id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attributes[count++].val.programmaticStreamSerializationAllowed = 1;
  }
  return {.gridDim = launch.grid,
          .blockDim = launch.block,
          .dynamicSmemBytes = static_cast<std::size_t>(launch.shared_bytes),
          .stream = native(launch.stream),
          .attrs = attributes.data(),
          .numAttrs = count};
}

}  // namespace

LaunchHook::LaunchHook(Handler handler) : handler_(std::move(handler)) { hook = &handler_; }

LaunchHook::~LaunchHook() { hook = nullptr; }

int resident_clusters(const Launch& launch, const void* kernel) {
  allow_shared_memory(launch, kernel);
  Attributes attributes{};
  const cudaLaunchConfig_t config = configure(launch, attributes);
  int clusters = 0;
  GRIFFIN_CUDA_CHECK(launch.operation, cudaOccupancyMaxActiveClusters(&clusters, kernel, &config));
  return clusters;
}

void launch_untyped(const Launch& launch, const void* kernel, void** arguments) {
  if (settings().debug_log) log_launch(launch, kernel);
  allow_shared_memory(launch, kernel);
  Attributes attributes{};
  const cudaLaunchConfig_t config = configure(launch, attributes);
  const auto queue = [&] {
    check(launch.operation, launch.kernel, cudaLaunchKernelExC(&config, kernel, arguments));
  };
  const LaunchHook::Handler* handler = hook;
  handler == nullptr ? queue() : (*handler)(launch, kernel, queue);
  check_completion(launch.operation, launch.kernel, launch.stream);
}

}  // namespace griffin::core::cuda
