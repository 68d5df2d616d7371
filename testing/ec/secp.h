/// The whole jobs by libsecp256k1's fastest functions, a row at a time. It shares no code with the
/// library, so the tests compare with it and the benchmarks race it.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <string>
#include <vector>

#include "griffin/ec.h"
#include "testing/ec/sha512.h"

namespace griffin::secp {

struct Row {
  ec::Status status = ec::Status::ok;
  Bytes bytes{};  ///< Its outputs, one after another. None if it failed.
};

Bytes joined(std::initializer_list<View> parts);

Row sum_points(const std::vector<View>& points, ec::Format format);
Row convert(View point, ec::Format format);
/// The child, and its chain code.
Row derive_child(View key, View chain_code, std::int64_t index, ec::Format format);
/// The output key, and its parity. `root` may be empty.
Row taproot_output_key(View key, View root);
Row verify_schnorr(View key, View message, View signature);
Row verify_ecdsa(View key, View digest, View signature, bool allow_high_s);
Row recover(View digest, View signature, ec::Format format);
Row silent_payment_tweak(const std::vector<View>& keys, View outpoint);

// For making inputs.
Bytes public_key(View secret, ec::Format format);
Bytes sign_schnorr(View secret, View message);
/// With a low s, and then the recovery id.
Bytes sign_ecdsa(View secret, View digest);

struct Payment {
  std::int64_t output;
  std::int64_t label;
  Bytes tweak;

  friend auto operator<=>(const Payment&, const Payment&) = default;
};

/// BIP 352's receiver.
class Wallet {
 public:
  Wallet(Bytes scan, Bytes spend, std::vector<std::uint32_t> numbers);

  /// Appends one transaction's payments, in the order of k. `first` is the index of outputs[0].
  ec::Status scan(View tweak, std::vector<View> outputs, std::int64_t first,
                  std::vector<Payment>& payments) const;

  /// The x-only output of payment k. With `subtract`, one that takes the label away instead.
  [[nodiscard]] Bytes output_for(View tweak, std::uint32_t k, std::int64_t label = ec::kNoLabel,
                                 bool subtract = false) const;

  Bytes scan_key;
  Bytes spend_key;
  std::vector<std::uint32_t> labels;

 private:
  [[nodiscard]] Bytes label_tweak(std::int64_t label) const;

  std::map<std::string, std::uint32_t> label_of_point_;
};

}  // namespace griffin::secp
