// A step's few kilobytes cross the bus in its own first and last kernels, by zero-copy access to
// pinned memory. So the copies are nodes of its graph like any other, and the first can fill in the
// tokens that the host has not yet seen. One block does each.
#include "models/engine/cuda/transfer.h"

#include "core/cuda/launch.h"
#include "models/engine/step_queue.h"

namespace griffin::models {
namespace {

constexpr int kThreads = 1024;

__global__ void __launch_bounds__(kThreads) fetch_kernel(const __grid_constant__ Transfer job) {
  const auto* source = reinterpret_cast<const int4*>(job.host_inputs[*job.slot]);
  // A sequence whose logits were not finite has no token, and is about to be dropped.
  const auto resolve = [&](int token) {
    return token >= 0 ? token : max(job.results[-1 - token], 0);
  };
  for (std::int64_t i = threadIdx.x; 4 * i < job.input_words; i += kThreads) {
    int4 words = __ldcv(source + i);
    if (4 * i < job.token_words) {
      words = {resolve(words.x), resolve(words.y), resolve(words.z), resolve(words.w)};
    }
    reinterpret_cast<int4*>(job.inputs)[i] = words;
  }
  __threadfence();  // Attention reads its indices with no PDL wait.
}

__global__ void __launch_bounds__(kThreads) send_kernel(const __grid_constant__ Transfer job) {
  const int slot = *job.slot;
  for (std::int64_t i = threadIdx.x; i < job.result_words; i += kThreads) {
    job.host_results[slot][i] = job.results[i];
  }
  __syncthreads();
  if (threadIdx.x == 0) *job.slot = 1 - slot;
}

}  // namespace

void fetch_inputs(const Transfer& transfer, StreamView stream) {
  core::cuda::launch({.operation = kStep,
                      .kernel = "fetch_inputs",
                      .grid = 1,
                      .block = kThreads,
                      .stream = stream},
                     fetch_kernel, transfer);
}

void send_results(const Transfer& transfer, StreamView stream) {
  core::cuda::launch({.operation = kStep,
                      .kernel = "send_results",
                      .grid = 1,
                      .block = kThreads,
                      .stream = stream},
                     send_kernel, transfer);
}

}  // namespace griffin::models
