#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "arrow.h"
#include "call.h"
#include "cell.h"
#include "griffin/buffer.h"
#include "griffin/ec/types.h"

namespace griffin::python {

/// An operand of a curve call, as the contiguous values that the library takes. They may be secret:
/// no error shows a value, and a copy is wiped when this ends.
class Rows {
 public:
  enum class Kind : std::uint8_t {
    scalars,
    points,       ///< A list that mixes formats is compressed.
    full_points,  ///< Likewise, but never x-only.
    ecdsa_keys,   ///< Points, among which hybrid ones are allowed.
    bytes,        ///< Of `Spec::size`.
    messages,     ///< Of any sizes.
    integers,
  };

  struct Spec {
    const char* name;
    Kind kind;
    std::int64_t size = 0;
  };

  /// A value that could not be read, and is zeros instead.
  struct Fault {
    std::int64_t row;
    ec::Status status;
  };

  /// Whether `object` is one value, a list of them or an Arrow column, rather than an array.
  static bool is_plain(nb::handle object);

  /// A null or a value of the wrong length throws, unless `tolerant`.
  Rows(const char* operation, const Spec& spec, nb::handle object, Call& call, bool tolerant);

  [[nodiscard]] const ConstTensorView& view() const { return view_; }
  [[nodiscard]] const std::vector<Fault>& faults() const { return faults_; }

  /// Of messages that differ in size, whose view is then all their bytes. Otherwise there are none.
  [[nodiscard]] const std::vector<std::int64_t>& offsets() const { return offsets_; }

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

  /// Calls `visit(row, cell)` for each of `size_` values.
  template <class Visit>
  void for_each_cell(const Visit& visit) const;

  [[nodiscard]] bool is_point_size(std::int64_t size) const;
  [[nodiscard]] std::int64_t choose_width();
  void encode_cell(std::int64_t row, const Cell& cell, std::uint8_t* to, std::int64_t width);
  bool encode_as_compressed(std::int64_t row, const Cell& cell, std::uint8_t* to);
  void compress_the_rest();
  void refuse(std::int64_t row, const Cell& cell, std::int64_t width);

  const char* operation_;
  Spec spec_;
  bool tolerant_;
  nb::object list_;
  std::optional<ArrowColumn> arrow_;
  std::int64_t size_ = 0;
  std::vector<Fault> faults_;
  std::vector<std::int64_t> offsets_;
  std::vector<std::uint8_t> uncompressed_;  ///< Those of a list that mixes formats,
  std::vector<std::int64_t> their_rows_;    ///< and where they belong.
  WipedBuffer copy_;
  ConstTensorView view_;
};

}  // namespace griffin::python
