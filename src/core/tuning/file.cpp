#include "core/tuning/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "core/atomic_file.h"
#include "core/descriptor.h"
#include "core/fail.h"
#include "core/log.h"
#include "core/tuning/json.h"

namespace griffin::tuning {
namespace {

namespace fs = std::filesystem;

/// Some thousands of entries. Every process reads the file, and every call scans its kernel's.
constexpr std::size_t kLargestFile = 1 << 20;

constexpr std::string_view kPathInCache = "/griffin/tuning.json";

class Inaccessible : public BadFile {
 public:
  using BadFile::BadFile;
};

[[noreturn]] void fail_from_errno(std::string_view action) {
  throw Inaccessible(
      fmt::format("can't be {}: {}", action, std::generic_category().message(errno)));
}

/// Does not block, as opening a FIFO would.
core::Descriptor open_file(const fs::path& path, int flags) {
  return core::Descriptor(open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0666));
}

std::string_view variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// A missing file is as good as an empty one.
std::string read_text(const fs::path& path) {
  const core::Descriptor file = open_file(path, O_RDONLY);
  if (!file.is_open() && (errno == ENOENT || errno == ENOTDIR)) return {};
  struct stat status {};
  if (!file.is_open() || fstat(file.number(), &status) != 0) fail_from_errno("read");
  if (!S_ISREG(status.st_mode)) throw BadFile("is not a regular file");
  if (static_cast<std::size_t>(status.st_size) > kLargestFile)
    throw BadFile("is larger than 1 MiB");
  std::string text(status.st_size, '\0');
  for (std::size_t done = 0; done < text.size();) {
    const ssize_t count = read(file.number(), text.data() + done, text.size() - done);
    if (count < 0 && errno != EINTR) fail_from_errno("read");
    if (count == 0) text.resize(done);
    if (count > 0) done += count;
  }
  return text;
}

fs::path with_suffix(fs::path path, std::string_view suffix) { return path += suffix; }

void replace(const fs::path& target, std::string_view text) try {
  if (text.size() > kLargestFile) throw BadFile("would grow past 1 MiB");
  core::AtomicFile file(target);
  file.write(text);
  file.commit();
} catch (const core::FileError& error) {
  throw Inaccessible("can't be written: " + error.cause.message());
}

/// Anything in Griffin's own folder, and elsewhere only what is left of a file that Griffin wrote.
bool is_ours(std::string_view path, std::string_view text) {
  const auto has = [&](std::string_view word) { return text.find(word) != std::string_view::npos; };
  return path.ends_with(kPathInCache) ||
         (text.starts_with('{') && (has(R"("griffin-tuning")") || has(R"("operands":)")));
}

void set_aside(const fs::path& target, std::string_view fault) {
  fs::path kept = with_suffix(target, ".damaged");
  for (int number = 2; fs::exists(fs::symlink_status(kept)); ++number) {
    kept = with_suffix(target, fmt::format(".damaged-{}", number));
  }
  fs::rename(target, kept);
  core::warn(fmt::format("the tuning file {} {}; it is now {}", target.string(), fault,
                         kept.filename().string()));
}

/// Calls `edit(target, text)` under a lock, which the system drops if the process dies.
template <class Edit>
void update(const std::string& path, const Edit& edit) try {
  // Every link to one file must lead to the same lock.
  const fs::path target = fs::weakly_canonical(fs::absolute(path));
  read_text(target);  // No lock file is to appear beside a folder or a device.
  fs::create_directories(target.parent_path());
  const core::Descriptor lock =
      open_file(with_suffix(target, ".lock"), O_RDWR | O_CREAT | O_NOFOLLOW);
  if (!lock.is_open()) fail_from_errno("written");
  while (flock(lock.number(), LOCK_EX) != 0) {
    if (errno != EINTR) fail_from_errno("locked");
  }
  if (access(target.c_str(), W_OK) != 0 && errno != ENOENT) fail_from_errno("written");
  const std::string text = read_text(target);
  try {
    edit(target, text);
  } catch (const DamagedFile& damage) {
    if (!is_ours(path, text)) throw;
    set_aside(target, damage.what());
    edit(target, {});
  }
} catch (const BadFile& fault) {
  const bool is_io = dynamic_cast<const Inaccessible*>(&fault) != nullptr;
  core::fail(is_io ? ErrorCode::io : ErrorCode::invalid_data, "tune",
             "the tuning file {} {}. GRIFFIN_TUNING can name another", path, fault.what());
} catch (const fs::filesystem_error& error) {
  core::fail(ErrorCode::io, "tune",
             "the tuning file {} can't be written: {}. GRIFFIN_TUNING can name another", path,
             error.code().message());
}

}  // namespace

std::string file_path() {
  const std::string_view named = variable("GRIFFIN_TUNING");
  if (!named.empty()) return std::string(named == "off" ? "" : named);
  // The XDG specification has a relative path ignored.
  const std::string_view cache = variable("XDG_CACHE_HOME");
  if (cache.starts_with('/')) return fmt::format("{}{}", cache, kPathInCache);
  const std::string_view home = variable("HOME");
  return home.empty() ? "" : fmt::format("{}/.cache{}", home, kPathInCache);
}

Store load(const std::string& path) {
  try {
    const std::string text = path.empty() ? "" : read_text(path);
    Parsed parsed = text.empty() ? Parsed{} : parse(text);
    return Store(std::move(parsed.records), path, std::move(parsed.fault));
  } catch (const BadFile& fault) {
    return Store({}, path, fault.what());
  }
}

void prepare_to_save(const std::string& path) {
  update(path, [](const fs::path& /*target*/, std::string_view text) { parse(text); });
}

void save(const std::string& path, const Entry& entry) {
  update(path, [&](const fs::path& target, std::string_view text) {
    replace(target, with_entry(text, entry));
  });
}

}  // namespace griffin::tuning
