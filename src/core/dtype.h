/// From a `DType` known at run time to code compiled for it. cuda/dtype.cuh has the GPU's types.
///
///     core::dispatch(operation, core::kFloatTypes, x.dtype, [&]<DType kType>(core::Tag<kType>) {
///       sum(static_cast<const core::HostElement<kType>*>(x.data), x.numel());
///     });
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "core/float16.h"
#include "griffin/dtype.h"

namespace griffin::core {

/// The element types that some code is written for. A new type joins a set only when added to it.
template <DType... kTypes>
struct DTypeSet {
  [[nodiscard]] static constexpr bool contains(DType dtype) { return ((dtype == kTypes) || ...); }
};

inline constexpr DTypeSet<DType::float32, DType::float16, DType::bfloat16> kFloatTypes;
inline constexpr DTypeSet<DType::float16, DType::bfloat16> kHalfTypes;
inline constexpr DTypeSet<DType::int32, DType::int64> kIndexTypes;

/// Throws "operation: name is int32, but must be float16 or bfloat16".
[[noreturn]] void reject_dtype(std::string_view operation, std::string_view name, DType dtype,
                               std::initializer_list<DType> allowed);

template <DType... kTypes>
void check_dtype(std::string_view operation, std::string_view name, DType dtype,
                 DTypeSet<kTypes...> allowed) {
  if (!allowed.contains(dtype)) reject_dtype(operation, name, dtype, {kTypes...});
}

template <DType kType>
struct Tag {};

namespace dtype_dispatch {

template <DType kFirst, DType... kRest, class Visit>
decltype(auto) visit_one_of(DType dtype, Visit& visit) {
  if constexpr (sizeof...(kRest) > 0) {
    if (dtype != kFirst) return visit_one_of<kRest...>(dtype, visit);
  }
  return visit(Tag<kFirst>{});
}

}  // namespace dtype_dispatch

/// Returns `visit(Tag<dtype>{})`, which must have one type for all of `types`. Throws if
/// `dtype` is not among them.
template <DType... kTypes, class Visit>
decltype(auto) dispatch(std::string_view operation, DTypeSet<kTypes...> types, DType dtype,
                        Visit&& visit) {
  check_dtype(operation, "the element type", dtype, types);
  return dtype_dispatch::visit_one_of<kTypes...>(dtype, visit);
}

/// Specialised for each type.
template <DType kType>
struct HostStorage;

// clang-format off
template <> struct HostStorage<DType::float32> { using type = float; };
template <> struct HostStorage<DType::float16> { using type = Float16; };
template <> struct HostStorage<DType::bfloat16> { using type = BFloat16; };
template <> struct HostStorage<DType::uint8> { using type = std::uint8_t; };
template <> struct HostStorage<DType::int32> { using type = std::int32_t; };
template <> struct HostStorage<DType::int64> { using type = std::int64_t; };
template <> struct HostStorage<DType::boolean> { using type = std::uint8_t; };
// clang-format on

/// The C++ type of an element on the CPU.
template <DType kType>
using HostElement = typename HostStorage<kType>::type;

}  // namespace griffin::core
