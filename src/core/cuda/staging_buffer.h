#pragma once

#include <cstdint>
#include <string_view>

#include "core/cuda/lasting_memory.h"

namespace griffin::core::cuda {

/// Pinned memory on loan. Pinning it takes longer than copying through it, so the process keeps up
/// to 256 MiB for later calls. The borrower wipes what is secret.
class StagingBuffer {
 public:
  StagingBuffer(std::string_view operation, std::int64_t bytes);
  StagingBuffer(const StagingBuffer&) = delete;
  StagingBuffer& operator=(const StagingBuffer&) = delete;
  ~StagingBuffer();

  [[nodiscard]] void* data() const { return block_.memory.data(); }

  struct Block {
    LastingMemory memory;
    std::int64_t size = 0;
  };

 private:
  Block block_;
};

}  // namespace griffin::core::cuda
