#pragma once

#include <memory>

#include "cli/read/batch.h"
#include "cli/read/input.h"
#include "core/fail.h"

namespace griffin::cli {

/// How an input is taken. None of it changes what is read, which tests check with tiny sizes.
struct Portion {
  std::int64_t lines = 1 << 17;  ///< In a batch, roughly. Above kMostLinesInARow.
  std::int64_t bytes = 8 << 20;  ///< Of text, read at a time.
  std::size_t piece = 64 << 10;  ///< Of text, for one thread.
  bool uses_fast_path = true;
  Device device = Device::cpu();  ///< Operands are put where it reads them fastest.
};

/// What stands above the first row.
struct Preamble {
  std::int64_t size = 0;  ///< In the input's bytes.
  std::int64_t lines = 0;
  std::int64_t row_size = 1;  ///< In the input's bytes, for estimates.
  std::string note;           ///< For the user, if titles or a header were skipped.
};

/// Turns an input into batches.
class Reader {
 public:
  Reader(Input& input, const ReadOptions& options) : input_(input), options_(options) {}
  virtual ~Reader() = default;

  [[nodiscard]] const Preamble& preamble() const { return preamble_; }

  /// Fills the batch, which may come back empty. Don't call it after a refusal, or after the last
  /// batch until another part is selected.
  virtual void read(Batch& batch, const Portion& portion) = 0;

  /// Goes on with a part of a regular file. Parts that touch in bytes have each row once.
  virtual void select(core::Range bytes) = 0;

  /// The bytes of input that make a batch.
  [[nodiscard]] std::int64_t batch_size(const Portion& portion) const {
    return options_.spelling == Spelling::bin ? portion.lines * preamble_.row_size : portion.bytes;
  }

 protected:
  Input& input_;
  ReadOptions options_;
  Preamble preamble_;
};

/// Each reads as far as it must to know the layout, and throws if that is in doubt.
std::unique_ptr<Reader> open_reader(Input& input, const ReadOptions& options,
                                    const Portion& portion = {});
std::unique_ptr<Reader> open_binary(Input& input, const ReadOptions& options);

/// For messages, with `line` from 0.
inline std::string name_line(const Input& input, const ReadOptions& options, std::int64_t line) {
  const char* const unit = options.spelling == Spelling::bin ? "row" : "line";
  return fmt::format("{}, {} {}", input.name(), unit, line + 1);
}

[[noreturn]] inline void fail_at(const Input& input, const ReadOptions& options,
                                 const Refusal& why) {
  core::throw_error(name_line(input, options, why.line), why.cause, ErrorCode::invalid_data);
}

}  // namespace griffin::cli
