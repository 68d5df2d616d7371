#include "ec/run/shapes.h"

#include <algorithm>
#include <functional>

#include "core/arguments.h"
#include "core/fail.h"

namespace griffin::ec {
namespace {

Format format_of(std::string_view operation, std::string_view name, const Dims& shape) {
  if (shape.rank() == 1 || shape.rank() == 2) {
    if (const std::optional<Format> format = format_of_width(shape[-1])) return *format;
  }
  core::fail(
      operation,
      "{} has shape {}, but must have [rows, width] or [width], with a width of 33, 65 or 32", name,
      to_string(shape));
}

/// Whether a value is one element, which then has no dimension.
bool is_flat(const ColumnSpec& spec) {
  using enum ColumnSpec::Type;
  return spec.type == integer || spec.type == offsets || spec.width(Format::xonly) == 1;
}

bool is_list(const ColumnSpec& spec) {
  return spec.role == ColumnSpec::Role::groups || spec.role == ColumnSpec::Role::list;
}

Dims shape_of(const ColumnSpec& spec, const core::Column& column, std::int64_t rows) {
  if (column.is_shared && !is_list(spec)) return is_flat(spec) ? Dims{} : Dims{column.width};
  const std::int64_t values = is_list(spec) ? column.count : rows + (column.has_end ? 1 : 0);
  return is_flat(spec) ? Dims{values} : Dims{values, column.width};
}

/// Checks an input's rank, but not yet its rows.
core::Column to_column(std::string_view operation, const ColumnSpec& spec,
                       const ConstTensorView& view, Format format) {
  const bool is_input = spec.role != ColumnSpec::Role::output;
  const int rank = view.shape.rank();
  if (is_input && spec.type == ColumnSpec::Type::point) {
    format = format_of(operation, spec.name, view.shape);
  }
  core::Column column = spec.column(format);
  column.data = const_cast<void*>(view.data);
  if (spec.type == ColumnSpec::Type::integer) column.width = element_size(view.dtype);
  if (spec.type == ColumnSpec::Type::message && rank > 0) column.width = view.shape[-1];
  if (is_list(spec) && rank > 0) {
    column.is_shared = true;
    column.count = view.shape[0];
  }
  if (!is_input || rank == shape_of(spec, column, 0).rank()) return column;

  const bool may_be_shared = spec.role == ColumnSpec::Role::broadcast;
  column.is_shared = may_be_shared;
  const Dims one_row = shape_of(spec, column, 0);
  if (rank == one_row.rank()) return column;
  core::fail(operation, "{} has shape {}, but must have [rows{}]{}", spec.name,
             to_string(view.shape),
             column.has_end  ? " + 1"
             : is_flat(spec) ? ""
                             : fmt::format(", {}", column.width),
             may_be_shared ? " or " + to_string(one_row) : "");
}

/// With its offsets at hand, a column of groups can be cut wherever the rows are.
void attach_offsets(const Operation& operation, core::Columns& columns) {
  const auto specs = operation.operands();
  const auto ends = std::ranges::find(columns.list, true, &core::Column::has_end);
  if (ends == columns.list.end()) return;
  const auto spec = std::ranges::find(specs, ColumnSpec::Role::groups, &ColumnSpec::role);
  core::Column& groups = columns.list[spec - specs.begin()];
  const std::span offsets(static_cast<const std::int64_t*>(ends->data), columns.rows + 1);
  if (offsets.front() != 0 || offsets.back() != groups.count) {
    core::fail(operation.name,
               "offsets run from {} to {}, but must run from 0 to {}, the length of {}",
               offsets.front(), offsets.back(), groups.count, spec->name);
  }
  if (const auto peak = std::ranges::adjacent_find(offsets, std::greater());
      peak != offsets.end()) {
    core::fail(operation.name, "offsets fall from {} to {} after index {}", peak[0], peak[1],
               peak - offsets.begin());
  }
  groups.is_shared = false;
  groups.offsets = offsets.data();
}

}  // namespace

core::Columns make_columns(const Operation& operation,
                           std::span<const std::optional<ConstTensorView>> views, Format format) {
  core::Columns columns;
  std::optional<std::int64_t> rows;  // Those of the first operand that has any.
  for (std::size_t i = 0; i < views.size(); ++i) {
    const core::Column& column = columns.list.emplace_back(
        views[i] ? to_column(operation.name, operation.columns[i], *views[i], format)
                 : core::Column{});
    if (rows || !views[i] || column.is_shared) continue;
    rows = views[i]->shape.rank() > 0 ? views[i]->shape[0] : 1;
    if (column.has_end) rows = std::max<std::int64_t>(*rows - 1, 0);
  }
  columns.rows = rows.value_or(0);
  for (std::size_t i = 0; i < views.size(); ++i) {
    if (!views[i]) continue;
    const ColumnSpec& spec = operation.columns[i];
    core::check_shape(operation.name, spec.name, *views[i],
                      shape_of(spec, columns.list[i], columns.rows));
  }
  if (views.front()->device.is_cpu()) attach_offsets(operation, columns);
  return columns;
}

}  // namespace griffin::ec
