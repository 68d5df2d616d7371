/// The answer of griffin/tuning.h's functions.
#pragma once

#include <map>
#include <string>

namespace griffin {

/// About one part of a call. The texts are for people, and their wording may change.
struct TuningAdvice {
  std::string part;                     ///< As in "table, 4M rows".
  std::map<std::string, int> settings;  ///< As in {"window", 22}.
  bool tuned = false;                   ///< Whether any of them comes from the tuning file.
  std::string reason;
};

}  // namespace griffin
