#include "core/cuda/staging_buffer.h"

#include <algorithm>
#include <list>
#include <mutex>

#include "core/gpu.h"

namespace griffin::core::cuda {
namespace {

constexpr std::int64_t kMostKeptPinned = 256 << 20;

struct IdleBlocks {
  std::mutex mutex;
  std::list<StagingBuffer::Block> blocks;  ///< The longest idle first.

  /// Never destroyed, since a static object may make a call at exit.
  static IdleBlocks& get() {
    static auto* const idle = new IdleBlocks;
    return *idle;
  }
};

}  // namespace

StagingBuffer::StagingBuffer(std::string_view operation, std::int64_t bytes) {
  {
    IdleBlocks& idle = IdleBlocks::get();
    const std::lock_guard lock(idle.mutex);
    idle.blocks.remove_if([&](const Block& block) { return !block.memory.exists(operation); });
    const auto found =
        std::ranges::find_if(idle.blocks, [&](const Block& block) { return block.size >= bytes; });
    if (found != idle.blocks.end()) {
      block_ = *found;
      idle.blocks.erase(found);
      return;
    }
  }
  block_ = {{operation, gpu::allocate_pinned(operation, bytes)}, bytes};
}

StagingBuffer::~StagingBuffer() {
  IdleBlocks& idle = IdleBlocks::get();
  const std::lock_guard lock(idle.mutex);
  idle.blocks.push_back(block_);
  std::int64_t kept = 0;
  for (const Block& block : idle.blocks) kept += block.size;
  for (; kept > kMostKeptPinned; idle.blocks.pop_front()) {
    kept -= idle.blocks.front().size;
    gpu::release_pinned(idle.blocks.front().memory.data());
  }
}

}  // namespace griffin::core::cuda
