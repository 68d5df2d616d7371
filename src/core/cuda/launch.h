/// The one way kernels are launched, so that each launch is logged and checked.
#pragma once

#include <cuda_runtime_api.h>

#include <array>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "core/cuda/runtime.h"

namespace griffin::core::cuda {

struct Launch {
  std::string_view operation;  ///< The public function.
  std::string_view kernel;
  dim3 grid;
  dim3 block;
  std::int64_t shared_bytes = 0;
  StreamView stream{};
  unsigned cluster = 1;  ///< Blocks in a cluster, along x.
  /// Programmatic dependent launch (PDL): the kernel may start before the previous one ends. It
  /// must run `griddepcontrol.wait` before it touches memory that earlier work uses.
  bool pdl = false;
  /// This launch and the next run concurrently, so a profiler must record no event between them.
  bool runs_beside_next = false;
};

/// Cluster occupancy: how many of the launch's clusters the current device runs at once.
int resident_clusters(const Launch& launch, const void* kernel);

void launch_untyped(const Launch& launch, const void* kernel, void** arguments);

/// Queues `kernel` on the current device.
template <class... Parameters>
void launch(const Launch& launch, void (*kernel)(Parameters...),
            std::type_identity_t<Parameters>... arguments) {
  std::array<void*, sizeof...(Parameters)> addresses{&arguments...};
  launch_untyped(launch, reinterpret_cast<const void*>(kernel), addresses.data());
}

}  // namespace griffin::core::cuda
