/// The checks that operators share, beyond those in core/arguments.h.
#pragma once

#include <initializer_list>
#include <string_view>

#include "griffin/buffer.h"
#include "griffin/tensor.h"

namespace griffin::nn {

struct Operand {
  std::string_view name;
  const ConstTensorView& view;
};

void check_floating_point(std::string_view operation, std::string_view name, DType dtype);

/// That all are valid views, with the floating-point type and the device of the first, and that
/// none overlaps the workspace.
void check_operands(std::string_view operation, std::initializer_list<Operand> operands,
                    const Workspace& workspace);

/// `check_operands` for a layer, whose weights may also share a 16-bit type where the rest are
/// float32.
void check_mixed_operands(std::string_view operation, std::initializer_list<Operand> activations,
                          std::initializer_list<Operand> weights, const Workspace& workspace);

/// That `indices` is a valid view of int32 or int64, on the device of `other`.
void check_indices(std::string_view operation, const Operand& indices, const Operand& other);

/// Of a norm.
void check_eps(std::string_view operation, std::string_view name, float eps);

/// That no two elements share an address, as those of an expanded view do.
void check_writable(std::string_view operation, const Operand& output);

/// That `output` is the very same tensor as `input`, or else clear of it.
void check_same_or_disjoint(std::string_view operation, const Operand& output,
                            const Operand& input);

/// Under GRIFFIN_CHECK=1, waits for `output` and throws if it holds a NaN. It does nothing while
/// `stream` is being captured.
void check_result(std::string_view operation, const Operand& output, StreamView stream);

}  // namespace griffin::nn
