/// `run_one_layer` and `run_two_layers`, where a weight is quantised. The output is not empty.
#pragma once

#include <string_view>

#include "nn/dense/layer.h"

namespace griffin::nn::quantized {

/// Whether the layer's weight or its gate is quantised.
bool is_in(const Layer& layer);

/// As that of nn, for such a layer.
bool takes_fusions(const ConstTensorView& x, const Layer& layer);

void run(std::string_view operation, const ConstTensorView& x, const Layer& layer,
         const TensorView& out, const Workspace& workspace, StreamView stream);

void run(std::string_view operation, const ConstTensorView& x, const Layer& first,
         const Layer& second, const TensorView& out, const Workspace& workspace, StreamView stream);

}  // namespace griffin::nn::quantized
