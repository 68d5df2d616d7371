#include "models/io/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "core/fail.h"

namespace griffin::models {
namespace {

std::string last_error() { return std::generic_category().message(errno); }

}  // namespace

// O_NONBLOCK keeps a named pipe from holding up the call that would refuse it.
File::File(const std::filesystem::path& path)
    : name_(path.string()), descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (!descriptor_.is_open()) {
    core::fail(ErrorCode::io, kLoad, "cannot open {}: {}", name_, last_error());
  }
  struct stat status {};
  if (fstat(descriptor_.number(), &status) != 0 || !S_ISREG(status.st_mode)) {
    core::fail(ErrorCode::io, kLoad, "{} is not a regular file", name_);
  }
  size_ = status.st_size;
}

void File::read(std::int64_t offset, std::int64_t bytes, void* destination) const {
  for (std::int64_t done = 0; done < bytes;) {
    const std::int64_t count = pread(descriptor_.number(), static_cast<char*>(destination) + done,
                                     bytes - done, offset + done);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) core::fail(ErrorCode::io, kLoad, "cannot read {}: {}", name_, last_error());
    if (count == 0) {
      core::fail(ErrorCode::invalid_data, kLoad, "{} is truncated: it has no byte {}", name_,
                 offset + done);
    }
    done += count;
  }
}

bool is_listed(const std::filesystem::path& path) {
  std::error_code ignored;
  return exists(symlink_status(path, ignored));
}

}  // namespace griffin::models
