/// A short way for plain NumPy arrays. DLPack and _frameworks.py would double the cost of a small
/// call.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>

#include "griffin/tensor.h"

namespace griffin::python {

namespace nb = nanobind;

/// Not one of a subclass.
bool is_plain_numpy(nb::handle array);

/// The memory of a plain array, for as long as the caller holds it. Nothing if it is at all
/// unusual, which leaves it to DLPack.
std::optional<TensorView> numpy_view(nb::handle array, bool writable);

nb::object numpy_empty(const nb::tuple& shape, DType dtype);

/// As Python's array libraries spell it.
nb::str name_of(DType dtype);

}  // namespace griffin::python
