#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <string>
#include <string_view>

namespace griffin::test {

/// The path of a file that has these contents until the next call.
inline std::string memory_file(std::string_view contents) {
  static const int file = memfd_create("fuzz", 0);
  if (ftruncate(file, 0) != 0 ||
      pwrite(file, contents.data(), contents.size(), 0) != std::ssize(contents)) {
    std::abort();
  }
  return "/proc/self/fd/" + std::to_string(file);
}

}  // namespace griffin::test
