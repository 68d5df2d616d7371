/// Calls on a GPU's own operands never wait, so a CUDA graph can capture them.
#include <cuda_runtime_api.h>

#include "core/cuda/runtime.h"
#include "ec/support/call.h"

namespace griffin::test {
namespace {

using core::cuda::native;

using CudaEcGraph = CudaTest;

/// Captures a call on zeros, and replays it on the example.
void check_replay_once(const Example& example, const ec::Options& options,
                       const Workspace& workspace) {
  Call call(example.batch, kCuda);
  call.options = options;
  call.scalars.write(Bytes(example.batch.scalars.size()));

  const Stream stream(kCuda.compute);
  ASSERT_EQ(cudaStreamBeginCapture(native(stream), cudaStreamCaptureModeGlobal), cudaSuccess);
  EXPECT_NO_THROW(call.run(workspace, stream));
  cudaGraph_t graph = nullptr;
  ASSERT_EQ(cudaStreamEndCapture(native(stream), &graph), cudaSuccess);
  cudaGraphExec_t replay = nullptr;
  ASSERT_EQ(cudaGraphInstantiate(&replay, graph), cudaSuccess);

  EXPECT_EQ(cudaGraphLaunch(replay, native(stream)), cudaSuccess);
  stream.synchronize();
  call.scalars.write(example.batch.scalars);
  EXPECT_EQ(cudaGraphLaunch(replay, native(stream)), cudaSuccess);
  stream.synchronize();
  call.expect(example.expected);
  EXPECT_EQ(cudaGraphExecDestroy(replay), cudaSuccess);
  EXPECT_EQ(cudaGraphDestroy(graph), cudaSuccess);
}

void check_replay(const Example& example, ec::Options options, const Workspace& workspace) {
  for (const bool constant_time : {true, false}) {
    options.constant_time = constant_time;
    check_replay_once(example, options, workspace);
  }
}

// The process is new, so the capture is the first to need the constant-time kernels' table. A
// reset frees that table, and the staging buffers that the process keeps.
TEST(CudaEcGraphDeathTest, SetsUpDuringACaptureAndAfterAResetForALargeBatch) {
  skip_without(kCuda.compute);
  if (IsSkipped()) return;
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto run_around_a_reset = [] {
    const Example example = mixed_example(Operation::public_keys).resized(1'200'000);
    for (int round = 0; round < 2; ++round) {
      check_replay(mixed_example(Operation::public_keys), {}, {});
      Call call(example.batch, kCudaPageable);
      call.run();
      call.expect(example.expected);
      EXPECT_EQ(cudaDeviceReset(), cudaSuccess);
      EXPECT_EQ(cudaSetDevice(0), cudaSuccess);
    }
    std::_Exit(testing::Test::HasFailure() ? 1 : 0);
  };
  EXPECT_EXIT(run_around_a_reset(), testing::ExitedWithCode(0), "");
}

TEST_F(CudaEcGraph, ReplaysWithTheCallersTableAndWorkspace) {
  const ec::KeyTable table(kGpu, 1000);
  Buffer workspace(ec::workspace_size(2000, kGpu), kGpu);
  for (const Operation operation : kOperations) {
    check_replay(mixed_example(operation), {.table = &table}, workspace);
  }
}

TEST_F(CudaEcGraph, ReplaysWithBorrowedMemory) {
  for (const Operation operation : kOperations) check_replay(mixed_example(operation), {}, {});
}

TEST_F(CudaEcGraph, ReplaysWithATableLargeEnoughToAskForFreeMemory) {
  check_replay(mixed_example(Operation::public_keys), {.table_options = {.window = 16}}, {});
}

TEST_F(CudaEcGraph, ReadsASharedScalarWhenItIsReplayed) {
  Batch batch = mixed_example(Operation::multiply).resized(100).batch;
  batch.scalars.resize(ec::kScalarSize);
  batch.shared_scalar = true;
  check_replay(Example(batch), {}, {});
}

TEST_F(CudaEcGraph, RefusesToCaptureHostOperands) {
  Call call(mixed_example(Operation::public_keys).batch, kCudaPinned);
  const Stream stream(kGpu);
  ASSERT_EQ(cudaStreamBeginCapture(native(stream), cudaStreamCaptureModeGlobal), cudaSuccess);
  EXPECT_THAT([&] { call.run({}, stream); }, fails_with("a graph cannot capture it"));
  cudaGraph_t graph = nullptr;
  ASSERT_EQ(cudaStreamEndCapture(native(stream), &graph), cudaSuccess);
  EXPECT_EQ(cudaGraphDestroy(graph), cudaSuccess);
}

}  // namespace
}  // namespace griffin::test
