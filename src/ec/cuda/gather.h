#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "griffin/tensor.h"

namespace griffin::ec::cuda {

/// Copies some rows of `source`, which is on a GPU and has `width` bytes a row, to the host. It
/// waits for them.
void gather_rows(std::string_view operation, const ConstTensorView& source, std::int64_t width,
                 std::span<const std::int64_t> rows, void* destination, StreamView stream);

}  // namespace griffin::ec::cuda
