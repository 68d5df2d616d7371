#include "core/cuda/launch.h"

#include <cstdio>
#include <cstdlib>

#include "core/cuda/event.h"
#include "core/cuda/launch_hook.h"
#include "core/gpu.h"
#include "core/scratch.h"
#include "core/settings.h"
#include "kernels.h"
#include "support/devices.h"
#include "support/guarded_buffer.h"

namespace griffin::core::cuda {
namespace {

using testing::ElementsAre;

Launch three_threads(StreamView stream = {}) {
  return {.operation = "op", .kernel = "increment", .grid = 1, .block = 3, .stream = stream};
}

int* ints(void* data) { return static_cast<int*>(data); }

class CudaLaunch : public test::CudaTest {
 protected:
  void TearDown() override { settings() = saved_; }

  static test::GuardedBuffer one_two_three() { return {std::vector{1, 2, 3}, kGpu}; }

 private:
  Settings saved_ = settings();
};

TEST_F(CudaLaunch, PassesTheArguments) {
  auto values = one_two_three();
  test::increment(three_threads(), ints(values.data()), ints(values.data()));
  EXPECT_THAT(values.read<int>(), ElementsAre(2, 3, 4));
}

TEST_F(CudaLaunch, GrantsAllTheSharedMemoryThatTheGpuHas) {
  auto values = one_two_three();
  Launch launch = three_threads();
  launch.shared_bytes = require_gpu("test", kGpu).shared_memory_per_block;
  test::increment(launch, ints(values.data()), ints(values.data()));
  EXPECT_THAT(values.read<int>(), ElementsAre(2, 3, 4));
}

TEST_F(CudaLaunch, NeverLowersAKernelsLimitOnSharedMemory) {
  auto values = one_two_three();
  std::vector<std::int64_t> limits;
  const LaunchHook hook([&](const Launch& /*launch*/, const void* kernel, const auto& queue) {
    cudaFuncAttributes attributes{};
    EXPECT_EQ(cudaFuncGetAttributes(&attributes, kernel), cudaSuccess);
    limits.push_back(attributes.maxDynamicSharedSizeBytes);
    queue();
  });
  const std::int64_t most = require_gpu("test", kGpu).shared_memory_per_block;
  for (const std::int64_t bytes : {most, most - 1024}) {
    Launch launch = three_threads();
    launch.shared_bytes = bytes;
    test::increment(launch, ints(values.data()), ints(values.data()));
  }
  EXPECT_THAT(limits, ElementsAre(most, most));
  EXPECT_THAT(values.read<int>(), ElementsAre(3, 4, 5));
}

TEST_F(CudaLaunch, IsLoggedOnRequest) {
  auto values = one_two_three();
  const auto log_of_launch = [&](bool debug_log) {
    settings().debug_log = debug_log;
    testing::internal::CaptureStderr();
    test::increment(three_threads(), ints(values.data()), ints(values.data()));
    synchronize(kGpu);
    return testing::internal::GetCapturedStderr();
  };
  EXPECT_EQ(log_of_launch(false), "");
  EXPECT_THAT(log_of_launch(true),
              testing::MatchesRegex("griffin: op: increment: grid 1x1x1, block 3x1x1, cluster 1, "
                                    "[0-9]+ bytes shared, [0-9]+ registers\n"));
}

TEST_F(CudaLaunch, ThatIsRefusedNamesTheKernelAndLeavesNoErrorBehind) {
  auto values = one_two_three();
  Launch launch = three_threads();
  launch.block = 4096;
  EXPECT_THAT([&] { test::increment(launch, ints(values.data()), ints(values.data())); },
              test::fails_with("op: increment failed: "));
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  EXPECT_THAT(values.read<int>(), ElementsAre(1, 2, 3));
}

TEST_F(CudaLaunch, AnEventOrdersTwoStreams) {
  auto values = one_two_three();
  const Stream first(kGpu);
  const Stream second(kGpu);
  Event start("test");
  Event end("test");
  start.record(first);
  test::increment(three_threads(first), ints(values.data()), ints(values.data()));
  end.record(first);
  end.wait(second);
  test::increment(three_threads(second), ints(values.data()), ints(values.data()));
  second.synchronize();
  EXPECT_THAT(values.read<int>(), ElementsAre(3, 4, 5));
  EXPECT_GE(end.seconds_since(start), 0);
}

TEST_F(CudaLaunch, WithBorrowedScratchIsCapturedAndReplayedEvenWhenChecked) {
  settings().check = true;
  auto in = one_two_three();
  auto out = one_two_three();
  const Stream stream(kGpu);
  EXPECT_FALSE(gpu::is_capturing("test", kGpu, stream));

  ASSERT_EQ(cudaStreamBeginCapture(native(stream), cudaStreamCaptureModeGlobal), cudaSuccess);
  EXPECT_TRUE(gpu::is_capturing("test", kGpu, stream));
  {
    const Scratch scratch("test", 3 * sizeof(int), kGpu, {}, stream);
    test::increment(three_threads(stream), ints(in.data()), ints(scratch.data()));
    test::increment(three_threads(stream), ints(scratch.data()), ints(out.data()));
  }
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  ASSERT_EQ(cudaStreamEndCapture(native(stream), &graph), cudaSuccess);
  ASSERT_EQ(cudaGraphInstantiate(&replay, graph), cudaSuccess);

  for (const int first : {10, 20}) {
    in.write(std::vector{first, 0, -5}.data());
    EXPECT_EQ(cudaGraphLaunch(replay, native(stream)), cudaSuccess);
    stream.synchronize();
    EXPECT_THAT(out.read<int>(), ElementsAre(first + 2, 2, -3));
  }
  EXPECT_EQ(cudaGraphExecDestroy(replay), cudaSuccess);
  EXPECT_EQ(cudaGraphDestroy(graph), cudaSuccess);
}

[[noreturn]] void report_a_fault() {
  try {
    test::increment(three_threads(), nullptr, nullptr);
  } catch (const Error& error) {
    std::fputs(error.what(), stderr);
  }
  std::_Exit(0);
}

// A fault ruins the process's context, so it happens in a child. Large keeps it from the sanitizer,
// which would report it.
TEST_F(CudaLaunch, LargeCheckSettingBlamesAFaultOnItsKernel) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  setenv("GRIFFIN_CHECK", "1", /*replace=*/1);  // The child reads it; this process already has.
  EXPECT_EXIT(report_a_fault(), testing::ExitedWithCode(0),
              "op: increment failed: an illegal memory access");
  unsetenv("GRIFFIN_CHECK");
}

}  // namespace
}  // namespace griffin::core::cuda
