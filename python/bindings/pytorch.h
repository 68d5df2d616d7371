/// A short way for plain PyTorch tensors, through DLPack's C exchange API. Capsules and
/// _frameworks.py would cost several times what one of PyTorch's own operators does.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <cstdint>
#include <optional>

#include "griffin/tensor.h"

namespace griffin::python {

namespace nb = nanobind;

/// Serves one call, for which it asks once what PyTorch has switched on.
class PlainTensors {
 public:
  /// A torch.Tensor or a Parameter, and none of their subclasses.
  static bool includes(nb::handle array);

  /// The memory of a plain tensor, for as long as the caller holds it. Nothing if it is at all
  /// unusual, which leaves it to `PyTorch.export` to refuse.
  std::optional<nb::dlpack::dltensor> borrow(nb::handle array, bool writing);

  /// Likewise for what `empty` has just made.
  [[nodiscard]] std::optional<nb::dlpack::dltensor> borrow_new(nb::handle array) const;

  /// These serve once a plain tensor has been borrowed.
  static StreamView stream(Device device);
  static nb::object empty_like(nb::handle tensor);
  static nb::object empty(nb::handle like, const nb::tuple& shape);

  /// Whether a tensor has been seen, and PyTorch runs its operators as they come.
  [[nodiscard]] bool are_served() const { return mode_ > Mode::traced; }

 private:
  /// The numbers are those of `PyTorch.mode`.
  enum class Mode : std::int8_t { unknown = -1, traced, without_gradients, with_gradients };

  Mode mode_ = Mode::unknown;
};

void bind_pytorch(nb::module_& module);

}  // namespace griffin::python
