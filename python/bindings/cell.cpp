#include "cell.h"

#include <cmath>
#include <cstring>
#include <string_view>

#include "griffin/ec/types.h"
#include "numpy.h"

namespace griffin::python {
namespace {

/// `int.to_bytes` would leave a copy that nobody can wipe.
void spell_scalar(nb::handle integer, std::uint8_t* bytes) {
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

/// A hex digit's value, or else 16 or more, with no branch or table.
unsigned nibble_of(int character) {
  const int digit = character - '0';
  const int letter = (character | 0x20) - 'a';
  const int not_digit = (digit | (9 - digit)) >> 8;
  const int not_letter = (letter | (5 - letter)) >> 8;
  return (digit & ~not_digit) | ((letter + 10) & ~not_letter) | (16 & not_digit & not_letter);
}

bool is_null(PyObject* object) {
  return object == Py_None || (PyFloat_Check(object) && std::isnan(PyFloat_AS_DOUBLE(object))) ||
         std::string_view(Py_TYPE(object)->tp_name) == "NAType";
}

}  // namespace

// Newer NumPy's integers have `__dlpack__` too.
bool is_integer(nb::handle object) {
  if (PyIndex_Check(object.ptr()) == 0 || is_plain_numpy(object)) return false;
  return !nb::hasattr(object, "__dlpack__") ||
         nb::isinstance(object, nb::module_::import_("numbers").attr("Integral"));
}

void copy_secret(volatile std::uint8_t* to, const std::uint8_t* from, std::int64_t size,
                 std::int64_t step) {
  for (std::int64_t i = 0; i < size; ++i) to[i] = from[i * step];
}

Cell::Cell(nb::handle object) : object_(object) {
  PyObject* const pointer = object.ptr();
  if (PyLong_Check(pointer)) return;
  if (PyUnicode_Check(pointer)) {
    Py_ssize_t size = 0;
    const char* const text = PyUnicode_AsUTF8AndSize(pointer, &size);  // ASCII is not copied.
    if (text == nullptr) PyErr_Clear();
    const std::string_view view = text != nullptr ? std::string_view(text, size) : "?";
    take_text({reinterpret_cast<const std::uint8_t*>(view.data()), view.size()});
  } else if (!PyBytes_Check(pointer) && is_null(pointer)) {
    type_ = Type::null;
  } else if (PyObject_GetBuffer(pointer, &buffer_, PyBUF_ND) != 0) {
    PyErr_Clear();
  } else if ((buffer_.itemsize == 1 && buffer_.ndim == 1) ||
             std::string_view(type_name()) == "numpy.void") {
    type_ = Type::bytes;
    value_ = {static_cast<const std::uint8_t*>(buffer_.buf), static_cast<std::size_t>(buffer_.len)};
  }
}

Cell::Cell(std::optional<std::span<const std::uint8_t>> value, bool is_text)
    : type_(value ? Type::bytes : Type::null) {
  if (!value) return;
  value_ = *value;
  if (is_text) take_text(*value);
}

void Cell::take_text(std::span<const std::uint8_t> text) {
  type_ = Type::hex;
  const bool has_prefix = text.size() >= 2 && (text[1] | 0x20) == 'x' && text[0] == '0';
  value_ = text.subspan(has_prefix ? 2 : 0);
}

const char* Cell::type_name() const {
  return object_.is_valid()   ? Py_TYPE(object_.ptr())->tp_name
         : type_ == Type::hex ? "string"
                              : "binary";
}

bool Cell::write(std::uint8_t* to) const {
  if (type_ == Type::bytes) {
    copy_secret(to, value_.data(), size());
    return true;
  }
  unsigned seen = 0;
  for (std::int64_t i = 0; i < size(); ++i) {
    const unsigned high = nibble_of(value_[2 * i]);
    const unsigned low = nibble_of(value_[2 * i + 1]);
    static_cast<volatile std::uint8_t&>(to[i]) = static_cast<std::uint8_t>(high << 4 | low);
    seen |= high | low;
  }
  return seen < 16 && value_.size() % 2 == 0;
}

/// For such as NumPy's integers.
nb::object Cell::as_int() const {
  if (!object_.is_valid() || PyIndex_Check(object_.ptr()) == 0) return {};
  nb::object integer = nb::steal(PyNumber_Index(object_.ptr()));
  if (integer.is_valid()) return integer;
  if (PyErr_ExceptionMatches(PyExc_Exception) == 0) throw nb::python_error();  // Such as Ctrl-C.
  PyErr_Clear();
  return {};
}

bool Cell::write_scalar(std::uint8_t* to) const {
  const nb::object integer = as_int();
  if (!integer.is_valid()) return false;
  spell_scalar(integer, to);
  wipe_if_unshared(integer);
  return true;
}

bool Cell::write_int64(std::uint8_t* to) const {
  const nb::object integer = as_int();
  if (!integer.is_valid()) return false;
  int overflow = 0;
  const std::int64_t value = PyLong_AsLongLongAndOverflow(integer.ptr(), &overflow);
  std::memcpy(to, &value, sizeof(value));
  return true;
}

}  // namespace griffin::python
