/// How a PackedWeight may be quantised. Each weight is then a code of a few bits, and each group of
/// adjacent weights of a row shares a scale. A weight's value is its scheme's formula, in float32.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "griffin/tensor.h"

namespace griffin::nn {

/// Integer codes are unsigned.
enum class Scheme : std::uint8_t {
  int4,  ///< scale · (code - zero point). Without zero points, it is 8.
  int8,  ///< scale · (code - zero point). Without zero points, it is 128.
  fp8,   ///< scale · code, where the code is a float8_e4m3fn.
  // GGUF's K-quants. A scale and a minimum serve a super-block of 256, and each group has small
  // integers that multiply them.
  q4_k,  ///< scale · group scale · code - minimum · group minimum, in groups of 32.
  q5_k,  ///< The same, with 5 bits.
  q6_k,  ///< scale · group scale · (code - 32), in groups of 16.
};

std::string to_string(Scheme scheme);

/// The scheme that `to_string` gives this name, if there is one.
std::optional<Scheme> parse_scheme(std::string_view name);

/// As a group's size: one scale a row.
inline constexpr std::int64_t kWholeRow = 0;

/// The format of a quantised weight.
struct Quantization {
  Scheme scheme = Scheme::int8;
  std::int64_t group = kWholeRow;  ///< Or a power of two. A row's last group may be short.
  bool zero_points = false;
  DType scale_dtype = DType::float16;
  bool fp8_activations = false;

  friend bool operator==(const Quantization&, const Quantization&) = default;
};

struct QuantizeOptions {
  Scheme scheme = Scheme::int8;  ///< int4, int8 or fp8.
  /// A power of two from 32, or kWholeRow. It defaults to 32, and for fp8 to kWholeRow.
  std::optional<std::int64_t> group{};
  bool zero_points = false;  ///< For int4 and int8. They take a byte a group.
  /// For fp8 with one scale a row: lets a Hopper GPU round the activations to fp8 too, with a scale
  /// a row, where its tensor cores gain by that.
  bool fp8_activations = false;
};

/// An [out, in] matrix that is quantised already. All the views are on the CPU, with any strides,
/// so a stride of 0 repeats one scale for the whole matrix. A row has `groups` groups.
struct QuantizedValues {
  Scheme scheme;
  /// A power of two from 32, or kWholeRow. A K-quant ignores it, and needs 256 to divide `in`.
  std::int64_t group;
  /// uint8 [out, in]: a byte for each code, whatever its bits.
  ConstTensorView codes;
  /// [out, groups] of any floating-point type. For a K-quant, float16 [out, in / 256].
  ConstTensorView scales;
  /// uint8 [out, groups], for int4 (up to 16) and int8.
  std::optional<ConstTensorView> zero_points{};
  /// int32 or int64 [in]: each column's group, as in GPTQ's g_idx. The groups keep their sizes.
  std::optional<ConstTensorView> group_indices{};

  /// uint8 [out, groups], for a K-quant. They are below 64, except q6_k's, which are int8.
  std::optional<ConstTensorView> group_scales{};
  /// float16 [out, in / 256], for q4_k and q5_k.
  std::optional<ConstTensorView> minimums{};
  /// uint8 [out, groups], below 64, for q4_k and q5_k.
  std::optional<ConstTensorView> group_minimums{};

  bool fp8_activations = false;  ///< As in QuantizeOptions.
};

}  // namespace griffin::nn
