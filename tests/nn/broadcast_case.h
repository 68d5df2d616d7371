/// Cases of the operators that broadcast: their operands on a device, and their float64 results.
#pragma once

#include <array>
#include <string>

#include "griffin/nn.h"
#include "nn/strided_tensor.h"
#include "testing/row.h"

namespace griffin::test {

/// Of the two inputs and the result.
using Layouts = std::array<Layout, 3>;

struct AddCase {
  StridedTensor x;
  StridedTensor y;
  StridedTensor out;
  reference::Row expected;

  AddCase(DType dtype, const Dims& x_shape, const Dims& y_shape, Device device,
          const Layouts& layouts = {})
      : x(dtype, x_shape, device, layouts[0]),
        y(dtype, y_shape, device, layouts[1]),
        out(dtype, nn::add_shape(x_shape, y_shape), device, layouts[2]) {
    draw_inputs(1);
  }

  void draw_inputs(std::uint64_t seed) {
    const auto expanded = [&](StridedTensor& input) {
      const reference::row::Values values = input.fill_randomly(seed++).row(0);
      reference::row::Values all(out.view().numel());
      for (std::int64_t i = 0; i < std::ssize(all); ++i) {
        all[i] = values[broadcast_source(input.view().shape, out.view().shape, i)];
      }
      return all;
    };
    const reference::row::Values xs = expanded(x);
    expected = reference::row::add(xs, expanded(y), out.view().dtype);
  }

  void run(StreamView stream = {}) const { nn::add(x.view(), y.view(), out.view(), stream); }

  [[nodiscard]] std::string mismatches() const {
    return reference::find_mismatches(out.read(), {expected});
  }
};

struct MatmulCase {
  StridedTensor a;
  StridedTensor b;
  StridedTensor out;
  std::int64_t m;
  std::int64_t k;
  std::int64_t n;
  reference::Row expected;

  MatmulCase(DType dtype, const Dims& a_shape, const Dims& b_shape, Device device,
             const Layouts& layouts = {})
      : a(dtype, a_shape, device, layouts[0]),
        b(dtype, b_shape, device, layouts[1]),
        out(dtype, nn::matmul_shape(a_shape, b_shape), device, layouts[2]),
        m(a_shape.rank() > 1 ? a_shape[-2] : 1),
        k(a_shape[-1]),
        n(b_shape.rank() > 1 ? b_shape[-1] : 1) {
    draw_inputs(1);
  }

  void draw_inputs(std::uint64_t seed) {
    const reference::HostMatrix as = a.fill_randomly(seed);
    const reference::HostMatrix bs = b.fill_randomly(seed + 1);
    const Dims a_batch = batch_of(a.view().shape);
    const Dims b_batch = batch_of(b.view().shape);
    const Dims batch = nn::add_shape(a_batch, b_batch);
    expected.clear();
    for (std::int64_t i = 0; std::ssize(expected) < out.view().numel(); ++i) {
      const auto left = matrix_at(as, broadcast_source(a_batch, batch, i), m, k);
      const auto right = matrix_at(bs, broadcast_source(b_batch, batch, i), k, n);
      for (const reference::Row& row :
           reference::linear(reference::exact_rows(left), reference::transposed(right))) {
        expected.insert(expected.end(), row.begin(), row.end());
      }
    }
  }

  void run(const Workspace& workspace = {}, StreamView stream = {}) const {
    nn::matmul(a.view(), b.view(), out.view(), workspace, stream);
  }

  [[nodiscard]] std::string mismatches() const {
    return reference::find_mismatches(out.read(), {expected});
  }

 private:
  static Dims batch_of(const Dims& shape) {
    return Dims(std::span(shape.begin(), std::max(shape.rank() - 2, 0)));
  }

  static reference::HostMatrix matrix_at(const reference::HostMatrix& all, std::int64_t index,
                                         std::int64_t rows, std::int64_t columns) {
    const std::int64_t bytes = rows * columns * element_size(all.dtype);
    const auto first = all.bytes.begin() + index * bytes;
    return {all.dtype, rows, columns, {first, first + bytes}};
  }
};

}  // namespace griffin::test
