#include "testing/ec/sha512.h"

#include <array>
#include <bit>

namespace griffin::secp {
namespace {

using Word64 = std::uint64_t;
using Wide = unsigned __int128;

/// The first 64 bits after the point of a square or cube root, found a bit at a time.
Word64 root_fraction(unsigned prime, int degree) {
  Wide root = 0;
  for (int bit = 68; bit >= 0; --bit) {
    const Wide trial = root | Wide{1} << bit;
    std::array<std::uint32_t, 8> power{1};
    for (int i = 0; i < degree; ++i) {
      Wide carry = 0;
      for (std::uint32_t& word : power) {
        carry += word * trial;
        word = static_cast<std::uint32_t>(carry);
        carry >>= 32;
      }
    }
    if (power.at(2 * static_cast<std::size_t>(degree)) < prime) root = trial;
  }
  return static_cast<Word64>(root);
}

std::vector<Word64> roots_of_primes(std::size_t count, int degree) {
  std::vector<Word64> roots;
  for (unsigned number = 2; roots.size() < count; ++number) {
    unsigned divisor = 2;
    while (number % divisor != 0) ++divisor;
    if (divisor == number) roots.push_back(root_fraction(number, degree));
  }
  return roots;
}

Bytes sha512(Bytes message) {
  using std::rotr;
  static const std::vector<Word64> constants = roots_of_primes(80, 3);
  static const std::vector<Word64> initial = roots_of_primes(8, 2);
  const Word64 bits = 8 * message.size();
  message.push_back(0x80);
  message.resize((message.size() + 16 + 127) / 128 * 128);
  for (int i = 0; i < 8; ++i) message.end()[-1 - i] = static_cast<std::uint8_t>(bits >> 8 * i);

  std::vector<Word64> hash = initial;
  for (std::size_t block = 0; block < message.size(); block += 128) {
    std::array<Word64, 80> w{};
    for (int i = 0; i < 128; ++i) w[i / 8] = w[i / 8] << 8 | message[block + i];
    for (int t = 16; t < 80; ++t) {
      w[t] = w[t - 16] + (rotr(w[t - 15], 1) ^ rotr(w[t - 15], 8) ^ w[t - 15] >> 7) + w[t - 7] +
             (rotr(w[t - 2], 19) ^ rotr(w[t - 2], 61) ^ w[t - 2] >> 6);
    }
    std::array v{hash[0], hash[1], hash[2], hash[3], hash[4], hash[5], hash[6], hash[7]};
    for (int t = 0; t < 80; ++t) {
      const auto [a, b, c, d, e, f, g, h] = v;
      const Word64 t1 = h + (rotr(e, 14) ^ rotr(e, 18) ^ rotr(e, 41)) + ((e & f) ^ (~e & g)) +
                        constants[t] + w[t];
      const Word64 t2 = (rotr(a, 28) ^ rotr(a, 34) ^ rotr(a, 39)) + ((a & b) ^ (a & c) ^ (b & c));
      v = {t1 + t2, a, b, c, d + t1, e, f, g};
    }
    for (int i = 0; i < 8; ++i) hash[i] += v[i];
  }
  Bytes digest(64);
  for (int i = 0; i < 64; ++i)
    digest[i] = static_cast<std::uint8_t>(hash[i / 8] >> (56 - i % 8 * 8));
  return digest;
}

}  // namespace

Bytes hmac_sha512(View key, View message) {
  const auto hash_under = [key](std::uint8_t pad, View text) {
    Bytes padded(128 + text.size(), pad);
    for (std::size_t i = 0; i < key.size(); ++i) padded[i] ^= key[i];
    std::copy(text.begin(), text.end(), padded.begin() + 128);
    return sha512(std::move(padded));
  };
  return hash_under(0x5c, hash_under(0x36, message));
}

}  // namespace griffin::secp
