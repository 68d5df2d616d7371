/// What `attention` asks of a device. Outputs are not empty, but there may be no keys.
#pragma once

#include "griffin/buffer.h"
#include "nn/attention/problem.h"

namespace griffin::nn::attend {

// A size serves any problem with up to `rows` queries in all heads, in which neither head_dim nor
// value_dim exceeds this `head_dim`.

std::int64_t cpu_workspace_size(std::int64_t rows, int head_dim);
void run_on_cpu(const Problem& problem, const Workspace& workspace);

std::int64_t gpu_workspace_size(std::int64_t rows, int head_dim, Device device);
void run_on_gpu(const Problem& problem, Device device, const Workspace& workspace,
                StreamView stream);

void fill_with_zeros(void* data, std::int64_t bytes, Device gpu, StreamView stream);

}  // namespace griffin::nn::attend
