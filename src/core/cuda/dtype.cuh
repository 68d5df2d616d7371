/// The GPU's C++ type for each `DType`. `core::dispatch` picks a kernel by it:
///
///     core::dispatch(operation, core::kFloatTypes, x.dtype, []<DType kType>(core::Tag<kType>) {
///       return sum_kernel<core::cuda::Element<kType>>;
///     });
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "core/dtype.h"

namespace griffin::core::cuda {

/// Specialised where CUDA has a type of its own.
template <DType kType>
struct Storage : HostStorage<kType> {};

/// The inverse, for the floating-point types.
template <class Element>
struct StoredType;

// clang-format off
template <> struct Storage<DType::float16> { using type = __half; };
template <> struct Storage<DType::bfloat16> { using type = __nv_bfloat16; };

template <> struct StoredType<float> { static constexpr DType kType = DType::float32; };
template <> struct StoredType<__half> { static constexpr DType kType = DType::float16; };
template <> struct StoredType<__nv_bfloat16> { static constexpr DType kType = DType::bfloat16; };
// clang-format on

template <DType kType>
using Element = typename Storage<kType>::type;

template <class Element>
inline constexpr DType kDTypeOf = StoredType<Element>::kType;

}  // namespace griffin::core::cuda
