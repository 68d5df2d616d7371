#include "cell.h"

#include <array>
#include <cmath>
#include <cstring>
#include <string_view>

#include "griffin/ec/types.h"
#include "imported.h"
#include "numpy.h"

namespace griffin::python {
namespace {

/// The stable ABI reads a long int only through `to_bytes`, so the copy that that makes is wiped.
/// One that is too long would be freed half written, but a negative int is refused before that.
void spell_scalar(nb::handle integer, std::uint8_t* bytes) {
  static const nb::handle to_bytes = nb::getattr(nb::handle(&PyLong_Type), "to_bytes").release();
  static const nb::handle size = nb::int_(ec::kScalarSize).release();
  static const nb::handle limit = (nb::int_(1) << nb::int_(8 * ec::kScalarSize)).release();
  const std::array arguments{integer.ptr(), size.ptr()};
  const nb::object spelled =
      nb::steal(integer < limit ? PyObject_Vectorcall(to_bytes.ptr(), arguments.data(),
                                                      arguments.size(), nullptr)
                                : nullptr);
  if (!spelled.is_valid()) {
    if (PyErr_ExceptionMatches(PyExc_MemoryError) != 0) throw nb::python_error();
    PyErr_Clear();
    std::memset(bytes, 0xFF, ec::kScalarSize);
    return;
  }
  auto* const copy = reinterpret_cast<std::uint8_t*>(PyBytes_AsString(spelled.ptr()));
  copy_secret(bytes, copy, ec::kScalarSize);
  explicit_bzero(copy, ec::kScalarSize);
}

/// For the int that `__index__` has just made, which would else be freed with the key in it.
void wipe_if_unshared(nb::handle integer) {
  if (Py_REFCNT(integer.ptr()) != 1) return;
  const auto head = nb::cast<std::size_t>(integer.type().attr("__basicsize__"));
  const auto whole = nb::cast<std::size_t>(integer.attr("__sizeof__")());
  explicit_bzero(reinterpret_cast<char*>(integer.ptr()) + head, whole - head);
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
  static Imported pandas_null("pandas", "NA");
  return object == Py_None || (PyFloat_Check(object) && std::isnan(PyFloat_AsDouble(object))) ||
         pandas_null.is(object);
}

bool is_numpy_void(nb::handle object) {
  static Imported type("numpy", "void");
  return type.is(object.type());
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
  } else if ((buffer_.itemsize == 1 && buffer_.ndim == 1) || is_numpy_void(object)) {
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

std::string Cell::type_name() const {
  if (object_.is_valid()) return nb::inst_name(object_).c_str();
  return type_ == Type::hex ? "string" : "binary";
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
