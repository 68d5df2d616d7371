/// The instructions of pair_product.cpp, each beside its twin in plain C++. The twins follow the
/// pseudocode in Intel's manual, but for its flushing of denormals.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>

#include "nn/common/cpu/pair_product.h"

namespace griffin::nn::cpu {

/// Eight tile registers of 64-byte lines. Tiles 0 to 5 have `rows` lines, and 6 and 7, which are
/// for the right matrix, have all 16. Strides are in bytes.
class EmulatedTiles {
 public:
  explicit EmulatedTiles(std::int64_t rows) : rows_(rows) {}

  template <int kTile>
  void zero() {
    tiles_[kTile] = {};
  }

  template <int kTile, bool kOnce = false>
  void load(const void* lines, std::int64_t stride) {
    for (std::int64_t i = 0; i < (kTile < 6 ? rows_ : kTileRows); ++i) {
      std::memcpy(&tiles_[kTile][i], static_cast<const std::byte*>(lines) + i * stride, 64);
    }
  }

  template <int kTile>
  void store(void* lines, std::int64_t stride) const {
    for (std::int64_t i = 0; i < rows_; ++i) {
      std::memcpy(static_cast<std::byte*>(lines) + i * stride, &tiles_[kTile][i], 64);
    }
  }

  template <int kSum, int kLeft, int kRight>
  void multiply() {
    multiply(tiles_[kSum], tiles_[kLeft], tiles_[kRight]);
  }

 private:
  using Tile = std::array<std::array<std::uint32_t, 16>, kTileRows>;

  [[gnu::noinline]] void multiply(Tile& sum, const Tile& left, const Tile& right) const {
    using core::float_bits::to_float;
    for (std::int64_t row = 0; row < rows_; ++row) {
      for (int column = 0; column < 16; ++column) {
        float even = 0;
        float odd = 0;
        for (int pair = 0; pair < kTileRows; ++pair) {
          even += to_float(left[row][pair] << 16) * to_float(right[pair][column] << 16);
          odd += to_float(left[row][pair] >> 16 << 16) * to_float(right[pair][column] >> 16 << 16);
        }
        sum[row][column] = core::float_bits::bits_of(to_float(sum[row][column]) + (even + odd));
      }
    }
  }

  std::int64_t rows_;
  std::array<Tile, 8> tiles_{};
};

/// A cache line of float32, or of pairs.
using PairLine = float __attribute__((vector_size(64), may_alias));

struct EmulatedDots {
  /// Adds to each lane of `sum` the product of `pair` and that lane's pair in `right`.
  [[gnu::noinline]] static void add(PairLine& sum, const core::BFloat16* pair,
                                    const PairLine& right) {
    std::array<core::BFloat16, kTileK> pairs{};
    std::memcpy(pairs.data(), &right, sizeof pairs);
    for (std::size_t lane = 0; lane < 16; ++lane) {
      sum[lane] += core::widen(pair[1]) * core::widen(pairs[2 * lane + 1]);
      sum[lane] += core::widen(pair[0]) * core::widen(pairs[2 * lane]);
    }
  }
};

#if defined(__x86_64__)

/// In assembly, since GCC 12's intrinsics take no template argument for a tile, and do not tell
/// the compiler what memory they read.
class NativeTiles {
 public:
  struct alignas(64) Config {
    std::uint8_t palette = 1;  ///< 0 while the tiles are released.
    std::array<std::uint8_t, 15> reserved{};
    std::array<std::uint16_t, 16> line_bytes{64, 64, 64, 64, 64, 64, 64, 64};
    std::array<std::uint8_t, 16> lines{0, 0, 0, 0, 0, 0, kTileRows, kTileRows};
  };

  static Config current_config() {
    Config config;
    asm volatile("sttilecfg %0" : "=m"(config));
    return config;
  }

  explicit NativeTiles(std::int64_t rows) {
    Config config;
    for (int tile = 0; tile < 6; ++tile) config.lines[tile] = static_cast<std::uint8_t>(rows);
    configure(config);
  }
  NativeTiles(const NativeTiles&) = delete;
  NativeTiles& operator=(const NativeTiles&) = delete;
  /// Mostly this releases the tiles, or every context switch would save their 8 KiB. But llama.cpp
  /// configures a thread's only once, and would crash.
  ~NativeTiles() { configure(before_); }

  template <int kTile>
  void zero() {
    asm volatile("tilezero %%tmm%c0" : : "i"(kTile));
  }

  /// With `kOnce`, the lines push as little as they can out of L1.
  template <int kTile, bool kOnce = false>
  void load(const void* lines, std::int64_t stride) {
    if constexpr (kOnce) {
      asm volatile("tileloaddt1 (%0,%1,1), %%tmm%c2" : : "r"(lines), "r"(stride), "i"(kTile));
    } else {
      asm volatile("tileloadd (%0,%1,1), %%tmm%c2" : : "r"(lines), "r"(stride), "i"(kTile));
    }
  }

  template <int kTile>
  void store(void* lines, std::int64_t stride) const {
    asm volatile("tilestored %%tmm%c2, (%0,%1,1)" : : "r"(lines), "r"(stride), "i"(kTile));
  }

  template <int kSum, int kLeft, int kRight>
  void multiply() {
    asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(kSum), "i"(kLeft), "i"(kRight));
  }

 private:
  static void configure(const Config& config) {
    asm volatile("ldtilecfg %0" : : "m"(config) : "memory");
  }

  Config before_ = current_config();
};

struct NativeDots {
  [[gnu::target("avx512f")]] static void add(PairLine& sum, const core::BFloat16* pair,
                                             const PairLine& right) {
    using Pair = float __attribute__((may_alias));
    const float bits = *reinterpret_cast<const Pair*>(pair);
    const PairLine left = {bits, bits, bits, bits, bits, bits, bits, bits,
                           bits, bits, bits, bits, bits, bits, bits, bits};
    PairLine result = sum;
    asm("vdpbf16ps %2, %1, %0" : "+v"(result) : "v"(left), "v"(right));
    sum = result;
  }
};

#endif

}  // namespace griffin::nn::cpu
