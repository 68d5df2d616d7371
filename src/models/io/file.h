#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "core/descriptor.h"

namespace griffin::models {

/// The operation that errors name while a model is read.
inline constexpr std::string_view kLoad = "load";

/// A regular file, open for reading by any number of threads. It is not mapped, because mapped
/// pages count as the process's memory, and are a crash if the file shrinks.
class File {
 public:
  explicit File(const std::filesystem::path& path);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::int64_t size() const { return size_; }

  /// Throws unless all the bytes are there.
  void read(std::int64_t offset, std::int64_t bytes, void* destination) const;

 private:
  std::string name_;
  core::Descriptor descriptor_;
  std::int64_t size_ = 0;
};

/// Unlike `exists`, it is true for a broken link, which must not pass for an absent file.
bool is_listed(const std::filesystem::path& path);

}  // namespace griffin::models
