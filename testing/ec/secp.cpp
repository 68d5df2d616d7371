#include "testing/ec/secp.h"

#include <secp256k1.h>
#include <secp256k1_recovery.h>
#include <secp256k1_schnorrsig.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <optional>
#include <string_view>

#include "griffin/error.h"

namespace griffin::secp {
namespace {

using ec::Format;
using ec::Status;
using Point = secp256k1_pubkey;

const secp256k1_context* context() {
  static const secp256k1_context* const shared = secp256k1_context_create(SECP256K1_CONTEXT_NONE);
  return shared;
}

void require(int succeeded) {
  if (succeeded == 0) throw Error("libsecp256k1 refused a value that was made for it");
}

std::optional<Point> parse(View bytes, bool allow_hybrid = false) {
  const Bytes spelled = joined({bytes.size() == 32 ? Bytes{2} : Bytes{}, bytes});
  Point point;
  if (spelled[0] > 4 && !allow_hybrid) return std::nullopt;
  if (secp256k1_ec_pubkey_parse(context(), &point, spelled.data(), spelled.size()) == 0)
    return std::nullopt;
  return point;
}

std::optional<secp256k1_xonly_pubkey> parse_even(View bytes) {
  const std::optional<Point> point = parse(bytes);
  if (!point) return std::nullopt;
  secp256k1_xonly_pubkey key;
  require(secp256k1_xonly_pubkey_from_pubkey(context(), &key, nullptr, &*point));
  return key;
}

Bytes encode(const Point& point, Format format = Format::compressed) {
  Bytes bytes(format == Format::uncompressed ? 65 : 33);
  std::size_t size = bytes.size();
  secp256k1_ec_pubkey_serialize(context(), bytes.data(), &size, &point,
                                size == 65 ? SECP256K1_EC_UNCOMPRESSED : SECP256K1_EC_COMPRESSED);
  if (format == Format::xonly) bytes.erase(bytes.begin());
  return bytes;
}

Point negated(Point point) {
  require(secp256k1_ec_pubkey_negate(context(), &point));
  return point;
}

Status add_up(const std::vector<View>& encoded, Point& sum) {
  std::vector<Point> points;
  std::vector<const Point*> terms;
  points.reserve(encoded.size());
  for (const View bytes : encoded) {
    const std::optional<Point> point = parse(bytes);
    if (!point) return Status::invalid_point;
    terms.push_back(&points.emplace_back(*point));
  }
  if (terms.empty()) return Status::infinity;
  const int finite = secp256k1_ec_pubkey_combine(context(), &sum, terms.data(), terms.size());
  return finite != 0 ? Status::ok : Status::infinity;
}

Bytes tagged(std::string_view tag, View message) {
  Bytes digest(32);
  require(secp256k1_tagged_sha256(context(), digest.data(),
                                  reinterpret_cast<const std::uint8_t*>(tag.data()), tag.size(),
                                  message.data(), message.size()));
  return digest;
}

Bytes ser32(std::int64_t number) {
  Bytes bytes;
  for (int shift = 24; shift >= 0; shift -= 8)
    bytes.push_back(static_cast<std::uint8_t>(number >> shift));
  return bytes;
}

bool is_key(View scalar) { return secp256k1_ec_seckey_verify(context(), scalar.data()) != 0; }

bool is_key_pair(View signature) { return is_key(signature) && is_key(signature.subspan(32)); }

Bytes shared_secret(Point tweak, View scan_key) {
  require(secp256k1_ec_pubkey_tweak_mul(context(), &tweak, scan_key.data()));
  return encode(tweak);
}

Bytes payment_tweak(View secret, std::int64_t k) {
  return tagged("BIP0352/SharedSecret", joined({secret, ser32(k)}));
}

Point tweaked(Point point, View tweak) {
  require(secp256k1_ec_pubkey_tweak_add(context(), &point, tweak.data()));
  return point;
}

std::string as_text(View bytes) { return {bytes.begin(), bytes.end()}; }

/// kNoLabel if the output is the key itself, or nothing if it is not the wallet's.
std::optional<std::int64_t> match(View output, const Point& key,
                                  const std::map<std::string, std::uint32_t>& labels) {
  if (std::ranges::equal(output, encode(key, Format::xonly))) return ec::kNoLabel;
  const std::optional<Point> point = labels.empty() ? std::nullopt : parse(output);
  if (!point) return std::nullopt;
  const Point minus_key = negated(key);
  for (const Point& term : {*point, negated(*point)}) {
    const std::array terms{&term, &minus_key};
    Point difference;
    require(secp256k1_ec_pubkey_combine(context(), &difference, terms.data(), terms.size()));
    if (const auto found = labels.find(as_text(encode(difference))); found != labels.end())
      return found->second;
  }
  return std::nullopt;
}

}  // namespace

Bytes joined(std::initializer_list<View> parts) {
  Bytes bytes;
  for (const View part : parts) std::ranges::copy(part, std::back_inserter(bytes));
  return bytes;
}

Row sum_points(const std::vector<View>& points, Format format) {
  Point sum;
  const Status status = add_up(points, sum);
  return {status, status == Status::ok ? encode(sum, format) : Bytes{}};
}

Row convert(View point, Format format) {
  const std::optional<Point> parsed = parse(point);
  return parsed ? Row{Status::ok, encode(*parsed, format)} : Row{Status::invalid_point};
}

Row derive_child(View key, View chain_code, std::int64_t index, Format format) {
  // A program parses a parent once for all its children.
  thread_local std::pair<Bytes, std::optional<Point>> last;
  if (!std::ranges::equal(key, last.first)) last = {joined({key}), parse(key)};
  const std::optional<Point>& parent = last.second;
  if (!parent) return {Status::invalid_point};
  if (index < 0 || index > 0x7fffffff) return {Status::invalid_index};
  const Bytes hash = hmac_sha512(chain_code, joined({encode(*parent), ser32(index)}));
  return {Status::ok, joined({encode(tweaked(*parent, hash), format), View(hash).subspan(32)})};
}

Row taproot_output_key(View key, View root) {
  const std::optional<secp256k1_xonly_pubkey> internal = parse_even(key);
  if (!internal) return {Status::invalid_point};
  const Bytes tweak = tagged("TapTweak", joined({key.subspan(key.size() == 32 ? 0 : 1, 32), root}));
  Point output;
  require(secp256k1_xonly_pubkey_tweak_add(context(), &output, &*internal, tweak.data()));
  Bytes bytes = encode(output);
  bytes[0] &= 1;
  std::ranges::rotate(bytes, bytes.begin() + 1);
  return {Status::ok, bytes};
}

Row verify_schnorr(View key, View message, View signature) {
  const std::optional<secp256k1_xonly_pubkey> parsed = parse_even(key);
  if (!parsed) return {Status::invalid_point};
  if (secp256k1_schnorrsig_verify(context(), signature.data(), message.data(), message.size(),
                                  &*parsed) != 0) {
    return {};
  }
  const Bytes p = joined({Bytes(27, 0xff), Bytes{0xfe, 0xff, 0xff, 0xfc, 0x2f}});
  const View s = signature.subspan(32);
  const bool in_range = std::ranges::lexicographical_compare(signature.first(32), p) &&
                        (is_key(s) || std::ranges::equal(s, Bytes(32)));
  return {in_range ? Status::wrong_signature : Status::invalid_signature};
}

Row verify_ecdsa(View key, View digest, View signature, bool allow_high_s) {
  const std::optional<Point> point = parse(key, /*allow_hybrid=*/true);
  if (!point) return {Status::invalid_point};
  secp256k1_ecdsa_signature given;
  secp256k1_ecdsa_signature low;
  secp256k1_ecdsa_signature_parse_compact(context(), &given, signature.data());
  const bool high = secp256k1_ecdsa_signature_normalize(context(), &low, &given) != 0;
  if (secp256k1_ecdsa_verify(context(), allow_high_s ? &low : &given, digest.data(), &*point) != 0)
    return {};
  if (!is_key_pair(signature)) return {Status::invalid_signature};
  return {high && !allow_high_s ? Status::high_s : Status::wrong_signature};
}

Row recover(View digest, View signature, Format format) {
  secp256k1_ecdsa_recoverable_signature parsed;
  if (signature[64] > 3 || !is_key_pair(signature)) return {Status::invalid_signature};
  require(secp256k1_ecdsa_recoverable_signature_parse_compact(context(), &parsed, signature.data(),
                                                              signature[64]));
  Point key;
  if (secp256k1_ecdsa_recover(context(), &key, &parsed, digest.data()) != 0) {
    return {Status::ok, encode(key, format)};
  }
  // Only one digest makes the key infinite.
  Bytes other = joined({digest});
  other.back() ^= 1;
  const bool has_point = secp256k1_ecdsa_recover(context(), &key, &parsed, other.data()) != 0;
  return {has_point ? Status::infinity : Status::invalid_signature};
}

Row silent_payment_tweak(const std::vector<View>& keys, View outpoint) {
  Point sum;
  if (const Status status = add_up(keys, sum); status != Status::ok) return {status};
  return {Status::ok,
          shared_secret(sum, tagged("BIP0352/Inputs", joined({outpoint, encode(sum)})))};
}

Bytes public_key(View secret, Format format) {
  Point point;
  require(secp256k1_ec_pubkey_create(context(), &point, secret.data()));
  return encode(point, format);
}

Bytes sign_schnorr(View secret, View message) {
  secp256k1_keypair pair;
  require(secp256k1_keypair_create(context(), &pair, secret.data()));
  Bytes signature(64);
  require(secp256k1_schnorrsig_sign_custom(context(), signature.data(), message.data(),
                                           message.size(), &pair, nullptr));
  return signature;
}

Bytes sign_ecdsa(View secret, View digest) {
  secp256k1_ecdsa_recoverable_signature made;
  require(secp256k1_ecdsa_sign_recoverable(context(), &made, digest.data(), secret.data(), nullptr,
                                           nullptr));
  Bytes signature(65);
  int id = 0;
  secp256k1_ecdsa_recoverable_signature_serialize_compact(context(), signature.data(), &id, &made);
  signature.back() = static_cast<std::uint8_t>(id);
  return signature;
}

Wallet::Wallet(Bytes scan, Bytes spend, std::vector<std::uint32_t> numbers)
    : scan_key(std::move(scan)), spend_key(std::move(spend)), labels(std::move(numbers)) {
  for (const std::uint32_t label : labels) {
    label_of_point_[as_text(public_key(label_tweak(label), Format::compressed))] = label;
  }
}

Bytes Wallet::label_tweak(std::int64_t label) const {
  return tagged("BIP0352/Label", joined({scan_key, ser32(label)}));
}

Bytes Wallet::output_for(View tweak, std::uint32_t k, std::int64_t label, bool subtract) const {
  const Point key = tweaked(parse(spend_key).value(),
                            payment_tweak(shared_secret(parse(tweak).value(), scan_key), k));
  if (label == ec::kNoLabel) return encode(key, Format::xonly);
  return encode(tweaked(subtract ? negated(key) : key, label_tweak(label)), Format::xonly);
}

Status Wallet::scan(View tweak, std::vector<View> outputs, std::int64_t first,
                    std::vector<Payment>& payments) const {
  const std::optional<Point> point = parse(tweak);
  if (!point) return Status::invalid_point;
  const Bytes secret = shared_secret(*point, scan_key);
  const Point spend = parse(spend_key).value();
  for (int k = 0; k < 2323; ++k) {
    Bytes t = payment_tweak(secret, k);
    const Point key = tweaked(spend, t);
    std::optional<std::int64_t> label;
    const auto paid = std::ranges::find_if(outputs, [&](View output) {
      return !output.empty() && (label = match(output, key, label_of_point_)).has_value();
    });
    if (!label) break;
    if (*label != ec::kNoLabel) {
      require(secp256k1_ec_seckey_tweak_add(context(), t.data(), label_tweak(*label).data()));
    }
    payments.push_back({first + (paid - outputs.begin()), *label, t});
    *paid = {};
  }
  return Status::ok;
}

}  // namespace griffin::secp
