/// The shape that an operator's `out` must have, from the shapes of its inputs. Shapes that do not
/// go together throw the operator's own error.
///
/// Every other operator's `out` has the shape of its first input, but `variance`'s is one element.
#pragma once

#include "griffin/tensor.h"

namespace griffin::nn {

Dims add_shape(const Dims& x, const Dims& y);
Dims embedding_shape(const Dims& ids, const Dims& weight);
Dims matmul_shape(const Dims& a, const Dims& b);
Dims linear_shape(const Dims& x, const Dims& weight);
Dims attention_shape(const Dims& q, const Dims& k, const Dims& v);

}  // namespace griffin::nn
