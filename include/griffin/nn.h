/// Transformer operators, for inference.
///
/// Shapes and weight layouts are PyTorch's. The operands of a call share one device and, unless it
/// says otherwise, one type: float32, float16 or bfloat16. Sums are kept in float32. Any sizes and
/// strides will do, but an operand that the kernels cannot use where it lies is copied on every
/// call.
///
/// With operands on a GPU, a call is queued on `stream` and returns at once, so it can be captured
/// in a CUDA graph. A call that rejects its arguments leaves `out` as it was.
#pragma once

#include "griffin/nn/attention.h"
#include "griffin/nn/dense.h"
#include "griffin/nn/elementwise.h"
#include "griffin/nn/paged_attention.h"
#include "griffin/nn/qkv_projection.h"
#include "griffin/nn/quantized_size.h"
#include "griffin/nn/reductions.h"
#include "griffin/nn/sampling.h"
#include "griffin/nn/shapes.h"
