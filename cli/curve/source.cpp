#include "cli/curve/source.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "core/fail.h"

namespace griffin::cli {
namespace {

[[noreturn]] void refuse_to_share(const std::string& path) {
  core::fail(path == "-" ? "standard input" : path,
             "MPI ranks cannot share it; give a file that all can reach");
}

}  // namespace

std::optional<std::int64_t> measure_inputs(const std::vector<std::string>& paths,
                                           const Ranks& ranks) {
  std::int64_t total = 0;
  bool has_pipe = false;
  for (const std::string& path : paths) {
    struct stat status {};
    if ((path == "-" ? fstat(STDIN_FILENO, &status) : stat(path.c_str(), &status)) != 0)
      fail_to_open(path);
    if (!ranks.is_alone() && (path == "-" || !S_ISREG(status.st_mode))) refuse_to_share(path);
    has_pipe = has_pipe || !S_ISREG(status.st_mode);
    total += status.st_size;
  }
  return has_pipe || total == 0 ? std::nullopt : std::optional(total);
}

Source::Source(const std::string& path, const ReadOptions& options, const Ranks& ranks, Work& work)
    : ranks_(ranks), options_(options), input_(path), reader_(work.open(input_)) {
  if (!ranks.is_alone() && !input_.size() && input_.position() > 0) refuse_to_share(path);
}

std::int64_t Source::estimate_rows(std::int64_t bytes) const {
  return (bytes - preamble().size) / preamble().row_size / ranks_.seat().ranks;
}

void Source::divide(const Portion& portion) {
  const std::vector<std::int64_t> sizes = ranks_.gather(reader_->batch_size(portion));
  const std::int64_t even_share =
      core::ceil_div(input_.size().value_or(0) - preamble().size, ranks_.seat().ranks);
  part_size_ =
      std::clamp<std::int64_t>(even_share, 1, *std::min_element(sizes.begin(), sizes.end()));
  part_start_ = preamble().size + ranks_.seat().rank * part_size_;
}

bool Source::read(Batch& batch, const Portion& portion) {
  if (ranks_.is_alone() || !input_.size()) {
    reader_->read(batch, portion);
    return !batch.is_last && !batch.refusal;
  }
  const std::int64_t size = *input_.size();
  if (!is_within_part_) {
    reader_->select({std::min(part_start_, size), std::min(part_start_ + part_size_, size)});
    part_start_ += ranks_.seat().ranks * part_size_;
  }
  reader_->read(batch, portion);
  is_within_part_ = !batch.is_last;
  return (is_within_part_ || part_start_ < size) && !batch.refusal;
}

}  // namespace griffin::cli
