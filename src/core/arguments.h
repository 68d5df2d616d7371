/// The checks that public functions share. Each throws an Error naming the operation, the argument
/// and its value.
#pragma once

#include <cstdint>
#include <string_view>

#include "griffin/tensor.h"

namespace griffin::core {

/// Checks the element type, rank, sizes, pointer and device. Call it before any other check.
void check_view(std::string_view operation, std::string_view name, const ConstTensorView& view);

void check_dtype(std::string_view operation, std::string_view name, const ConstTensorView& view,
                 DType expected);

void check_shape(std::string_view operation, std::string_view name, const ConstTensorView& view,
                 const Dims& expected);

void check_contiguous(std::string_view operation, std::string_view name,
                      const ConstTensorView& view);

void check_same_device(std::string_view operation, std::string_view name,
                       const ConstTensorView& view, std::string_view other_name, Device other);

/// Compares the spans from each view's lowest address to its highest.
void check_disjoint(std::string_view operation, std::string_view name, const ConstTensorView& view,
                    std::string_view other_name, const ConstTensorView& other);

/// The bytes of the elements, without any gaps between them.
inline std::int64_t size_in_bytes(const ConstTensorView& view) {
  return view.numel() * element_size(view.dtype);
}

}  // namespace griffin::core
