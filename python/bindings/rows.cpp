#include "rows.h"

#include <cstring>
#include <utility>

#include "fail.h"
#include "griffin/ec.h"
#include "numpy.h"

namespace griffin::python {
namespace {

constexpr std::int64_t kRowsBetweenSignalChecks = 4096;

bool is_list(nb::handle object) {
  return PyList_Check(object.ptr()) || PyTuple_Check(object.ptr()) || PyRange_Check(object.ptr());
}

/// Python's or NumPy's, but not an array of one element. Newer NumPy's have `__dlpack__` too.
bool is_integer(nb::handle object) {
  if (PyIndex_Check(object.ptr()) == 0 || is_plain_numpy(object)) return false;
  return !nb::hasattr(object, "__dlpack__") ||
         nb::isinstance(object, nb::module_::import_("numbers").attr("Integral"));
}

/// The contents of bytes, a bytearray or the like, where they lie.
class Bytes {
 public:
  explicit Bytes(nb::handle object) {
    if (PyObject_GetBuffer(object.ptr(), &buffer_, PyBUF_ND) != 0) PyErr_Clear();
  }
  Bytes(const Bytes&) = delete;
  Bytes& operator=(const Bytes&) = delete;
  ~Bytes() { PyBuffer_Release(&buffer_); }

  [[nodiscard]] bool valid() const {
    return buffer_.obj != nullptr && buffer_.itemsize == 1 && buffer_.ndim == 1;
  }
  [[nodiscard]] const std::uint8_t* data() const { return static_cast<std::uint8_t*>(buffer_.buf); }
  [[nodiscard]] std::int64_t size() const { return buffer_.len; }

 private:
  Py_buffer buffer_{};
};

/// A byte at a time. `memcpy` would leave a whole key in a vector register, which a signal or the
/// dynamic linker then saves on the stack.
void copy_secret(volatile std::uint8_t* to, const std::uint8_t* from, std::int64_t size,
                 std::int64_t step = 1) {
  for (std::int64_t i = 0; i < size; ++i) to[i] = from[i * step];
}

/// `int.to_bytes` would leave a copy that nobody can wipe. An integer that does not fit becomes a
/// scalar that is out of range, so that it fails its row like any other.
void write_scalar(nb::handle integer, std::uint8_t* bytes) {
#if PY_VERSION_HEX >= 0x030D0000
  const auto needed =
      PyLong_AsNativeBytes(integer.ptr(), bytes, ec::kScalarSize,
                           Py_ASNATIVEBYTES_BIG_ENDIAN | Py_ASNATIVEBYTES_UNSIGNED_BUFFER |
                               Py_ASNATIVEBYTES_REJECT_NEGATIVE);
  if (needed >= 0 && needed <= ec::kScalarSize) return;
#else
  auto* const value = reinterpret_cast<PyLongObject*>(integer.ptr());
  if (_PyLong_AsByteArray(value, bytes, ec::kScalarSize, /*little_endian=*/0, /*is_signed=*/0) == 0)
    return;
#endif
  PyErr_Clear();
  std::memset(bytes, 0xFF, ec::kScalarSize);
}

/// For the int that `__index__` has just made, which would else be freed with the key in it.
void wipe_if_unshared(nb::handle integer) {
  if (Py_REFCNT(integer.ptr()) != 1) return;
  const auto bits = nb::cast<std::int64_t>(integer.attr("bit_length")());
  const std::int64_t digits = (bits + PyLong_SHIFT - 1) / PyLong_SHIFT;
  explicit_bzero(reinterpret_cast<char*>(integer.ptr()) + PyLong_Type.tp_basicsize,
                 digits * PyLong_Type.tp_itemsize);
}

/// Points have the width of the first.
std::int64_t point_width(nb::handle values) {
  if (nb::len(values) > 0) {
    const Bytes first(values[0]);
    for (const auto format : {ec::Format::uncompressed, ec::Format::xonly}) {
      if (first.size() == point_size(format)) return first.size();
    }
  }
  return point_size(ec::Format::compressed);
}

}  // namespace

Rows::WipedBuffer::~WipedBuffer() {
  if (written > 0) explicit_bzero(data(), written);
}

std::uint8_t* Rows::WipedBuffer::append(std::int64_t width) {
  return static_cast<std::uint8_t*>(data()) + std::exchange(written, written + width);
}

bool Rows::is_plain(nb::handle object) {
  PyObject* const pointer = object.ptr();
  return is_list(object) || is_integer(object) || PyBytes_Check(pointer) ||
         PyByteArray_Check(pointer) || PyMemoryView_Check(pointer);
}

Rows::Rows(const char* operation, Kind kind, nb::handle object, Call& call)
    : operation_(operation),
      kind_(kind),
      view_(is_plain(object) ? encode(object) : gather(call.input(name(), object))) {}

/// Any other array that is not contiguous is left for the library to refuse.
ConstTensorView Rows::gather(const ConstTensorView& array) {
  const int rank = array.shape.rank();
  if (array.is_contiguous() || array.device.is_cuda() || array.dtype != DType::uint8 || rank > 2) {
    return array;
  }
  copy_ = Buffer(array.numel());
  const std::int64_t width = array.shape[-1];
  const std::int64_t rows = array.numel() / width;
  const std::int64_t pitch = array.strides[0];
  const std::int64_t step = array.strides[-1];
  const auto* const from = static_cast<const std::uint8_t*>(array.data);
  for (std::int64_t row = 0; row < rows; ++row) {
    if (row % kRowsBetweenSignalChecks == 0) check_signals();
    copy_secret(copy_.append(width), from + row * pitch, width, step);
  }
  return copy_.view(DType::uint8, array.shape);
}

ConstTensorView Rows::encode(nb::handle object) {
  const nb::object values = is_list(object) ? nb::borrow(object) : nb::make_tuple(object);
  const auto rows = static_cast<std::int64_t>(nb::len(values));
  const std::int64_t width = kind_ == Kind::scalars ? ec::kScalarSize : point_width(values);
  copy_ = Buffer(rows * width);
  std::int64_t row = 0;
  for (const nb::handle value : values) {
    if (row % kRowsBetweenSignalChecks == 0) check_signals();
    if (row++ == rows) break;
    encode_value(value, row - 1, width);
  }
  // A signal handler or an `__index__` may have changed it, or let another thread do so.
  if (row != rows) fail(operation_, "{} changed its length while it was read", name());
  return copy_.view(DType::uint8, is_list(object) ? Dims{rows, width} : Dims{width});
}

void Rows::encode_value(nb::handle value, std::int64_t row, std::int64_t width) {
  std::uint8_t* const to = copy_.append(width);
  const bool scalar = kind_ == Kind::scalars;
  if (scalar && PyLong_Check(value.ptr())) return write_scalar(value, to);

  if (const Bytes bytes(value); bytes.valid()) {
    if (bytes.size() != width) {
      fail(operation_, "row {} of {} has {} bytes, but must have {}", row, name(), bytes.size(),
           scalar || row > 0 ? std::to_string(width) : "33, 65 or 32");
    }
    return copy_secret(to, bytes.data(), width);
  }
  // Such as one of NumPy's integers.
  if (scalar && PyIndex_Check(value.ptr()) != 0) {
    const nb::object integer = nb::steal(PyNumber_Index(value.ptr()));
    if (integer.is_valid()) {
      write_scalar(integer, to);
      return wipe_if_unshared(integer);
    }
    if (PyErr_ExceptionMatches(PyExc_Exception) == 0) throw nb::python_error();  // Such as Ctrl-C.
    PyErr_Clear();
  }
  throw nb::type_error(fmt::format("{}: row {} of {} is of type {}, but must be {}", operation_,
                                   row, name(), Py_TYPE(value.ptr())->tp_name,
                                   scalar ? "int or bytes" : "bytes")
                           .c_str());
}

}  // namespace griffin::python
