#include "numpy.h"

#include <array>
#include <bit>

#include "imported.h"

namespace griffin::python {
namespace {

/// NumPy has bfloat16 only through ml_dtypes.
constexpr std::array kNativeTypes{DType::float32, DType::uint8, DType::float16,
                                  DType::int64,   DType::int32, DType::boolean};

/// Filled on demand: a static's guard, held while Python code runs, could deadlock with the GIL.
nb::handle dtype_object(DType dtype) {
  static std::array<nb::handle, static_cast<std::size_t>(DType::boolean) + 1> objects;
  nb::handle& object = objects[static_cast<std::size_t>(dtype)];
  if (!object.is_valid())
    object = nb::module_::import_("numpy").attr("dtype")(name_of(dtype)).release();
  return object;
}

/// NumPy keeps one object for each type in the machine's byte order.
std::optional<DType> native_type_of(nb::handle array) {
  static const nb::handle attribute = PyUnicode_InternFromString("dtype");
  const nb::object object = nb::getattr(array, attribute);
  for (const DType dtype : kNativeTypes) {
    if (object.is(dtype_object(dtype))) return dtype;
  }
  return std::nullopt;
}

std::optional<TensorView> view_of(const Py_buffer& buffer, DType dtype) {
  const auto rank = static_cast<std::size_t>(buffer.ndim);
  if (rank > Dims::kMaxRank) return std::nullopt;
  Dims strides(std::span(buffer.strides, rank));
  const int shift = std::countr_zero(static_cast<std::size_t>(buffer.itemsize));
  for (int axis = 0; axis < buffer.ndim; ++axis) {
    if ((strides[axis] & (buffer.itemsize - 1)) != 0) return std::nullopt;
    strides[axis] >>= shift;
  }
  return TensorView(buffer.buf, dtype, Dims(std::span(buffer.shape, rank)), strides, Device::cpu());
}

}  // namespace

bool is_plain_numpy(nb::handle array) {
  static Imported type("numpy", "ndarray");
  return type.is(array.type());
}

std::optional<TensorView> numpy_view(nb::handle array, bool writable) {
  if (!is_plain_numpy(array)) return std::nullopt;
  const std::optional<DType> dtype = native_type_of(array);
  if (!dtype) return std::nullopt;
  Py_buffer buffer;
  if (PyObject_GetBuffer(array.ptr(), &buffer, PyBUF_STRIDES) != 0) throw nb::python_error();
  const auto view = writable && buffer.readonly != 0 ? std::nullopt : view_of(buffer, *dtype);
  PyBuffer_Release(&buffer);  // The memory is the array's own.
  return view;
}

nb::object numpy_empty(const nb::tuple& shape, DType dtype) {
  static nb::handle empty;
  if (!empty.is_valid()) empty = nb::object(nb::module_::import_("numpy").attr("empty")).release();
  return empty(shape, dtype_object(dtype));
}

nb::str name_of(DType dtype) {
  return nb::str(dtype == DType::boolean ? "bool" : to_string(dtype).c_str());
}

}  // namespace griffin::python
