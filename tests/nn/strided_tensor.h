#pragma once

#include <cstdint>

#include "support/guarded_buffer.h"
#include "testing/reference.h"

namespace griffin::test {

/// How a tensor of any rank lies in memory.
enum class Layout : std::uint8_t {
  dense,
  padded,  ///< Eight elements are left out after each row.
  misaligned,
  transposed,  ///< Its last two axes are swapped.
  permuted,    ///< The two axes before its last are swapped, as heads and tokens often are.
  reversed,    ///< Its first axis runs backwards.
  sparse       ///< Every other element is left out.
};

inline constexpr int kLayouts = 7;

/// A tensor on any device, with poison in its gaps and around it.
class StridedTensor {
 public:
  /// All poison.
  StridedTensor(DType dtype, const Dims& shape, Device device, Layout layout = Layout::dense);

  [[nodiscard]] const TensorView& view() const { return view_; }

  /// Returns the values, in row-major order, as one row.
  reference::HostMatrix fill_randomly(std::uint64_t seed);

  /// As one row. Fails the test if anything but the elements has been written.
  [[nodiscard]] reference::HostMatrix read() const;

 private:
  [[nodiscard]] std::int64_t byte_offset(std::int64_t index) const;

  TensorView view_;
  GuardedBuffer memory_;
  std::int64_t origin_ = 0;  ///< Of the first element, in elements.
};

/// The row-major index in `shape` of what broadcasts to element `index` of `whole`.
std::int64_t broadcast_source(const Dims& shape, const Dims& whole, std::int64_t index);

}  // namespace griffin::test
