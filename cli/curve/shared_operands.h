#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "cli/commands.h"
#include "cli/mpi/ranks.h"
#include "cli/read/values.h"
#include "cli/secret_buffer.h"

namespace griffin::cli {

/// What --point or --scalar-file gives to every row.
class SharedOperands {
 public:
  SharedOperands(const CurveCommand& command, const Ranks& ranks);

  /// Each is null if it is not shared.
  [[nodiscard]] const std::uint8_t* point() const { return point_ ? point_->data() : nullptr; }
  [[nodiscard]] const std::uint8_t* scalar() const { return scalar_.data(); }

  /// For ranks to compare: the point, and the scalar's public key, so that no secret is sent.
  [[nodiscard]] std::string public_bytes() const;

  /// For messages: the scalar's file and line.
  [[nodiscard]] const std::string& scalar_source() const { return scalar_source_; }

 private:
  void read_scalar(const std::string& path, Spelling spelling);

  std::optional<std::array<std::uint8_t, kPointSlot>> point_;
  SecretBuffer scalar_;
  std::string scalar_source_;
};

/// How to read what is left for the rows to hold.
ReadOptions read_options(const CurveCommand& command);

}  // namespace griffin::cli
