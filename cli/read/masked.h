#pragma once

#include <string_view>

#include "cli/read/options.h"
#include "cli/secret_buffer.h"

namespace griffin::cli {

/// A copy of some lines with zeros in place of every long run of hex digits. Whatever looks for
/// cells, headers or faults reads this copy, so it can neither branch on a key nor show one. Only
/// the constant-time decoder reads the original.
class Masked {
 public:
  /// `lines` must outlive their use. Among decimal scalars, a run with letters becomes a's.
  std::string_view assign(std::string_view lines, Spelling spelling);

  /// What a part of the copy stands for.
  [[nodiscard]] std::string_view original(std::string_view part) const {
    return part.empty() ? part : lines_.substr(part.data() - copy_.text(), part.size());
  }

 private:
  std::string_view lines_;
  SecretBuffer copy_;
};

}  // namespace griffin::cli
