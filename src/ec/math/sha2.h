/// SHA-256 and SHA-512 (FIPS 180-4), as BIP 340's tagged hash and BIP 32's HMAC use them. Only
/// lengths decide a branch or an address.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "ec/math/uint256.h"

namespace griffin::ec {

/// `W` has 32 bits for SHA-256, and 64 for SHA-512. The one's constants are the high halves of the
/// other's. For several hashes at once, `W` is a vector of `Scalar`.
template <class W, class Scalar = W>
class Sha2 {
 public:
  using State = std::array<W, 8>;
  using Block = std::array<W, 16>;

  GRIFFIN_HOST_DEVICE static State initial_state() {
    constexpr std::array<std::uint64_t, 8> kRoots{
        0x6a09e667f3bcc908, 0xbb67ae8584caa73b, 0x3c6ef372fe94f82b, 0xa54ff53a5f1d36f1,
        0x510e527fade682d1, 0x9b05688c2b3e6c1f, 0x1f83d9abfb41bd6b, 0x5be0cd19137e2179};
    State state;
    GRIFFIN_UNROLL
    for (int i = 0; i < 8; ++i) state[i] = static_cast<W>(kRoots[i] >> (64 - kBits));
    return state;
  }

  /// Sixteen rounds are unrolled, which keeps the block in a GPU's registers and the code in its
  /// instruction cache.
  GRIFFIN_HOST_DEVICE static State compress(State state, Block block) {
    State working = state;
    GRIFFIN_NO_UNROLL
    for (int first = 0; first < kRounds; first += 16) {
      take_rounds(working, block, first, std::make_integer_sequence<int, 16>());
    }
    GRIFFIN_UNROLL
    for (int i = 0; i < 8; ++i) state[i] += working[i];
    return state;
  }

  GRIFFIN_HOST_DEVICE static Scalar constant(int round) {
    static constexpr std::array<std::uint64_t, 80> kRoots{
        0x428a2f98d728ae22, 0x7137449123ef65cd, 0xb5c0fbcfec4d3b2f, 0xe9b5dba58189dbbc,
        0x3956c25bf348b538, 0x59f111f1b605d019, 0x923f82a4af194f9b, 0xab1c5ed5da6d8118,
        0xd807aa98a3030242, 0x12835b0145706fbe, 0x243185be4ee4b28c, 0x550c7dc3d5ffb4e2,
        0x72be5d74f27b896f, 0x80deb1fe3b1696b1, 0x9bdc06a725c71235, 0xc19bf174cf692694,
        0xe49b69c19ef14ad2, 0xefbe4786384f25e3, 0x0fc19dc68b8cd5b5, 0x240ca1cc77ac9c65,
        0x2de92c6f592b0275, 0x4a7484aa6ea6e483, 0x5cb0a9dcbd41fbd4, 0x76f988da831153b5,
        0x983e5152ee66dfab, 0xa831c66d2db43210, 0xb00327c898fb213f, 0xbf597fc7beef0ee4,
        0xc6e00bf33da88fc2, 0xd5a79147930aa725, 0x06ca6351e003826f, 0x142929670a0e6e70,
        0x27b70a8546d22ffc, 0x2e1b21385c26c926, 0x4d2c6dfc5ac42aed, 0x53380d139d95b3df,
        0x650a73548baf63de, 0x766a0abb3c77b2a8, 0x81c2c92e47edaee6, 0x92722c851482353b,
        0xa2bfe8a14cf10364, 0xa81a664bbc423001, 0xc24b8b70d0f89791, 0xc76c51a30654be30,
        0xd192e819d6ef5218, 0xd69906245565a910, 0xf40e35855771202a, 0x106aa07032bbd1b8,
        0x19a4c116b8d2d0c8, 0x1e376c085141ab53, 0x2748774cdf8eeb99, 0x34b0bcb5e19b48a8,
        0x391c0cb3c5c95a63, 0x4ed8aa4ae3418acb, 0x5b9cca4f7763e373, 0x682e6ff3d6b2b8a3,
        0x748f82ee5defb2fc, 0x78a5636f43172f60, 0x84c87814a1f0ab72, 0x8cc702081a6439ec,
        0x90befffa23631e28, 0xa4506cebde82bde9, 0xbef9a3f7b2c67915, 0xc67178f2e372532b,
        0xca273eceea26619c, 0xd186b8c721c0c207, 0xeada7dd6cde0eb1e, 0xf57d4f7fee6ed178,
        0x06f067aa72176fba, 0x0a637dc5a2c898a6, 0x113f9804bef90dae, 0x1b710b35131c471b,
        0x28db77f523047d84, 0x32caab7b40c72493, 0x3c9ebe0a15c9bebc, 0x431d67c49c100d4c,
        0x4cc5d4becb3e42b6, 0x597f299cfc657e2a, 0x5fcb6fab3ad6faec, 0x6c44198c4a475817};
    return static_cast<Scalar>(kRoots[round] >> (64 - kBits));
  }

 private:
  static constexpr int kBits = 8 * sizeof(Scalar);
  static constexpr bool kWide = kBits == 64;
  static constexpr int kRounds = kWide ? 80 : 64;

  GRIFFIN_HOST_DEVICE static W rotated(W x, int bits) { return x >> bits | x << (kBits - bits); }

  /// The standard's Σ.
  GRIFFIN_HOST_DEVICE static W mix(W x, int a, int b, int c) {
    return rotated(x, a) ^ rotated(x, b) ^ rotated(x, c);
  }

  /// Its σ.
  GRIFFIN_HOST_DEVICE static W spread(W x, int a, int b, int shift) {
    return rotated(x, a) ^ rotated(x, b) ^ x >> shift;
  }

  /// The word of the message schedule that comes sixteen after word i.
  GRIFFIN_HOST_DEVICE static W next_word(const Block& w, int i) {
    const W early = w[(i + 1) % 16];
    const W late = w[(i + 14) % 16];
    return w[i] + w[(i + 9) % 16] +
           (kWide ? spread(early, 1, 8, 7) + spread(late, 19, 61, 6)
                  : spread(early, 7, 18, 3) + spread(late, 17, 19, 10));
  }

  /// Folds, since a host compiler need not unroll a loop this long.
  template <int... kIndices>
  GRIFFIN_HOST_DEVICE static void take_rounds(State& s, Block& w, int first,
                                              std::integer_sequence<int, kIndices...> /*indices*/) {
    if (first > 0) ((w[kIndices] = next_word(w, kIndices)), ...);
    ((s = round(s, w[kIndices] + constant(first + kIndices))), ...);
  }

  GRIFFIN_HOST_DEVICE static State round(const State& s, W input) {
    const W choice = s[6] ^ (s[4] & (s[5] ^ s[6]));
    const W majority = (s[0] & s[1]) | (s[2] & (s[0] | s[1]));
    const W first = s[7] + input + choice + (kWide ? mix(s[4], 14, 18, 41) : mix(s[4], 6, 11, 25));
    const W second = majority + (kWide ? mix(s[0], 28, 34, 39) : mix(s[0], 2, 13, 22));
    return {first + second, s[0], s[1], s[2], s[3] + first, s[4], s[5], s[6]};
  }
};

using Sha256 = Sha2<std::uint32_t>;
using Sha512 = Sha2<std::uint64_t>;

struct ByteSpan {
  const std::uint8_t* data = nullptr;
  std::int64_t size = 0;
};

/// `finish_sha256` by x86's SHA extensions. Empty without them, and under GRIFFIN_PORTABLE=1.
std::optional<Sha256::State> finish_sha256_by_extensions(const Sha256::State& state,
                                                         std::int64_t done,
                                                         const std::array<ByteSpan, 3>& pieces);

/// The SHA-256 of a message that ends in a, b and c. Its first `done` bytes, in whole blocks, gave
/// `state`.
GRIFFIN_HOST_DEVICE Sha256::State finish_sha256(Sha256::State state, std::int64_t done, ByteSpan a,
                                                ByteSpan b = {}, ByteSpan c = {}) {
#ifndef __CUDA_ARCH__
  if (const auto digest = finish_sha256_by_extensions(state, done, {a, b, c})) return *digest;
#endif
  const std::int64_t size = a.size + b.size + c.size;
  const auto padded_byte = [&](std::int64_t i) -> Word {
    if (i >= size) return i == size ? 0x80 : 0;
    return i < a.size            ? a.data[i]
           : i < a.size + b.size ? b.data[i - a.size]
                                 : c.data[i - a.size - b.size];
  };
  GRIFFIN_NO_UNROLL
  for (std::int64_t first = 0; first < size + 9; first += 64) {
    Sha256::Block block{};
    // Shifting the words in keeps every index constant, with one copy of the loads.
    GRIFFIN_NO_UNROLL
    for (std::int64_t i = first; i < first + 64; i += 4) {
      GRIFFIN_UNROLL
      for (int word = 0; word < 15; ++word) block[word] = block[word + 1];
      block[15] = padded_byte(i) << 24 | padded_byte(i + 1) << 16 | padded_byte(i + 2) << 8 |
                  padded_byte(i + 3);
    }
    if (first + 64 >= size + 9) {
      block[14] = static_cast<Word>((done + size) >> 29);
      block[15] = static_cast<Word>((done + size) << 3);
    }
    state = Sha256::compress(state, block);
  }
  return state;
}

/// SHA-256(SHA-256(tag) ‖ SHA-256(tag) ‖ message). The host hashes the tag's block once.
class TaggedHash {
 public:
  explicit TaggedHash(std::string_view tag) {
    const Sha256::State digest =
        finish_sha256(Sha256::initial_state(), 0,
                      {reinterpret_cast<const std::uint8_t*>(tag.data()), std::ssize(tag)});
    Sha256::Block block;
    for (int i = 0; i < 16; ++i) block[i] = digest[i % 8];
    midstate_ = Sha256::compress(Sha256::initial_state(), block);
  }

  /// Of a, b and c in a row, as a number.
  GRIFFIN_HOST_DEVICE Uint256 operator()(ByteSpan a, ByteSpan b = {}, ByteSpan c = {}) const {
    const Sha256::State s = finish_sha256(midstate_, 64, a, b, c);
    return {s[7], s[6], s[5], s[4], s[3], s[2], s[1], s[0]};
  }

 private:
  Sha256::State midstate_;
};

/// HMAC-SHA512 (RFC 2104) under a key of 32 bytes, for messages that end within one block.
class HmacSha512 {
 public:
  /// The part `index` of four, most significant first.
  GRIFFIN_HOST_DEVICE static std::uint64_t quarter(const Uint256& value, int index) {
    return std::uint64_t{value[7 - 2 * index]} << 32 | value[6 - 2 * index];
  }

  /// Half of all the work, which messages under one key share.
  GRIFFIN_HOST_DEVICE explicit HmacSha512(const Uint256& key) : inner_{}, outer_{} {
    GRIFFIN_NO_UNROLL
    for (int pass = 0; pass < 2; ++pass) {
      const Sha512::Block block = key_block(key, pass);
      inner_ = outer_;
      outer_ = Sha512::compress(Sha512::initial_state(), block);
    }
  }

  /// `block` holds a message of `size` bytes and then the byte 80. Returns both halves.
  GRIFFIN_HOST_DEVICE std::array<Uint256, 2> operator()(Sha512::Block block, int size) const {
    block[15] = 8 * (sizeof(block) + size);
    GRIFFIN_NO_UNROLL
    for (int pass = 0; pass < 2; ++pass) {
      Sha512::State s;
      GRIFFIN_UNROLL
      for (int i = 0; i < 8; ++i) s[i] = pass == 0 ? inner_[i] : outer_[i];
      block = digest_block(Sha512::compress(s, block));
    }
    return halves_of(block);
  }

  static constexpr int kTogether = 8;

  template <class T>
  using Together = std::array<T, kTogether>;

  /// The same for several messages, in the lanes of the host's vectors. Each is under its own key,
  /// or under `shared` if that is not null.
  static Together<std::array<Uint256, 2>> together(const HmacSha512* shared,
                                                   const Together<Uint256>& keys,
                                                   Together<Sha512::Block> blocks, int size);

 private:
  /// Pass 0 is the inner hash, and pass 1 the outer.
  GRIFFIN_HOST_DEVICE static Sha512::Block key_block(const Uint256& key, int pass) {
    const std::uint64_t pad = pass == 0 ? 0x3636363636363636 : 0x5c5c5c5c5c5c5c5c;
    Sha512::Block block;
    GRIFFIN_UNROLL
    for (int i = 0; i < 16; ++i) block[i] = (i < 4 ? quarter(key, i) : 0) ^ pad;
    return block;
  }

  GRIFFIN_HOST_DEVICE static Sha512::Block digest_block(const Sha512::State& s) {
    Sha512::Block block{s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7], std::uint64_t{1} << 63};
    block[15] = 8 * (sizeof(block) + sizeof(s));
    return block;
  }

  GRIFFIN_HOST_DEVICE static std::array<Uint256, 2> halves_of(const Sha512::Block& block) {
    std::array<Uint256, 2> halves;
    GRIFFIN_UNROLL
    for (int i = 0; i < 2 * kWords; ++i) {
      halves[i / kWords][7 - i % kWords] = static_cast<Word>(block[i / 2] >> (i % 2 == 0 ? 32 : 0));
    }
    return halves;
  }

  Sha512::State inner_, outer_;
};

}  // namespace griffin::ec
