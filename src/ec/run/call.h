/// The one way into any operation, and every check of its arguments.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "ec/ops/operation.h"
#include "griffin/ec/types.h"

namespace griffin::ec {

/// `operands` has a view for each of `operation.operands()`, or nothing for one that is left out.
/// The first is never left out.
void call(const Operation& operation, const std::vector<std::optional<ConstTensorView>>& operands,
          const Options& options, const Workspace& workspace = {}, StreamView stream = {});

/// For a point whose parity matters, and which may well be a private key if it has 32 bytes.
void refuse_xonly(std::string_view operation, std::string_view name, const ConstTensorView& points);

/// Checks `options`, and returns the devices that compute.
std::vector<Device> choose_workers(std::string_view operation, Device operands,
                                   const Options& options);

}  // namespace griffin::ec
