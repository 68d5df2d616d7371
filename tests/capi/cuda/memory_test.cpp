// Memory and streams that the caller has from a CUDA runtime of its own.
#include <cuda_runtime_api.h>

#include "capi/fixture.h"
#include "griffin/buffer.h"
#include "support/graph.h"

namespace griffin::test {
namespace {

using CudaCMemory = CudaTest;

constexpr std::size_t kBytes = 2 * sizeof(float);

griffin_tensor pair_at(void* data, griffin_device_type type) {
  return {data, GRIFFIN_FLOAT32, 1, {2}, nullptr, {type, 0}};
}

TEST_F(CudaCMemory, MustBeWhereItsTensorSays) {
  float on_host[2] = {-1, 2};
  void *on_gpu = nullptr, *managed = nullptr, *pinned = nullptr;
  ASSERT_TRUE(cudaMalloc(&on_gpu, kBytes) == cudaSuccess &&
              cudaMallocManaged(&managed, kBytes) == cudaSuccess &&
              cudaMallocHost(&pinned, kBytes) == cudaSuccess);
  const auto relu_at = [](void* data, griffin_device_type type) {
    const griffin_tensor x = pair_at(data, type);
    const griffin_status status = griffin_nn_relu(&x, &x, nullptr);
    EXPECT_EQ(cudaDeviceSynchronize(), cudaSuccess);
    return status;
  };
  expect_ok(relu_at(on_gpu, GRIFFIN_CUDA));
  expect_error(relu_at(on_gpu, GRIFFIN_CPU), "says that it is on cpu, but its memory is on cuda:0");
  for (void* const shared : {managed, pinned}) {
    expect_ok(relu_at(shared, GRIFFIN_CUDA));
    expect_ok(relu_at(shared, GRIFFIN_CPU));
  }
  int reads_pageable = 0;
  cudaDeviceGetAttribute(&reads_pageable, cudaDevAttrPageableMemoryAccess, 0);
  if (reads_pageable != 0) {
    expect_ok(relu_at(on_host, GRIFFIN_CUDA));
  } else {
    expect_error(relu_at(on_host, GRIFFIN_CUDA),
                 "says that it is on cuda:0, but its memory is on cpu");
  }
  cudaFree(on_gpu);
  cudaFree(managed);
  cudaFreeHost(pinned);
}

TEST_F(CudaCMemory, MayBelongToAGraph) {
  Buffer pinned = Buffer::pinned(kBytes);
  auto* const values = static_cast<float*>(pinned.data());
  const Graph graph([&](StreamView view) {
    const auto stream = static_cast<cudaStream_t>(view.handle());
    void* memory = nullptr;
    EXPECT_EQ(cudaMallocAsync(&memory, kBytes, stream), cudaSuccess);
    const griffin_tensor on_host = pair_at(values, GRIFFIN_CPU), x = pair_at(memory, GRIFFIN_CUDA);
    expect_ok(griffin_copy(&on_host, &x, stream));
    expect_ok(griffin_nn_relu(&x, &x, stream));
    expect_ok(griffin_copy(&x, &on_host, stream));
    EXPECT_EQ(cudaFreeAsync(memory, stream), cudaSuccess);
  });
  values[0] = -1;
  values[1] = 2;
  graph.replay();
  synchronize(kGpu);
  EXPECT_TRUE(values[0] == 0 && values[1] == 2);
}

}  // namespace
}  // namespace griffin::test
