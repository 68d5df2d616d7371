/// The library's operations. Each is defined by the file of its name.
#pragma once

#include <array>
#include <string_view>

#include "ec/ops/operation.h"

namespace griffin::ec {

extern const Operation kPublicKeys, kMultiply, kTweakAdd;
inline constexpr std::array kOperations{&kPublicKeys, &kMultiply, &kTweakAdd};

/// Null if there is none.
inline const Operation* find_operation(std::string_view name) {
  const auto* const found = std::ranges::find(kOperations, name, &Operation::name);
  return found != kOperations.end() ? *found : nullptr;
}

}  // namespace griffin::ec
