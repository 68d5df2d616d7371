#pragma once

#include <cstdint>

#include "call.h"
#include "griffin/buffer.h"

namespace griffin::python {

/// The scalars or points of a curve call, as the contiguous bytes that the library takes. They may
/// be secret: no error shows a value, and a copy is wiped when this ends.
class Rows {
 public:
  enum class Kind : std::uint8_t { scalars, points };

  /// Whether `object` is one value or a list of them, rather than an array.
  static bool is_plain(nb::handle object);

  Rows(const char* operation, Kind kind, nb::handle object, Call& call);

  [[nodiscard]] const ConstTensorView& view() const { return view_; }

 private:
  /// Only what was written is wiped, so an interrupted copy does not touch all its pages.
  struct WipedBuffer : Buffer {
    using Buffer::operator=;
    ~WipedBuffer();

    /// The next `width` bytes.
    std::uint8_t* append(std::int64_t width);

    std::int64_t written = 0;
  };

  ConstTensorView gather(const ConstTensorView& array);
  ConstTensorView encode(nb::handle object);
  void encode_value(nb::handle value, std::int64_t row, std::int64_t width);
  [[nodiscard]] const char* name() const { return kind_ == Kind::scalars ? "scalars" : "points"; }

  const char* operation_;
  Kind kind_;
  WipedBuffer copy_;
  ConstTensorView view_;
};

}  // namespace griffin::python
