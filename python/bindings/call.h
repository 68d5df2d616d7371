/// Takes Python arrays to the library, and its results back.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>

#include <optional>
#include <vector>

#include "gil.h"
#include "griffin/tensor.h"
#include "pytorch.h"

namespace griffin::python {

namespace nb = nanobind;

/// These three accept any object, so that `Call` can say what is wrong with one. They name its type
/// in the stub.
inline bool any_object(PyObject* /*object*/) { return true; }

class Array : public nb::object {
  NB_OBJECT_DEFAULT(Array, nb::object, "griffin._types.Array", any_object)
};

/// The array that leads a call, or one of the same kind.
class Lead : public nb::object {
  NB_OBJECT_DEFAULT(Lead, nb::object, "griffin._types.ArrayT", any_object)
};

class Weight : public nb::object {
  NB_OBJECT_DEFAULT(Weight, nb::object, "griffin._types.Array | PackedWeight", any_object)
};

/// One call of the library. It borrows the arrays, without a copy, for as long as it lasts. The
/// lead array's framework gives the stream, and allocates the results.
class Call {
 public:
  Call(const char* operation, const char* lead_name, nb::handle lead);

  [[nodiscard]] const char* operation() const { return operation_; }
  [[nodiscard]] const ConstTensorView& lead() const { return lead_view_; }

  ConstTensorView input(const char* name, nb::handle array);
  std::optional<ConstTensorView> optional_input(const char* name,
                                                const std::optional<Array>& array);
  TensorView output(const char* name, nb::handle array);

  struct Result {
    Lead array;
    TensorView view;
  };

  /// `out` if it is given, or else a new array of the lead's kind, on its device.
  Result result(DType dtype, const Dims& shape, const std::optional<Lead>& out = {});

  /// Runs `work(stream)` without the GIL. Ctrl-C stops it.
  template <class Work>
  void run(const Work& work) const {
    run_interruptibly([&](const WithoutGil& /*released*/) {
      work(stream_);
      if (waits_) synchronize(lead_view_.device, stream_);
    });
  }

 private:
  /// To `fill` is to write a new array, which is allowed even if its kind is immutable.
  enum class Access : std::uint8_t { read, write, fill };

  TensorView borrow(const char* name, nb::handle array, Access access);
  TensorView view_of(const char* name, nb::handle array, const nb::dlpack::dltensor& tensor) const;
  [[nodiscard]] nb::object empty(DType dtype, const Dims& shape) const;
  nb::object exported(const char* name, nb::handle array, Access access) const;
  DType dtype_of(const char* name, nb::handle array, nb::dlpack::dtype dtype) const;
  TensorView operand(const char* name, nb::handle array, Access access);

  const char* operation_;
  std::vector<nb::ndarray<nb::ro>> borrowed_;
  PlainTensors plain_tensors_;
  nb::handle lead_;
  ConstTensorView lead_view_;
  bool lead_is_plain_tensor_;
  StreamView stream_;
  bool waits_ = false;
};

/// Imports the Python half of `Call`, and makes griffin::Error reach Python as griffin.Error.
void prepare_calls();

}  // namespace griffin::python
