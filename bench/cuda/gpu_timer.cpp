#include "bench/cuda/gpu_timer.h"

#include "core/cuda/event.h"
#include "core/cuda/graph.h"
#include "core/cuda/runtime.h"

namespace griffin::bench {
namespace {

constexpr std::string_view kOperation = "bench";

Work capture(const Stream& stream, const Work& round) {
  const core::cuda::DeviceScope scope(kOperation, stream.device());
  const core::cuda::Graph graph(kOperation, stream, [&] { round(stream); });
  return [graph](StreamView on) { graph.replay(on); };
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
