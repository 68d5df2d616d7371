#include "bench/nn/mlp_case.h"

namespace griffin::bench {

MlpCase::MlpCase(const MlpShape& shape, Device device)
    : MlpCase(shape, {shape.dtype, shape.tokens, shape.hidden, shape.intermediate}, device) {}

MlpCase::MlpCase(const MlpShape& shape, const reference::Mlp& mlp, Device device)
    : shape_(shape),
      x_(upload({mlp.x}, device)),
      gate_and_up_(upload({mlp.gate, mlp.up}, device)),
      down_(upload({mlp.down}, device)),
      out_(
          mlp.x, [&](const CheckedOutput::Rows& rows) { return mlp.result(rows); }, device) {}

ConstTensorView MlpCase::x() const { return x_.view(shape_.dtype, {shape_.tokens, shape_.hidden}); }

ConstTensorView MlpCase::gate_and_up() const {
  return gate_and_up_.view(shape_.dtype, {2 * shape_.intermediate, shape_.hidden});
}

ConstTensorView MlpCase::gate() const {
  return gate_and_up_.view(shape_.dtype, {shape_.intermediate, shape_.hidden});
}

ConstTensorView MlpCase::up() const {
  ConstTensorView view = gate();
  view.data = static_cast<const std::byte*>(view.data) + gate_and_up_.size() / 2;
  return view;
}

ConstTensorView MlpCase::down() const {
  return down_.view(shape_.dtype, {shape_.hidden, shape_.intermediate});
}

}  // namespace griffin::bench
