#include "core/cuda/launch.h"

#include <atomic>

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

}  // namespace

LaunchHook::LaunchHook(Handler handler) : handler_(std::move(handler)) { hook = &handler_; }

LaunchHook::~LaunchHook() { hook = nullptr; }

void launch_untyped(const Launch& launch, const void* kernel, void** arguments) {
  if (settings().debug_log) log_launch(launch, kernel);
  if (launch.shared_bytes > kDefaultSharedLimit) {
    GRIFFIN_CUDA_CHECK(launch.operation,
                       cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                            static_cast<int>(launch.shared_bytes)));
  }

  std::array<cudaLaunchAttribute, 2> attributes{};
  unsigned count = 0;
  if (launch.cluster > 1) {
    attributes[count].id = cudaLaunchAttributeClusterDimension;
    attributes[count++].val.clusterDim = {launch.cluster, 1, 1};
  }
  if (launch.overlap_previous) {
    attributes[count].id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attributes[count++].val.programmaticStreamSerializationAllowed = 1;
  }
  const cudaLaunchConfig_t config{.gridDim = launch.grid,
                                  .blockDim = launch.block,
                                  .dynamicSmemBytes = static_cast<std::size_t>(launch.shared_bytes),
                                  .stream = native(launch.stream),
                                  .attrs = attributes.data(),
                                  .numAttrs = count};
  const auto queue = [&] {
    check(launch.operation, launch.kernel, cudaLaunchKernelExC(&config, kernel, arguments));
  };
  const LaunchHook::Handler* handler = hook;
  handler == nullptr ? queue() : (*handler)(launch, kernel, queue);
  check_completion(launch.operation, launch.kernel, launch.stream);
}

}  // namespace griffin::core::cuda
