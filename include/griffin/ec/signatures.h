/// Checking signatures, each by itself, with exactly libsecp256k1's verdict. Everything here is
/// public, and takes variable time. An input with no row dimension serves every row.
#pragma once

#include "griffin/ec/types.h"

namespace griffin::ec {

inline constexpr std::int64_t kSignatureSize = 64;             ///< r, then s.
inline constexpr std::int64_t kRecoverableSignatureSize = 65;  ///< And then the recovery id.

/// BIP 340. status[i] is ok if signatures[i] is valid.
/// keys: [rows, 32], or 33 or 65 bytes of which only x counts; messages: [rows, any length];
/// signatures: [rows, 64].
void verify_schnorr(const ConstTensorView& keys, const ConstTensorView& messages,
                    const ConstTensorView& signatures, const TensorView& status,
                    const Options& options = {}, const Workspace& workspace = {},
                    StreamView stream = {});

/// The same for messages of different lengths. messages: [bytes]; offsets: [rows + 1].
void verify_schnorr(const ConstTensorView& keys, const ConstTensorView& messages,
                    const ConstTensorView& offsets, const ConstTensorView& signatures,
                    const TensorView& status, const Options& options = {},
                    const Workspace& workspace = {}, StreamView stream = {});

/// status[i] is ok if signatures[i] is valid. A high s fails, unless `options.allow_high_s`. As in
/// libsecp256k1, a key of 65 bytes may have the hybrid prefix 06 or 07.
/// keys: [rows, 33, 65 or 32]; digests: [rows, 32]; signatures: [rows, 64].
void verify_ecdsa(const ConstTensorView& keys, const ConstTensorView& digests,
                  const ConstTensorView& signatures, const TensorView& status,
                  const Options& options = {}, const Workspace& workspace = {},
                  StreamView stream = {});

/// out[i] = the key for which signatures[i] is an ECDSA signature of digests[i]. Its s may be high.
/// digests: [rows, 32]; signatures: [rows, 65], each ending in a recovery id from 0 to 3.
void recover(const ConstTensorView& digests, const ConstTensorView& signatures,
             const TensorView& out, const TensorView& status, const Options& options = {},
             const Workspace& workspace = {}, StreamView stream = {});

}  // namespace griffin::ec
