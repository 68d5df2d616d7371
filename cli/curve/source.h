#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/curve/work.h"
#include "cli/mpi/ranks.h"
#include "cli/read/reader.h"

namespace griffin::cli {

/// The bytes in all of the inputs, unless one is a pipe. Throws if one is absent, or if ranks
/// cannot share it. It opens none, as all but one rank would wait for a FIFO for ever.
std::optional<std::int64_t> measure_inputs(const std::vector<std::string>& paths,
                                           const Ranks& ranks);

/// This rank's batches of an input. With several ranks, the file is cut into parts of about one
/// batch, which are dealt to them in turn.
class Source {
 public:
  Source(const std::string& path, const ReadOptions& options, const Ranks& ranks, Work& work);

  [[nodiscard]] const Input& input() const { return input_; }
  [[nodiscard]] const Preamble& preamble() const { return reader_->preamble(); }

  /// For messages, with `line` counted from 0 at the end of the preamble.
  [[nodiscard]] std::string name_line(std::int64_t line) const {
    return cli::name_line(input_, options_, preamble().lines + line);
  }

  /// This rank's part of the rows, if all `bytes` of the inputs are laid out like this one.
  [[nodiscard]] std::int64_t estimate_rows(std::int64_t bytes) const;

  /// Every rank must call it before `read`, with the portion that suits it.
  void divide(const Portion& portion);

  /// Returns false for this rank's last batch, which may be empty.
  bool read(Batch& batch, const Portion& portion);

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
