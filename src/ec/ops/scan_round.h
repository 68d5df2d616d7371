/// One value of k in a BIP 352 scan: which output of each transaction, if any, is its payment k.
#pragma once

#include <string_view>

#include "ec/ops/matching.h"

namespace griffin::ec::scan_round {

inline constexpr std::string_view kName = "scan_silent_payments";
inline constexpr std::string_view kSharedSecretTag = "BIP0352/SharedSecret";
inline constexpr std::int64_t kSecretSize = point_size(Format::compressed);
inline constexpr std::int64_t kCounterSize = 4;

/// The columns of `kScanRound`.
enum Index : std::uint8_t {
  tweaks,
  outputs,
  offsets,
  scan_key,
  spend_key,
  k,       ///< Big-endian.
  labels,  ///< LabelPoints. May be left out.
  status,
  paid,     ///< 1 where there is a match: an eighth as much to fetch from a GPU, and to search.
  matches,  ///< A `Match`, aligned.
  secrets,  ///< Each transaction's shared secret. May be left out.
  own_secrets,
  scalars,
  candidates,
  candidate_status,
};

}  // namespace griffin::ec::scan_round
