/// What describes a curve operation. Checking its arguments, planning, moving rows to a GPU,
/// sharing them among devices and verifying all follow from this, so nothing in run/ knows any
/// operation.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>

#include "core/columns.h"
#include "ec/ops/groups.h"
#include "ec/ops/multiplier.h"

namespace griffin::ec {

struct ColumnSpec {
  enum class Type : std::uint8_t {
    scalar,
    /// An input's width gives its format. An output has `Options::format`, and a temporary is
    /// uncompressed.
    point,
    status,
    bytes,
    message,  ///< Bytes of any one length.
    integer,  ///< int32 or int64.
    offsets,  ///< Of the column whose role is `groups`.
  };

  enum class Role : std::uint8_t {
    input,
    broadcast,  ///< An input of which one row may serve all.
    groups,     ///< An input with any number of values a row.
    list,       ///< An input with any number of values, which all rows share.
    output,
    temporary,         ///< Passes values between steps, in the scratch of the device that computes.
    shared_temporary,  ///< One value for all rows. These come last.
  };

  std::string_view name;  ///< As the public function calls it.
  Type type;
  Role role;
  bool is_secret = false;
  /// Of a row of `Type::bytes`. A column that is one byte wide is a tensor of shape [rows].
  std::int64_t size = 0;

  [[nodiscard]] constexpr std::int64_t width(Format format) const {
    if (type == Type::point) return point_size(format);
    if (type == Type::integer || type == Type::offsets) return sizeof(std::int64_t);
    return type == Type::scalar ? kScalarSize : type == Type::status ? 1 : size;
  }

  /// Whether a row's bytes depend on the call, beyond its formats.
  [[nodiscard]] constexpr bool is_unbounded() const {
    return type == Type::message || role == Role::groups || role == Role::list;
  }

  /// With no memory yet.
  [[nodiscard]] core::Column column(Format format) const {
    return {.width = width(format),
            .is_output = role >= Role::output,
            .is_secret = is_secret,
            .is_shared = role == Role::shared_temporary,
            .has_end = type == Type::offsets};
  }
};

inline constexpr bool kSecret = true;

/// Checked columns, in the order of their specs.
class Job : public core::Columns {
 public:
  explicit Job(core::Columns columns) : core::Columns(std::move(columns)) {}

  /// False for an operand that the caller left out.
  [[nodiscard]] bool has(int column) const { return list[column].width > 0; }

  [[nodiscard]] InputColumn input(int column) const {
    return {list[column].row(0), list[column].stride()};
  }
  [[nodiscard]] std::uint8_t* output(int column) const { return list[column].row(0); }
  [[nodiscard]] Status* statuses(int column) const {
    return static_cast<Status*>(list[column].data);
  }
  [[nodiscard]] Format format(int points) const { return *format_of_width(list[points].width); }

  [[nodiscard]] Groups groups(int values, int offsets) const {
    const core::Column& column = list[values];
    core::Range held{0, column.count};
    if (column.offsets != nullptr) held = {column.offsets[0], column.offsets[rows]};
    return {column.row(0), column.width, static_cast<const std::int64_t*>(list[offsets].data),
            held};
  }

  /// The sums of groups, on columns by their index.
  [[nodiscard]] Summation summation(int points, int offsets, int out, int status) const {
    return {rows,        groups(points, offsets), format(points), format(out),
            output(out), statuses(status)};
  }

  /// k·G.
  [[nodiscard]] Multiplication fixed_base(int scalars, int out, int status) const {
    return {.form = Form::fixed_base,
            .out_format = format(out),
            .rows = rows,
            .scalars = input(scalars),
            .out = output(out),
            .status = statuses(status)};
  }

  /// k·P or P + k·G.
  [[nodiscard]] Multiplication with_points(Form form, int points, int scalars, int out,
                                           int status) const {
    Multiplication product = fixed_base(scalars, out, status);
    product.form = form;
    product.point_format = format(points);
    product.points = input(points);
    return product;
  }
};

struct Operation {
  std::string_view name;                ///< Of its public function, and its key in the tuning file.
  std::span<const ColumnSpec> columns;  ///< Inputs, then outputs, then temporaries.
  std::span<const Form> forms;          ///< Those that its steps use.

  /// Computes or queues every row. The columns are in the memory of the context's device.
  void (*steps)(const Job& job, const Context& context);

  /// The same for one row by libsecp256k1, with no temporaries. Results are checked against it.
  void (*oracle)(const Job& job);

  /// Without a secret, `Options::constant_time` means nothing to it.
  [[nodiscard]] bool has_secret() const {
    return std::ranges::any_of(columns, &ColumnSpec::is_secret);
  }

  /// The columns that a caller passes.
  [[nodiscard]] std::span<const ColumnSpec> operands() const {
    return {columns.begin(),
            std::ranges::find(columns, ColumnSpec::Role::temporary, &ColumnSpec::role)};
  }
};

/// From a struct that has each member, as the files in this folder do.
template <class Definition>
constexpr Operation make_operation() {
  return {Definition::kName, Definition::kColumns, Definition::kForms, Definition::steps,
          Definition::oracle};
}

}  // namespace griffin::ec
