#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "griffin/buffer.h"
#include "griffin/nn/dense.h"
#include "models/io/safetensors.h"

namespace griffin::models {

/// One of a model's tensors. It refers to the checkpoint until `load` puts it on a device.
class Parameter {
 public:
  enum class Use : std::uint8_t {
    plain,          ///< A vector, or an embedding table.
    out_in_matrix,  ///< A linear layer's [out, in] weight, which is packed.
    in_out_matrix,  ///< The same, stored as [in, out].
  };

  /// Concatenates the parts along their first dimension, and pads that with zeros to `least_rows`.
  Parameter(std::vector<StoredTensor> parts, Use use, std::int64_t least_rows = 0);

  [[nodiscard]] std::int64_t elements() const;
  [[nodiscard]] bool is_packed() const { return use_ != Use::plain; }

  /// While it runs, a packed matrix is on the device twice.
  void load(DType dtype, const Stream& stream);

  [[nodiscard]] ConstTensorView plain() const { return plain_.view(dtype_, shape_); }
  [[nodiscard]] const nn::PackedWeight& packed() const { return packed_.value(); }

 private:
  [[nodiscard]] Buffer read_onto(const Stream& stream) const;

  std::vector<StoredTensor> parts_;
  Use use_;
  Dims shape_;  ///< As stored.
  DType dtype_ = DType::float32;
  Buffer plain_;
  std::optional<nn::PackedWeight> packed_;
};

}  // namespace griffin::models
