/// The host side of a kernel: checking its arguments and starting it.
#pragma once

#include <tops/tops_runtime.h>

#include <climits>
#include <string>

#include "griffin/error.h"
#include "plan.h"

// The one thing that g++ can't parse, so the host model brings its own.
#ifndef GRIFFIN_GCU_LAUNCH
#define GRIFFIN_GCU_LAUNCH(kernel, blocks, threads, shared_bytes) \
  kernel<<<blocks, threads, shared_bytes>>>
#endif

namespace griffin::gcu {

inline void check_size(const char* name, int size) {
  if (size < 0) throw Error(name + (" is " + std::to_string(size)) + ", which is negative");
}

inline void check_array(const char* name, const float* data, std::int64_t count) {
  if (count > INT_MAX) {
    throw Error(name + (" has " + std::to_string(count)) + " elements, more than an int counts");
  }
  if (count > 0 && data == nullptr) throw Error(name + std::string(" is null"));
}

// The entry points, less their checks, for a plan of the caller's.
void launch_variance(const SpanPlan& plan, float* input, float* output);
void launch_mlp(const MlpPlan& plan, float* gate, float* up, float* down, float* input,
                float* output);

}  // namespace griffin::gcu
