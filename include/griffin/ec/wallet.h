/// Deriving a wallet's public keys, and finding its payments, with the hashing included.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "griffin/ec/types.h"

namespace griffin::ec {

inline constexpr std::int64_t kHashSize = 32;
inline constexpr std::int64_t kOutpointSize = 36;

/// BIP 32's public derivation, in variable time: out[i] is the child of `key` at indices[i].
/// key: [33 or 65]; chain_code: [32]; indices: [rows], int32 or int64, from 0 to 2^31 - 1;
/// chain_codes: [rows, 32], for the children's. Any input may be one value, or one a row.
void derive_children(const ConstTensorView& key, const ConstTensorView& chain_code,
                     const ConstTensorView& indices, const TensorView& out,
                     const std::optional<TensorView>& chain_codes, const TensorView& status,
                     const Options& options = {}, const Workspace& workspace = {},
                     StreamView stream = {});

/// BIP 341's output keys, or BIP 86's if there are no roots, in variable time.
/// keys: [rows, 33, 65 or 32], of which only x counts; merkle_roots: [rows, 32]; out: [rows, 32];
/// parities: [rows], 1 where the output key's y is odd. Either input may be one value.
void taproot_output_keys(const ConstTensorView& keys,
                         const std::optional<ConstTensorView>& merkle_roots, const TensorView& out,
                         const std::optional<TensorView>& parities, const TensorView& status,
                         const Options& options = {}, const Workspace& workspace = {},
                         StreamView stream = {});

/// BIP 352's input_hash·A for each transaction, in variable time: what a scan takes as `tweaks`.
/// input_keys: [keys, 33, 65 or 32], those of the eligible inputs; offsets: [rows + 1];
/// outpoints: [rows, 36], the least among all of a transaction's inputs, as it serialises them.
/// A transaction whose keys are none, or cancel, gets `Status::infinity`.
void silent_payment_tweaks(const ConstTensorView& input_keys, const ConstTensorView& offsets,
                           const ConstTensorView& outpoints, const TensorView& out,
                           const TensorView& status, const Options& options = {},
                           const Workspace& workspace = {}, StreamView stream = {});

/// BIP 352's K_max: a scan finds no more in one transaction.
inline constexpr std::int64_t kMostPaymentsPerTransaction = 2323;

inline constexpr std::int64_t kNoLabel = -1;

/// An element each, in the order of the outputs.
struct Payments {
  std::vector<std::int64_t> outputs;  ///< Indices into the scan's `outputs`.
  std::vector<std::int64_t> labels;   ///< One of the scan's `labels`, or kNoLabel.
  /// Added to the private spend key modulo n, each gives its output's. The label's is included.
  std::vector<std::array<std::uint8_t, kScalarSize>> tweaks;
};

/// Finds the outputs that pay the owner of `scan_key`, by BIP 352. Only the matches affect its
/// time. tweaks: [rows, 33 or 65]; outputs: [values, 32]; offsets: [rows + 1]; status: [rows].
/// scan_key: [32], private; spend_key: [33 or 65], public. Those two may be on any device.
/// Its result is on the host, so it always waits, and a graph cannot capture it.
Payments scan_silent_payments(const ConstTensorView& tweaks, const ConstTensorView& outputs,
                              const ConstTensorView& offsets, const ConstTensorView& scan_key,
                              const ConstTensorView& spend_key,
                              std::span<const std::uint32_t> labels, const TensorView& status,
                              const Options& options = {}, StreamView stream = {});

}  // namespace griffin::ec
