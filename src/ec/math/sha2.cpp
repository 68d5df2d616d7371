// SHA-2 on the host's own instructions: SHA-256 by x86's SHA extensions, and SHA-512, which they
// lack, for several messages in the lanes of AVX-512 or AVX2.
#include "ec/math/sha2.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/settings.h"

#ifdef __x86_64__
#include <cpuid.h>
#include <immintrin.h>
#endif

namespace griffin::ec {
namespace {

using States = HmacSha512::Together<Sha512::State>;
using Blocks = HmacSha512::Together<Sha512::Block>;

#ifdef __x86_64__
using BlockBytes = std::array<std::uint8_t, sizeof(Sha256::Block)>;

bool has_sha_extensions() {
  static const bool supported = [] {
    unsigned unused = 0;
    unsigned features = 0;
    __get_cpuid_count(7, 0, &unused, &features, &unused, &unused);
    return (features & bit_SHA) != 0;
  }();
  return supported && !core::settings().portable;
}

[[gnu::always_inline]] inline __m128i highest_first(Word a, Word b, Word c, Word d) {
  return std::bit_cast<__m128i>(Words<4>{d, c, b, a});
}

[[gnu::target("sha,ssse3")]] void compress_by_extensions(Sha256::State& s,
                                                         const BlockBytes& block) {
  const __m128i first_abef = highest_first(s[0], s[1], s[4], s[5]);
  const __m128i first_cdgh = highest_first(s[2], s[3], s[6], s[7]);
  const __m128i big_endian = highest_first(0x0c0d0e0f, 0x08090a0b, 0x04050607, 0x00010203);
  __m128i abef = first_abef;
  __m128i cdgh = first_cdgh;
  __m128i w[4];  // Sixteen words of the schedule.
#pragma GCC unroll 16
  for (int i = 0; i < 16; ++i) {
    __m128i& next = w[i % 4];
    if (i < 4) {
      std::memcpy(&next, &block[sizeof(next) * i], sizeof(next));
      next = _mm_shuffle_epi8(next, big_endian);
    } else {
      const __m128i latest = w[(i + 3) % 4];
      next = _mm_add_epi32(_mm_sha256msg1_epu32(next, w[(i + 1) % 4]),
                           _mm_alignr_epi8(latest, w[(i + 2) % 4], 4));
      next = _mm_sha256msg2_epu32(next, latest);
    }
    const __m128i input =
        _mm_add_epi32(next, highest_first(Sha256::constant(4 * i + 3), Sha256::constant(4 * i + 2),
                                          Sha256::constant(4 * i + 1), Sha256::constant(4 * i)));
    cdgh = _mm_sha256rnds2_epu32(cdgh, abef, input);
    abef = _mm_sha256rnds2_epu32(abef, cdgh, _mm_unpackhi_epi64(input, input));
  }
  const auto feba = std::bit_cast<Words<4>>(_mm_add_epi32(abef, first_abef));
  const auto hgdc = std::bit_cast<Words<4>>(_mm_add_epi32(cdgh, first_cdgh));
  s = {feba[3], feba[2], hgdc[3], hgdc[2], feba[1], feba[0], hgdc[1], hgdc[0]};
}

using Lanes4 = std::uint64_t __attribute__((vector_size(32)));
using Lanes8 = std::uint64_t __attribute__((vector_size(64)));

template <class Lanes>
[[gnu::always_inline]] inline void compress_in(States& states, const Blocks& blocks) {
  using Hash = Sha2<Lanes, std::uint64_t>;
  constexpr int kLanes = sizeof(Lanes) / sizeof(std::uint64_t);
  for (int first = 0; first < HmacSha512::kTogether; first += kLanes) {
    typename Hash::State state{};
    typename Hash::Block block{};
    for (int lane = 0; lane < kLanes; ++lane) {
      for (int i = 0; i < 8; ++i) state[i][lane] = states[first + lane][i];
      for (int i = 0; i < 16; ++i) block[i][lane] = blocks[first + lane][i];
    }
    state = Hash::compress(state, block);
    for (int lane = 0; lane < kLanes; ++lane) {
      for (int i = 0; i < 8; ++i) states[first + lane][i] = state[i][lane];
    }
  }
}

[[gnu::target("avx512f")]] void compress_by_avx512(States& states, const Blocks& blocks) {
  compress_in<Lanes8>(states, blocks);
}

[[gnu::target("avx2")]] void compress_by_avx2(States& states, const Blocks& blocks) {
  compress_in<Lanes4>(states, blocks);
}
#endif

void compress_together(States& states, const Blocks& blocks) {
#ifdef __x86_64__
  if (!core::settings().portable) {
    if (__builtin_cpu_supports("avx512f")) return compress_by_avx512(states, blocks);
    if (__builtin_cpu_supports("avx2")) return compress_by_avx2(states, blocks);
  }
#endif
  for (std::size_t i = 0; i < states.size(); ++i)
    states[i] = Sha512::compress(states[i], blocks[i]);
}

}  // namespace

std::optional<Sha256::State> finish_sha256_by_extensions(
    [[maybe_unused]] const Sha256::State& state, [[maybe_unused]] std::int64_t done,
    [[maybe_unused]] const std::array<ByteSpan, 3>& pieces) {
#ifdef __x86_64__
  if (!has_sha_extensions()) return std::nullopt;
  Sha256::State digest = state;
  BlockBytes block{};
  const auto take_block = [&] {
    compress_by_extensions(digest, block);
    block = {};
  };
  for (ByteSpan piece : pieces) {
    while (piece.size > 0) {
      const std::int64_t count = std::min(piece.size, 64 - done % 64);
      std::memcpy(&block[done % 64], piece.data, count);
      piece = {piece.data + count, piece.size - count};
      done += count;
      if (done % 64 == 0) take_block();
    }
  }
  block[done % 64] = 0x80;
  if (done % 64 >= 56) take_block();
  const std::uint64_t bits = __builtin_bswap64(8 * done);
  std::memcpy(&block[56], &bits, sizeof(bits));
  take_block();
  return digest;
#else
  return std::nullopt;
#endif
}

auto HmacSha512::together(const HmacSha512* shared, const Together<Uint256>& keys, Blocks blocks,
                          int size) -> Together<std::array<Uint256, 2>> {
  for (Sha512::Block& block : blocks) block[15] = 8 * (sizeof(block) + size);
  for (int pass = 0; pass < 2; ++pass) {
    States states;
    if (shared != nullptr) {
      states.fill(pass == 0 ? shared->inner_ : shared->outer_);
    } else {
      Blocks key_blocks;
      for (int i = 0; i < kTogether; ++i) key_blocks[i] = key_block(keys[i], pass);
      states.fill(Sha512::initial_state());
      compress_together(states, key_blocks);
    }
    compress_together(states, blocks);
    for (int i = 0; i < kTogether; ++i) blocks[i] = digest_block(states[i]);
  }
  Together<std::array<Uint256, 2>> halves;
  for (int i = 0; i < kTogether; ++i) halves[i] = halves_of(blocks[i]);
  return halves;
}

}  // namespace griffin::ec
