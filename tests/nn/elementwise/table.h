/// Every operator that turns a row into a row, behind one signature, beside its float64 result.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "griffin/nn.h"
#include "nn/backends.h"
#include "nn/placed_tensor.h"
#include "testing/row.h"

namespace griffin::test {

using reference::HostMatrix;
using reference::row::Values;

class RowTest : public BackendTest {
 protected:
  void SetUp() override { set_up_without_products(); }
};

/// Rounds `values` to the nearest, and deals them into `rows` rows.
HostMatrix matrix_of(DType dtype, const Values& values, std::int64_t rows = 1);

/// All the elements, row after row.
Values values_of(const HostMatrix& matrix);

/// A matrix of one row, as a vector.
TensorView as_vector(const PlacedTensor& row);

/// An operator takes those that it needs.
struct RowViews {
  TensorView x;
  TensorView y;
  TensorView weight;
  TensorView bias;
  TensorView out;
  StreamView stream{};
};

struct RowValues {
  DType dtype;
  Values x;
  Values y;
  Values weight;
  Values bias;
};

struct RowOperator {
  std::string_view name;
  void (*run)(const RowViews&);
  reference::Row (*exact)(const RowValues&);
};

std::span<const RowOperator> row_operators();
const RowOperator& row_operator(std::string_view name);

/// Operands on the host. All but `x` are random.
struct RowOperands {
  HostMatrix x;
  HostMatrix y = reference::random_matrix(x.dtype, x.rows, x.columns, 1, 2);
  HostMatrix weight = reference::random_matrix(x.dtype, 1, x.columns, 1, 3);
  HostMatrix bias = reference::random_matrix(x.dtype, 1, x.columns, 1, 4);

  /// Empty if every element of `result` is within the operator's error bound.
  [[nodiscard]] std::string mismatches(const RowOperator& op, const HostMatrix& result) const;
};

/// The operands on a device.
struct PlacedOperands {
  PlacedTensor x;
  PlacedTensor y;
  PlacedTensor weight;
  PlacedTensor bias;

  PlacedOperands(const RowOperands& operands, Device device, const Placement& placement = kDense);

  [[nodiscard]] RowViews views(const TensorView& out) const {
    return {x.view(), y.view(), as_vector(weight), as_vector(bias), out};
  }

  /// Runs `op` into a poisoned output.
  [[nodiscard]] HostMatrix result(const RowOperator& op, const Placement& placement = kDense) const;
};

/// Runs one operator on `x`, and compares.
std::string mismatches_of(std::string_view name, const HostMatrix& x, Device device);

}  // namespace griffin::test
