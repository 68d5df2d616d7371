#pragma once

#include "ec/ops/operation.h"

namespace griffin::ec {

inline constexpr int kSeedSize = 5;

/// Operands: seeds [rows, 5], top_bytes ([rows], [] or none), out, checksums [rows], status.
/// A scalar is its seed over and over, but for its top byte. A checksum adds up a key's bytes.
extern const Operation kKeysFromSeeds;

}  // namespace griffin::ec
