#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/row.h"
#include "cli/secret_buffer.h"

namespace griffin::cli {

struct Refusal {
  std::int64_t line = 0;
  std::string cause;
};

/// The rows of one block of input, up to the first line that was refused.
struct Batch {
  std::int64_t rows = 0;
  SecretBuffer points;              ///< kPointSlot bytes a row, if rows have a point.
  SecretBuffer scalars;             ///< kScalarSize bytes a row, if rows have a scalar.
  std::vector<std::int64_t> lines;  ///< Where each row stood, counting from 1.
  std::optional<Refusal> refusal;
};

/// Turns the successive blocks of one input into batches, on all threads.
class Parser {
 public:
  Parser(Columns columns, std::string_view scalar_name)
      : columns_(columns), scalar_name_(scalar_name) {}

  /// The batch is valid until the next call, and lies where `device` reads it fastest.
  const Batch& parse(std::string_view block, Device device = Device::cpu());

 private:
  struct Share;

  void parse_share(Share& share);
  void append(const Share& share);
  std::uint8_t* point(std::int64_t row);
  std::uint8_t* scalar(std::int64_t row);

  Columns columns_;
  std::string scalar_name_;
  std::int64_t lines_seen_ = 0;
  Batch batch_;
};

}  // namespace griffin::cli
