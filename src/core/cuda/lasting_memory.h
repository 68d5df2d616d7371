#pragma once

#include <cstdint>
#include <string_view>

namespace griffin::core::cuda {

/// GPU or pinned memory that is kept between calls. cudaDeviceReset frees it unannounced, and its
/// address may then be given to somebody else, so it is known by the driver's ID for the
/// allocation. It does not free the memory.
class LastingMemory {
 public:
  LastingMemory() = default;
  LastingMemory(std::string_view operation, void* data);

  [[nodiscard]] bool exists(std::string_view operation) const;
  [[nodiscard]] void* data() const { return data_; }

 private:
  void* data_ = nullptr;
  std::uint64_t id_ = 0;
};

}  // namespace griffin::core::cuda
