#include "bench/cuda/gpu_timer.h"

#include <memory>

#include "core/cuda/event.h"
#include "core/cuda/runtime.h"

namespace griffin::bench {
namespace {

using core::cuda::native;

constexpr std::string_view kOperation = "bench";

Work capture(const Stream& stream, const Work& round) {
  const core::cuda::DeviceScope scope(kOperation, stream.device());
  GRIFFIN_CUDA_CHECK(kOperation,
                     cudaStreamBeginCapture(native(stream), cudaStreamCaptureModeGlobal));
  round(stream);
  cudaGraph_t graph = nullptr;
  GRIFFIN_CUDA_CHECK(kOperation, cudaStreamEndCapture(native(stream), &graph));
  cudaGraphExec_t instance = nullptr;
  GRIFFIN_CUDA_CHECK(kOperation, cudaGraphInstantiate(&instance, graph));
  const std::shared_ptr<CUgraphExec_st> replay(instance, [](cudaGraphExec_t finished) {
    core::cuda::warn_on_failure("cudaGraphExecDestroy", cudaGraphExecDestroy(finished));
  });
  GRIFFIN_CUDA_CHECK(kOperation, cudaGraphDestroy(graph));
  GRIFFIN_CUDA_CHECK(kOperation, cudaGraphUpload(instance, native(stream)));
  return [replay](StreamView on) {
    GRIFFIN_CUDA_CHECK(kOperation, cudaGraphLaunch(replay.get(), native(on)));
  };
}

}  // namespace

Timer make_gpu_timer(const Stream& stream, const Work& round, Clock clock) {
  return [&stream, work = clock == Clock::graph ? capture(stream, round) : round] {
    const core::cuda::DeviceScope scope(kOperation, stream.device());
    core::cuda::Event start(kOperation);
    core::cuda::Event end(kOperation);
    start.record(stream);
    work(stream);
    end.record(stream);
    end.synchronize();
    return end.seconds_since(start);
  };
}

}  // namespace griffin::bench
