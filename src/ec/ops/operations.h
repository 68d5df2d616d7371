/// The library's operations. Each is defined by a file in this folder.
#pragma once

#include <array>
#include <string_view>

#include "ec/ops/operation.h"

namespace griffin::ec {

extern const Operation kPublicKeys, kMultiply, kTweakAdd;
extern const Operation kSumPoints, kConvert, kDeriveChildren, kTaprootOutputKeys;
extern const Operation kVerifySchnorr, kVerifyEcdsa, kVerifyEcdsaOfAnyS, kRecover;
extern const Operation kSilentPaymentTweaks, kScanRound;

/// The single multiplications, which are tuned, and share one size of workspace.
inline constexpr std::array kOperations{&kPublicKeys, &kMultiply, &kTweakAdd};

/// The others that take a workspace.
inline constexpr std::array kJobs{
    &kSumPoints,     &kConvert,     &kDeriveChildren, &kTaprootOutputKeys,
    &kVerifySchnorr, &kVerifyEcdsa, &kRecover,        &kSilentPaymentTweaks};

/// Null if there is none.
inline const Operation* find_operation(std::string_view name) {
  const auto* const found = std::ranges::find(kOperations, name, &Operation::name);
  return found != kOperations.end() ? *found : nullptr;
}

}  // namespace griffin::ec
