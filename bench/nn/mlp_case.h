#pragma once

#include <string>
#include <string_view>

#include "bench/nn/checked_output.h"
#include "bench/timing.h"
#include "griffin/buffer.h"
#include "testing/reference.h"

namespace griffin::bench {

struct MlpShape {
  std::int64_t tokens = 0;
  std::int64_t hidden = 0;
  std::int64_t intermediate = 0;
  DType dtype = DType::float32;

  [[nodiscard]] double operations() const {
    return 6 * static_cast<double>(tokens * hidden * intermediate);
  }

  /// Of the input, the output and that many weights.
  [[nodiscard]] double bytes(int weights) const {
    return static_cast<double>((2 * tokens + weights * intermediate) * hidden *
                               element_size(dtype));
  }
};

/// Random operands of a SwiGLU MLP on one device, and the means to check a result.
class MlpCase {
 public:
  MlpCase(const MlpShape& shape, Device device);

  [[nodiscard]] const MlpShape& shape() const { return shape_; }
  [[nodiscard]] Device device() const { return out_.device(); }
  [[nodiscard]] ConstTensorView x() const;
  /// The gate's rows and then up's: peers are fastest with one product for both.
  [[nodiscard]] ConstTensorView gate_and_up() const;
  [[nodiscard]] ConstTensorView gate() const;
  [[nodiscard]] ConstTensorView up() const;
  [[nodiscard]] ConstTensorView down() const;
  [[nodiscard]] TensorView out() { return out_.view(); }

  /// Poisons `out`, runs `work`, and throws unless sampled rows agree with float64.
  void verify(std::string_view name, const Work& work) { out_.verify("swiglu_mlp", name, work); }

  /// What `verify` compares, in words.
  [[nodiscard]] std::string verified() const { return out_.verified(); }

 private:
  MlpCase(const MlpShape& shape, const reference::Mlp& mlp, Device device);

  MlpShape shape_;
  Buffer x_;
  Buffer gate_and_up_;
  Buffer down_;
  CheckedOutput out_;
};

}  // namespace griffin::bench
