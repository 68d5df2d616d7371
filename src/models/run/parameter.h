#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "griffin/buffer.h"
#include "griffin/nn/dense.h"
#include "models/io/stored_weight.h"

namespace griffin::models {

/// The CPU computes in float32, so there the activations and the KV cache have that type.
struct Types {
  DType weights;
  DType activations;
};

/// One of a model's tensors. It refers to the checkpoint until `load` puts it on a device.
class Parameter {
 public:
  enum class Use : std::uint8_t {
    vector,         ///< A bias or a norm's weight, in the activations' type.
    table,          ///< Of embeddings. It is packed only if it is quantised.
    out_in_matrix,  ///< A linear layer's [out, in] weight, which is packed.
    in_out_matrix,  ///< The same, stored as [in, out].
    on_host,        ///< Part of a cross-encoder's small head, in float32.
  };

  /// Concatenates the parts along their first dimension, and pads that with zeros to `least_rows`.
  /// They must stack with each other.
  Parameter(std::vector<StoredWeight> parts, Use use, std::int64_t least_rows = 0);

  [[nodiscard]] std::int64_t elements() const;
  [[nodiscard]] std::int64_t bytes(Types types, Device device) const;
  [[nodiscard]] bool is_packed() const {
    return use_ == Use::out_in_matrix || use_ == Use::in_out_matrix || format_;
  }
  [[nodiscard]] std::optional<nn::Scheme> scheme() const {
    return format_ ? std::optional(format_->scheme) : std::nullopt;
  }

  /// Makes `load` quantise a matrix of floats.
  void quantize(const nn::QuantizeOptions& options);

  /// Makes `load` turn each value w into (w + offset) · scale.
  void transform(float offset, float scale) {
    offset_ = offset;
    scale_ = scale;
  }

  /// While it runs, a packed matrix is on the device twice.
  void load(Types types, const Stream& stream);

  [[nodiscard]] ConstTensorView plain() const { return plain_.view(dtype_, shape_); }
  [[nodiscard]] const nn::PackedWeight& packed() const { return packed_.value(); }

 private:
  [[nodiscard]] DType dtype_among(Types types) const;
  [[nodiscard]] Buffer read_onto(const Stream& stream) const;
  [[nodiscard]] nn::PackedWeight pack_floats(const Stream& stream) const;
  [[nodiscard]] nn::PackedWeight pack_codes(const nn::Quantization& format,
                                            const Stream& stream) const;

  std::vector<StoredWeight> parts_;
  Use use_;
  Dims shape_;                              ///< As stored.
  std::optional<nn::Quantization> format_;  ///< As stored, or else as `quantize_` will make it.
  std::optional<nn::QuantizeOptions> quantize_;
  float offset_ = 0;
  float scale_ = 1;
  DType dtype_ = DType::float32;
  Buffer plain_;
  std::optional<nn::PackedWeight> packed_;
};

}  // namespace griffin::models
