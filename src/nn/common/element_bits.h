#pragma once

#include <cstdint>

#include "core/dtype.h"

namespace griffin::nn {

template <std::int64_t kBytes>
struct UnsignedOfSize;

// clang-format off
template <> struct UnsignedOfSize<2> { using type = std::uint16_t; };
template <> struct UnsignedOfSize<4> { using type = std::uint32_t; };
// clang-format on

/// For code that only moves elements, which types of one size can share.
template <DType kType>
using ElementBits = typename UnsignedOfSize<element_size(kType)>::type;

}  // namespace griffin::nn
