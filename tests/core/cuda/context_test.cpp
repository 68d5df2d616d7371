#include <cuda.h>

#include <cstdlib>
#include <future>
#include <iostream>

#include "core/cuda/driver.h"
#include "core/cuda/runtime.h"
#include "core/gpu.h"
#include "core/scratch.h"
#include "support/devices.h"

namespace griffin::core::cuda {
namespace {

using CudaContexts = test::CudaTest;

CUcontext current_context() {
  CUcontext context = nullptr;
  EXPECT_EQ(GRIFFIN_DRIVER_FUNCTION("test", cuCtxGetCurrent)(&context), CUDA_SUCCESS);
  return context;
}

std::string open_gpus() {
  const auto get_state = GRIFFIN_DRIVER_FUNCTION("test", cuDevicePrimaryCtxGetState);
  std::string names;
  for (const GpuInfo& gpu : gpu_inventory().usable) {
    unsigned flags = 0;
    int active = 0;
    if (get_state(gpu.device.index(), &flags, &active) != CUDA_SUCCESS) return "unknown";
    if (active != 0) names += to_string(gpu.device);
  }
  return names.empty() ? "none" : names;
}

/// Makes, uses and destroys one of each of the runtime's objects.
void use(Device device) {
  const Stream stream(device);
  Buffer memory(256, device);
  Buffer pinned = Buffer::pinned(256);
  const Scratch scratch("test", 256, device, {}, stream);
  copy(pinned.view(DType::uint8, {256}), memory.view(DType::uint8, {256}), stream);
  stream.synchronize();
}

TEST_F(CudaContexts, ACallLeavesTheThreadsOwnAsItWas) {
  const auto on_a_new_thread = [] {
    use(kGpu);
    EXPECT_EQ(current_context(), nullptr);
    ASSERT_EQ(cudaSetDevice(kGpu.index()), cudaSuccess);
    CUcontext chosen = current_context();
    EXPECT_NE(chosen, nullptr);
    use(gpu_inventory().usable.back().device);
    EXPECT_EQ(current_context(), chosen);
  };
  std::async(std::launch::async, on_a_new_thread).get();
}

[[noreturn]] void report_open_gpus(Device device) {
  any_open_gpu("test");
  std::cerr << "before: " + open_gpus();
  use(device);
  std::cerr << ", after: " + open_gpus() + ";";
  std::_Exit(0);
}

// It needs a new process. Large keeps that from the sanitizer.
TEST_F(CudaContexts, LargeOnlyTheGpuThatIsUsedIsOpened) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const Device last = gpu_inventory().usable.back().device;
  EXPECT_EXIT(report_open_gpus(last), testing::ExitedWithCode(0),
              "before: none, after: " + to_string(last) + ";");
}

}  // namespace
}  // namespace griffin::core::cuda
