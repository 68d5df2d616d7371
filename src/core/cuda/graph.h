#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <memory>
#include <string_view>

#include "griffin/stream.h"

namespace griffin::core::cuda {

/// A CUDA graph: work that is captured once, and then launched with a single call.
class Graph {
 public:
  /// Captures what `queue_work` puts on `stream`, without running it. Other threads may go on using
  /// CUDA meanwhile.
  Graph(std::string_view operation, const Stream& stream, const std::function<void()>& queue_work);

  /// The graph's device must be the current one.
  void replay(StreamView stream) const;

 private:
  std::string_view operation_;
  std::shared_ptr<CUgraphExec_st> instance_;
};

}  // namespace griffin::core::cuda
