#include "nn/elementwise/table.h"

#include <algorithm>
#include <cstring>

#include "core/float16.h"

namespace griffin::test {
namespace {

namespace exact = reference::row;

constexpr float kEps = 1e-5F;
constexpr float kLargeEps = 0.25F;

template <class Element>
void round_into(double value, std::byte* element) {
  const auto rounded = core::narrow<Element>(static_cast<float>(value));
  std::memcpy(element, &rounded, sizeof rounded);
}

Values rounded_sum(const RowValues& in) {
  Values sum = in.x;
  for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += in.y[i];
  return matrix_of(in.dtype, sum).row(0);
}

constexpr RowOperator kOperators[] = {
    {"relu", [](const RowViews& v) { nn::relu(v.x, v.out, v.stream); },
     [](const RowValues& in) { return exact::relu(in.x, in.dtype); }},
    {"silu", [](const RowViews& v) { nn::silu(v.x, v.out, v.stream); },
     [](const RowValues& in) { return exact::silu(in.x, in.dtype); }},
    {"gelu", [](const RowViews& v) { nn::gelu(v.x, v.out, {}, v.stream); },
     [](const RowValues& in) { return exact::gelu(in.x, in.dtype); }},
    {"gelu tanh",
     [](const RowViews& v) { nn::gelu(v.x, v.out, {nn::GeluApproximation::tanh}, v.stream); },
     [](const RowValues& in) { return exact::gelu_tanh(in.x, in.dtype); }},
    {"add", [](const RowViews& v) { nn::add(v.x, v.y, v.out, v.stream); },
     [](const RowValues& in) { return exact::copied(rounded_sum(in)); }},
    {"add_bias", [](const RowViews& v) { nn::add_bias(v.x, v.bias, v.out, v.stream); },
     [](const RowValues& in) { return exact::add(in.x, in.bias, in.dtype); }},
    {"silu_mul", [](const RowViews& v) { nn::silu_mul(v.x, v.y, v.out, v.stream); },
     [](const RowValues& in) { return exact::silu_mul(in.x, in.y, in.dtype); }},
    {"gelu_tanh_mul", [](const RowViews& v) { nn::gelu_tanh_mul(v.x, v.y, v.out, v.stream); },
     [](const RowValues& in) { return exact::gelu_tanh_mul(in.x, in.y, in.dtype); }},
    {"layer_norm",
     [](const RowViews& v) { nn::layer_norm(v.x, v.weight, v.bias, v.out, {}, v.stream); },
     [](const RowValues& in) {
       return exact::layer_norm(in.x, in.weight, in.bias, kEps, in.dtype);
     }},
    {"layer_norm of a sum, with no weight or bias",
     [](const RowViews& v) {
       nn::layer_norm(v.x, {}, {}, v.out, {kLargeEps, v.y}, v.stream);
     },
     [](const RowValues& in) {
       return exact::layer_norm(rounded_sum(in), {}, {}, kLargeEps, in.dtype);
     }},
    {"rms_norm", [](const RowViews& v) { nn::rms_norm(v.x, v.weight, v.out, {}, v.stream); },
     [](const RowValues& in) { return exact::rms_norm(in.x, in.weight, kEps, in.dtype); }},
    {"rms_norm of a sum, with no weight",
     [](const RowViews& v) {
       nn::rms_norm(v.x, {}, v.out, {kLargeEps, v.y}, v.stream);
     },
     [](const RowValues& in) { return exact::rms_norm(rounded_sum(in), {}, kLargeEps, in.dtype); }},
    {"softmax", [](const RowViews& v) { nn::softmax(v.x, v.out, v.stream); },
     [](const RowValues& in) { return exact::softmax(in.x, in.dtype); }},
};

}  // namespace

HostMatrix matrix_of(DType dtype, const Values& values, std::int64_t rows) {
  HostMatrix matrix{dtype, rows, std::ssize(values) / rows};
  for (std::size_t i = 0; i < values.size(); ++i) {
    std::byte* element = &matrix.bytes[i * element_size(dtype)];
    if (dtype == DType::float32) round_into<float>(values[i], element);
    if (dtype == DType::float16) round_into<core::Float16>(values[i], element);
    if (dtype == DType::bfloat16) round_into<core::BFloat16>(values[i], element);
  }
  return matrix;
}

Values values_of(const HostMatrix& matrix) {
  return HostMatrix{matrix.dtype, 1, matrix.rows * matrix.columns, matrix.bytes}.row(0);
}

TensorView as_vector(const PlacedTensor& row) {
  const TensorView& view = row.view();
  return {view.data, view.dtype, {view.shape[1]}, {view.strides[1]}, view.device};
}

std::span<const RowOperator> row_operators() { return kOperators; }

const RowOperator& row_operator(std::string_view name) {
  const auto* found = std::ranges::find(kOperators, name, &RowOperator::name);
  if (found == std::end(kOperators)) throw std::out_of_range(std::string(name));
  return *found;
}

std::string RowOperands::mismatches(const RowOperator& op, const HostMatrix& result) const {
  RowValues in{x.dtype, {}, {}, weight.row(0), bias.row(0)};
  std::vector<reference::Row> expected;
  for (std::int64_t row = 0; row < x.rows; ++row) {
    in.x = x.row(row);
    in.y = y.row(row);
    expected.push_back(op.exact(in));
  }
  const std::string found = reference::find_mismatches(result, expected);
  return found.empty() ? found : std::string(op.name) + ": " + found;
}

PlacedOperands::PlacedOperands(const RowOperands& operands, Device device,
                               const Placement& placement)
    : x(operands.x, device, placement),
      y(operands.y, device, placement),
      weight(operands.weight, device, placement),
      bias(operands.bias, device, placement) {}

HostMatrix PlacedOperands::result(const RowOperator& op, const Placement& placement) const {
  const TensorView& like = x.view();
  const auto out =
      PlacedTensor::output(like.dtype, like.shape[0], like.shape[1], like.device, placement);
  op.run(views(out.view()));
  return out.read();
}

std::string mismatches_of(std::string_view name, const HostMatrix& x, Device device) {
  const RowOperands operands{x};
  const RowOperator& op = row_operator(name);
  return operands.mismatches(op, PlacedOperands(operands, device).result(op));
}

}  // namespace griffin::test
