/// a·P + b·G, which every check of a signature comes down to, as two multiplications. With a wide
/// table b·G is a sixteenth of the work, so sharing doublings with it would save next to nothing.
#pragma once

#include <array>

#include "ec/ops/operation.h"

namespace griffin::ec {

/// Its temporaries, which follow a job's operands.
class DoubleProduct {
  using Type = ColumnSpec::Type;
  using Role = ColumnSpec::Role;

 public:
  enum Index : std::uint8_t { points, a, b, partial, point_status, sums, sum_status };
  static constexpr std::array kTemporaries{
      ColumnSpec{"points", Type::point, Role::temporary},
      ColumnSpec{"a", Type::scalar, Role::temporary},
      ColumnSpec{"b", Type::scalar, Role::temporary},
      ColumnSpec{"partial", Type::point, Role::temporary},
      ColumnSpec{"point_status", Type::status, Role::temporary},
      ColumnSpec{"sums", Type::bytes, Role::temporary, !kSecret, point_size(Format::compressed)},
      ColumnSpec{"sum_status", Type::status, Role::temporary}};
  static constexpr std::array kForms{Form::variable_base, Form::fixed_base_add};

  template <std::size_t N>
  static constexpr auto after(const std::array<ColumnSpec, N>& operands) {
    std::array<ColumnSpec, N + kTemporaries.size()> columns{};
    std::ranges::copy(kTemporaries, std::ranges::copy(operands, columns.begin()).out);
    return columns;
  }

  explicit DoubleProduct(const Job& job)
      : temporaries({job.rows, {job.list.end() - kTemporaries.size(), job.list.end()}}) {}

  /// a·P. An invalid P leaves a partial result that is invalid too.
  [[nodiscard]] Multiplication first(InputColumn given, Format format) const {
    Multiplication product =
        temporaries.with_points(Form::variable_base, points, a, partial, point_status);
    product.points = given;
    product.point_format = format;
    return product;
  }

  /// That plus b·G.
  [[nodiscard]] Multiplication second() const {
    return temporaries.with_points(Form::fixed_base_add, partial, b, sums, sum_status);
  }

  Job temporaries;
};

/// The status of a verification, from that of its signature's form and of `DoubleProduct::second`.
GRIFFIN_HOST_DEVICE Status verdict_of(Status form, Status sum, bool matches) {
  if (sum == Status::invalid_point) return sum;
  if (form != Status::ok) return form;
  return sum == Status::ok && matches ? Status::ok : Status::wrong_signature;
}

}  // namespace griffin::ec
