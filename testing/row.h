/// The element-wise operators and reductions in float64, a row at a time, with the error bounds
/// that the manual states. It shares no code with the library.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "testing/reference.h"

namespace griffin::reference::row {

using Values = std::vector<double>;

/// Values that must come out unchanged.
Row copied(const Values& x);

Row relu(const Values& x, DType dtype);
Row silu(const Values& x, DType dtype);
Row gelu(const Values& x, DType dtype);
Row gelu_tanh(const Values& x, DType dtype);
Row add(const Values& x, const Values& y, DType dtype);
Row silu_mul(const Values& gate, const Values& up, DType dtype);
Row gelu_tanh_mul(const Values& gate, const Values& up, DType dtype);

/// One head, of which a pair turns for each frequency. The angle is a float32 product by
/// definition.
Row rope(const Values& x, std::int64_t position, std::span<const float> frequencies, DType dtype,
         bool interleaved = false);

/// An empty weight or bias is absent.
Row layer_norm(const Values& x, const Values& weight, const Values& bias, double eps, DType dtype);
Row rms_norm(const Values& x, const Values& weight, double eps, DType dtype);
Row softmax(const Values& x, DType dtype);

/// Of the first `count` elements of `x` repeated for ever.
Value variance(const Values& x, std::int64_t count, std::int64_t ddof, DType dtype);

}  // namespace griffin::reference::row
