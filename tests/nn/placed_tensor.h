#pragma once

#include <array>
#include <functional>
#include <string_view>

#include "nn/common/matrix.h"
#include "support/guarded_buffer.h"
#include "testing/reference.h"

namespace griffin::test {

/// How a matrix lies in memory.
struct Placement {
  std::string_view name;
  std::int64_t row_gap = 0;       ///< Elements left out after each row.
  std::int64_t column_step = 1;   ///< As in x[:, ::2].
  std::int64_t misalignment = 0;  ///< In elements.
  bool transposed = false;
  bool reversed = false;  ///< The last row comes first.
};

inline constexpr Placement kDense{"dense"};
inline constexpr Placement kPadded{.name = "padded", .row_gap = 8};
inline constexpr std::array kOddPlacements{
    kPadded,
    Placement{.name = "oddly padded", .row_gap = 3},
    Placement{.name = "every other column", .column_step = 2},
    Placement{.name = "misaligned", .misalignment = 1},
    Placement{.name = "transposed", .transposed = true},
    Placement{.name = "reversed", .reversed = true}};

/// Fills `values` from `memory`, and fails the test if anything but those elements has been
/// written.
reference::HostMatrix read_elements(const GuardedBuffer& memory, reference::HostMatrix values,
                                    const std::function<std::int64_t(std::int64_t)>& byte_offset);

/// A matrix on any device, with poison in its gaps and around it.
class PlacedTensor {
 public:
  PlacedTensor(const reference::HostMatrix& values, Device device,
               const Placement& placement = kDense);

  /// All poison.
  static PlacedTensor output(DType dtype, std::int64_t rows, std::int64_t columns, Device device,
                             const Placement& placement = kDense);

  [[nodiscard]] const TensorView& view() const { return view_; }

  /// For the kernels themselves, which take kDense and kPadded.
  [[nodiscard]] nn::Matrix matrix() const {
    return {view_.data, view_.dtype, view_.shape[0], view_.shape[1], view_.strides[0]};
  }

  /// Fails the test if anything but the elements has been written.
  [[nodiscard]] reference::HostMatrix read() const;

 private:
  [[nodiscard]] std::int64_t byte_offset(std::int64_t index) const;

  GuardedBuffer memory_;
  TensorView view_;
  std::int64_t origin_ = 0;  ///< Of the first element, in elements.
};

}  // namespace griffin::test
