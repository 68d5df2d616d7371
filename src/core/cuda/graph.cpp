#include "core/cuda/graph.h"

#include "core/cuda/runtime.h"

namespace griffin::core::cuda {
namespace {

std::shared_ptr<CUgraph_st> record(std::string_view operation, const Stream& stream,
                                   const std::function<void()>& queue_work) {
  GRIFFIN_CUDA_CHECK(operation,
                     cudaStreamBeginCapture(native(stream), cudaStreamCaptureModeThreadLocal));
  std::exception_ptr failure;
  try {
    queue_work();
  } catch (...) {
    failure = std::current_exception();  // Rethrown once the stream is out of capture mode.
  }
  cudaGraph_t graph = nullptr;
  const cudaError_t ended = cudaStreamEndCapture(native(stream), &graph);
  std::shared_ptr<CUgraph_st> owned(graph, [](cudaGraph_t finished) {
    if (finished != nullptr) warn_on_failure("cudaGraphDestroy", cudaGraphDestroy(finished));
  });
  if (failure) {
    static_cast<void>(cudaGetLastError());
    std::rethrow_exception(failure);
  }
  check(operation, "cudaStreamEndCapture", ended);
  return owned;
}

}  // namespace

Graph::Graph(std::string_view operation, const Stream& stream,
             const std::function<void()>& queue_work)
    : operation_(operation) {
  const DeviceScope scope(operation, stream.device());
  const auto graph = record(operation, stream, queue_work);
  cudaGraphExec_t instance = nullptr;
  GRIFFIN_CUDA_CHECK(operation, cudaGraphInstantiate(&instance, graph.get()));
  instance_.reset(instance, [device = stream.device()](cudaGraphExec_t finished) {
    destroy_on(device, "cudaGraphExecDestroy", cudaGraphExecDestroy, finished);
  });
  GRIFFIN_CUDA_CHECK(operation, cudaGraphUpload(instance, native(stream)));
}

void Graph::replay(StreamView stream) const {
  GRIFFIN_CUDA_CHECK(operation_, cudaGraphLaunch(instance_.get(), native(stream)));
}

}  // namespace griffin::core::cuda
