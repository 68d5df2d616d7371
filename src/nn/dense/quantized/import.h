/// From a caller's QuantizedValues to Planes, with every check on the way.
#pragma once

#include <cstdint>
#include <vector>

#include "griffin/buffer.h"
#include "nn/dense/quantized/planes.h"

namespace griffin::nn::quantized {

struct Imported {
  Quantization format;
  Buffer planes;                    ///< On the CPU.
  std::vector<std::int32_t> order;  ///< As in detail::Quantized.
};

Imported import_values(const QuantizedValues& values);

}  // namespace griffin::nn::quantized
