#include "cli/curve/source.h"

#include <algorithm>

#include "core/fail.h"

namespace griffin::cli {
namespace {

[[noreturn]] void refuse_to_share(const std::string& path) {
  core::fail(path == "-" ? "standard input" : path,
             "MPI ranks cannot share it; give a file that all can reach");
}

/// Checked before it is opened, as all but one rank would wait for a pipe for ever.
const std::string& shareable(const std::string& path, const Ranks& ranks) {
  struct stat status {};
  if (!ranks.is_alone() &&
      (path == "-" || (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)))) {
    refuse_to_share(path);
  }
  return path;
}

}  // namespace

Source::Source(const std::string& path, const ReadOptions& options, const Ranks& ranks)
    : ranks_(ranks),
      options_(options),
      input_(shareable(path, ranks)),
      reader_(open_reader(input_, options_)) {
  if (!ranks.is_alone() && !input_.size() && input_.position() > 0) refuse_to_share(path);
}

std::optional<std::int64_t> Source::estimate_rows() const {
  if (!input_.size()) return std::nullopt;
  return (*input_.size() - preamble().size) / preamble().row_size / ranks_.seat().ranks;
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

std::optional<double> Source::share_read() const {
  if (!input_.size()) return input_.has_ended() ? std::optional(1.0) : std::nullopt;
  return static_cast<double>(input_.position()) / static_cast<double>(*input_.size());
}

}  // namespace griffin::cli
