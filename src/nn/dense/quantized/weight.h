/// What a quantised PackedWeight has beside its packed memory, and the ways to read it back.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "griffin/nn/dense.h"

namespace griffin::nn::detail {

/// Back ends know only groups of adjacent columns. So a weight with group indices is stored with
/// its columns sorted by group, and activations are put in that order before they meet it.
struct Quantized {
  Quantization format;
  std::vector<std::int32_t> order{};  ///< The feature of each stored column. Empty if they agree.
  Buffer orders{};                    ///< On the weight's device: `order`, then its inverse.
};

}  // namespace griffin::nn::detail

namespace griffin::nn::quantized {

inline constexpr std::string_view kConstructor = "PackedWeight";

/// Throws unless the back ends take this format.
void check_format(const Quantization& format);

/// `embedding`, with its checks.
void look_up(const ConstTensorView& ids, const PackedWeight& weight, const TensorView& out,
             StreamView stream);

/// The rows that `ids` names, or all if it is null, with their columns in the features' order.
void expand_rows(std::string_view operation, const WeightView& weight, const ConstTensorView* ids,
                 const TensorView& out, StreamView stream);

/// to[..., j] = from[..., order[j]], for int32 on the same device.
void gather_columns(std::string_view operation, const ConstTensorView& from, const void* order,
                    const TensorView& to, StreamView stream);

}  // namespace griffin::nn::quantized
