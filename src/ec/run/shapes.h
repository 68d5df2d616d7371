/// From a call's tensors to its columns, by their shapes.
#pragma once

#include <optional>
#include <span>

#include "ec/ops/operation.h"

namespace griffin::ec {

/// Checks the shapes, and offsets that are on the host. The views' memory has been checked.
core::Columns make_columns(const Operation& operation,
                           std::span<const std::optional<ConstTensorView>> views, Format format);

}  // namespace griffin::ec
