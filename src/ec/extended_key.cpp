// Base58Check around 78 bytes: a version, the depth, the parent's fingerprint, the child's index,
// the chain code and the key.
#include "griffin/ec/extended_key.h"

#include <algorithm>
#include <span>

#include "core/fail.h"
#include "core/secret.h"
#include "ec/math/sha2.h"
#include "ec/ops/reference.h"

namespace griffin::ec {
namespace {

constexpr std::size_t kExtendedKeyCharacters = 111;
constexpr std::size_t kPayloadSize = 78;
using Serialized = std::array<std::uint8_t, kPayloadSize + 4>;

[[noreturn]] void refuse_extended_key(std::string_view cause) {
  core::throw_error("parse_extended_key", cause, ErrorCode::invalid_data);
}

Word word_at(const Serialized& bytes, std::size_t first) {
  return Word{bytes[first]} << 24 | bytes[first + 1] << 16 | bytes[first + 2] << 8 |
         bytes[first + 3];
}

Serialized decode_base58(std::string_view text) {
  constexpr std::string_view kDigits = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz";
  if (text.size() != kExtendedKeyCharacters) {
    refuse_extended_key(
        fmt::format("an extended key has 111 characters, but this has {}", text.size()));
  }
  Serialized bytes{};
  for (std::size_t place = 0; place < text.size(); ++place) {
    std::size_t carry = kDigits.find(text[place]);
    if (carry == std::string_view::npos) {
      refuse_extended_key(fmt::format("character {} of the extended key is not base58", place + 1));
    }
    for (auto byte = bytes.rbegin(); byte != bytes.rend(); ++byte, carry >>= 8) {
      carry += kDigits.size() * *byte;
      *byte = static_cast<std::uint8_t>(carry);
    }
  }
  return bytes;
}

Word checksum_of(const Serialized& bytes) {
  const Sha256::State once =
      finish_sha256(Sha256::initial_state(), 0, {bytes.data(), kPayloadSize});
  const Sha256::Block padded{
      once[0],       once[1], once[2], once[3], once[4], once[5], once[6], once[7],
      Word{1} << 31, 0,       0,       0,       0,       0,       0,       256};
  return Sha256::compress(Sha256::initial_state(), padded)[0];
}

ExtendedKey read_extended_key(std::string_view text) {
  constexpr std::string_view kIsPrivate = "this is a private extended key; give its public one";
  // By its prefix, before any branch on its digits.
  if (text.size() > 4 && text.substr(1, 3) == "prv") refuse_extended_key(kIsPrivate);
  const Serialized bytes = decode_base58(text);
  if (checksum_of(bytes) != word_at(bytes, kPayloadSize)) {
    refuse_extended_key("the extended key's checksum is wrong, so it was mistyped or damaged");
  }
  if (bytes[45] == 0) refuse_extended_key(kIsPrivate);
  constexpr std::array<Word, 6> kVersions{0x0488b21e, 0x043587cf, 0x049d7cb2,
                                          0x04b24746, 0x044a5262, 0x045f1cf6};
  if (std::ranges::count(kVersions, word_at(bytes, 0)) == 0) {
    refuse_extended_key("the extended key is no xpub, tpub, ypub, zpub, upub or vpub");
  }
  if (bytes[4] == 0 && (word_at(bytes, 5) != 0 || word_at(bytes, 9) != 0)) {
    refuse_extended_key("the extended key has depth 0, but a parent or an index");
  }
  secp256k1_pubkey point;
  if (!reference::parse(&bytes[45], Format::compressed, point)) {
    refuse_extended_key("the extended key holds no point of the curve");
  }
  ExtendedKey key{.key = {}, .chain_code = {}, .depth = bytes[4]};
  std::copy_n(&bytes[13], key.chain_code.size(), key.chain_code.begin());
  std::copy_n(&bytes[45], key.key.size(), key.key.begin());
  return key;
}

}  // namespace

ExtendedKey parse_extended_key(std::string_view text) {
  return core::with_wiped_stack([text] { return read_extended_key(text); });
}

}  // namespace griffin::ec
