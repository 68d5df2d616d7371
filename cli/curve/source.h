#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "cli/mpi/ranks.h"
#include "cli/read/reader.h"

namespace griffin::cli {

/// This rank's batches of an input. With several ranks, the file is cut into parts of about one
/// batch, which are dealt to them in turn.
class Source {
 public:
  Source(const std::string& path, const ReadOptions& options, const Ranks& ranks);

  [[nodiscard]] const Input& input() const { return input_; }
  [[nodiscard]] const Preamble& preamble() const { return reader_->preamble(); }

  /// For messages, with `line` counted from 0 at the end of the preamble.
  [[nodiscard]] std::string name_line(std::int64_t line) const {
    return cli::name_line(input_, options_, preamble().lines + line);
  }

  /// For this rank, if the input is a file.
  [[nodiscard]] std::optional<std::int64_t> estimate_rows() const;

  /// Every rank must call it before `read`, with the portion that suits it.
  void divide(const Portion& portion);

  /// Returns false for this rank's last batch, which may be empty.
  bool read(Batch& batch, const Portion& portion);

  /// Of the whole input. It is unknown for a pipe that is still open.
  [[nodiscard]] std::optional<double> share_read() const;

 private:
  const Ranks& ranks_;
  ReadOptions options_;
  Input input_;
  std::unique_ptr<Reader> reader_;
  std::int64_t part_size_ = 0;
  std::int64_t part_start_ = 0;
  bool is_within_part_ = false;
};

}  // namespace griffin::cli
