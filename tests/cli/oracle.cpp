#include "oracle.h"

#include <fmt/format.h>
#include <secp256k1.h>

#include <random>
#include <stdexcept>

namespace griffin::test {
namespace {

using Bytes = std::vector<unsigned char>;

const secp256k1_context* context() {
  static const secp256k1_context* const shared = secp256k1_context_create(SECP256K1_CONTEXT_NONE);
  return shared;
}

void require(int succeeded) {
  if (succeeded != 1) throw std::logic_error("libsecp256k1 refused the test's input");
}

secp256k1_pubkey parse(const std::string& hex) {
  const Bytes bytes = bytes_of(hex.size() == 64 ? "02" + hex : hex);
  secp256k1_pubkey point;
  require(secp256k1_ec_pubkey_parse(context(), &point, bytes.data(), bytes.size()));
  return point;
}

std::string spell(const secp256k1_pubkey& point, const std::string& format) {
  Bytes bytes(65);
  std::size_t size = bytes.size();
  require(secp256k1_ec_pubkey_serialize(
      context(), bytes.data(), &size, &point,
      format == "uncompressed" ? SECP256K1_EC_UNCOMPRESSED : SECP256K1_EC_COMPRESSED));
  bytes.resize(size);
  return fmt::format("{:02x}", fmt::join(bytes, "")).substr(format == "xonly" ? 2 : 0);
}

}  // namespace

Bytes bytes_of(const std::string& hex) {
  Bytes bytes;
  for (std::size_t i = 0; i < hex.size(); i += 2) {
    bytes.push_back(std::stoi(hex.substr(i, 2), nullptr, 16));
  }
  return bytes;
}

std::vector<std::string> random_keys(int count, unsigned seed) {
  std::mt19937_64 random(seed);
  std::vector<std::string> keys(count);
  for (std::string& key : keys) {
    for (int word = 0; word < 4; ++word) key += fmt::format("{:016x}", random());
  }
  return keys;
}

std::string public_key(const std::string& key, const std::string& format) {
  secp256k1_pubkey point;
  require(secp256k1_ec_pubkey_create(context(), &point, bytes_of(key).data()));
  return spell(point, format);
}

std::string product(const std::string& point, const std::string& scalar,
                    const std::string& format) {
  secp256k1_pubkey result = parse(point);
  require(secp256k1_ec_pubkey_tweak_mul(context(), &result, bytes_of(scalar).data()));
  return spell(result, format);
}

std::string tweaked(const std::string& point, const std::string& scalar,
                    const std::string& format) {
  secp256k1_pubkey result = parse(point);
  require(secp256k1_ec_pubkey_tweak_add(context(), &result, bytes_of(scalar).data()));
  return spell(result, format);
}

std::string public_keys(const std::vector<std::string>& keys, const std::string& format) {
  std::string lines;
  for (const std::string& key : keys) lines += public_key(key, format) + "\n";
  return lines;
}

}  // namespace griffin::test
