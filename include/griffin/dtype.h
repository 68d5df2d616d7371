#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace griffin {

/// A boolean takes one byte, and is true unless that is zero.
enum class DType : std::uint8_t { float32, float16, bfloat16, uint8, int32, int64, boolean };

enum class DTypeKind : std::uint8_t { floating, signed_integer, unsigned_integer, boolean };

struct DTypeTraits {
  DType dtype;
  std::string_view name;
  DTypeKind kind;
  int size;  ///< In bytes.
};

/// Every element type, in the order of `DType`.
inline constexpr std::array kDTypeTraits{
    DTypeTraits{DType::float32, "float32", DTypeKind::floating, 4},
    DTypeTraits{DType::float16, "float16", DTypeKind::floating, 2},
    DTypeTraits{DType::bfloat16, "bfloat16", DTypeKind::floating, 2},
    DTypeTraits{DType::uint8, "uint8", DTypeKind::unsigned_integer, 1},
    DTypeTraits{DType::int32, "int32", DTypeKind::signed_integer, 4},
    DTypeTraits{DType::int64, "int64", DTypeKind::signed_integer, 8},
    DTypeTraits{DType::boolean, "boolean", DTypeKind::boolean, 1},
};

/// Throws for a value that is none of `DType`'s.
const DTypeTraits& traits_of(DType dtype);

constexpr std::int64_t element_size(DType dtype) {
  // Kernels call this too, and cannot read the table. So its sizes are packed, four bits each.
  static_assert(kDTypeTraits.size() <= 16);
  constexpr std::uint64_t kSizes = [] {
    std::uint64_t sizes = 0;
    for (const DTypeTraits& traits : kDTypeTraits) {
      sizes |= static_cast<std::uint64_t>(traits.size) << 4 * static_cast<int>(traits.dtype);
    }
    return sizes;
  }();
  return static_cast<std::int64_t>(kSizes >> 4 * (static_cast<int>(dtype) & 15) & 15);
}

std::string to_string(DType dtype);

/// The type that `to_string` gives this name, if there is one.
std::optional<DType> parse_dtype(std::string_view name);

}  // namespace griffin
