#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "griffin/buffer.h"
#include "griffin/nn/dense.h"
#include "models/safetensors.h"

namespace griffin::models {

/// One of a model's tensors: first its place in the files, and after `load` its values on a device.
class Parameter {
 public:
  enum class Use : std::uint8_t {
    plain,          ///< A vector, or a table to look rows up in.
    out_in_matrix,  ///< For products, and so packed.
    in_out_matrix,  ///< The same, but stored transposed.
  };

  /// The parts are joined along their first dimension, which zeros then fill up to `least_rows`.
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
