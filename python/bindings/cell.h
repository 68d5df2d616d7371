/// One value of a list or a column, and copying it. It may be a secret, so only its type and length
/// decide a branch, and no copy is left behind.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace griffin::python {

namespace nb = nanobind;

/// Python's or NumPy's, but not an array of one element.
bool is_integer(nb::handle object);

/// A byte at a time. `memcpy` would leave a whole key in a vector register, which a signal or the
/// dynamic linker then saves on the stack.
void copy_secret(volatile std::uint8_t* to, const std::uint8_t* from, std::int64_t size,
                 std::int64_t step = 1);

class Cell {
 public:
  enum class Type : std::uint8_t { null, bytes, hex, other };

  /// None, NaN and pandas' NA are null. The object must outlive the cell.
  explicit Cell(nb::handle object);
  Cell(std::optional<std::span<const std::uint8_t>> value, bool is_text);
  Cell(const Cell&) = delete;
  Cell& operator=(const Cell&) = delete;
  ~Cell() { PyBuffer_Release(&buffer_); }

  [[nodiscard]] Type type() const { return type_; }
  [[nodiscard]] std::string type_name() const;

  /// The bytes that it has or spells.
  [[nodiscard]] std::int64_t size() const {
    return std::ssize(value_) / (type_ == Type::hex ? 2 : 1);
  }

  /// Writes `size()` bytes. False if it is text that is not pairs of hex digits.
  [[nodiscard]] bool write(std::uint8_t* to) const;

  // These two return false if it is no integer. One that does not fit is written as all ones, which
  // fails its row like any other that is out of range.
  [[nodiscard]] bool write_scalar(std::uint8_t* to) const;
  [[nodiscard]] bool write_int64(std::uint8_t* to) const;

 private:
  void take_text(std::span<const std::uint8_t> text);
  [[nodiscard]] nb::object as_int() const;

  Type type_ = Type::other;
  std::span<const std::uint8_t> value_;
  nb::handle object_;
  Py_buffer buffer_{};
};

}  // namespace griffin::python
