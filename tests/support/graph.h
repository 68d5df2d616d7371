#pragma once

#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

#include <functional>

#include "core/cuda/runtime.h"

namespace griffin::test {

/// Captured on a stream of its own, and replayed on the default one.
class Graph {
 public:
  explicit Graph(const std::function<void(StreamView)>& work) {
    const Stream stream(Device::cuda());
    const cudaStream_t native = core::cuda::native(stream);
    GRIFFIN_CUDA_CHECK(kOperation, cudaStreamBeginCapture(native, cudaStreamCaptureModeGlobal));
    EXPECT_NO_THROW(work(stream));
    GRIFFIN_CUDA_CHECK(kOperation, cudaStreamEndCapture(native, &graph_));
    GRIFFIN_CUDA_CHECK(kOperation, cudaGraphInstantiate(&instance_, graph_));
  }
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph() {
    EXPECT_EQ(cudaGraphExecDestroy(instance_), cudaSuccess);
    EXPECT_EQ(cudaGraphDestroy(graph_), cudaSuccess);
  }

  void replay() const { GRIFFIN_CUDA_CHECK(kOperation, cudaGraphLaunch(instance_, nullptr)); }

 private:
  static constexpr std::string_view kOperation = "test";

  cudaGraph_t graph_ = nullptr;
  cudaGraphExec_t instance_ = nullptr;
};

}  // namespace griffin::test
