#include <algorithm>
#include <vector>

#include "griffin/nn/dense.h"
#include "nn/common/checks.h"
#include "nn/common/shapes.h"
#include "nn/common/staging.h"
#include "nn/dense/batched_product.h"
#include "nn/dense/layer.h"

namespace griffin::nn {
namespace {

constexpr std::string_view kMatmul = "matmul";

/// With a new dimension of 1, which `later` dimensions follow.
template <class Void>
BasicTensorView<Void> unsqueezed(const BasicTensorView<Void>& view, int later) {
  const auto with_one = [&](const Dims& dims) {
    std::vector<std::int64_t> values(dims.begin(), dims.end());
    values.insert(values.end() - later, 1);
    return Dims(values);
  };
  return {view.data, view.dtype, with_one(view.shape), with_one(view.strides), view.device};
}

/// `b` has at least two dimensions.
void multiply(const ConstTensorView& a, const ConstTensorView& b, const TensorView& out,
              const Workspace& workspace, StreamView stream) {
  // With one matrix b, all the rows of a are one GEMM.
  if (std::all_of(b.shape.begin(), b.shape.end() - 2, [](auto extent) { return extent == 1; })) {
    return run_one_layer(kMatmul, a, {.weight = transposed(first_matrix(b))}, out, workspace,
                         stream);
  }
  if (a.shape.rank() == 1) {
    run_batched_product(kMatmul, unsqueezed(a, 1), b, unsqueezed(out, 1), workspace, stream);
  } else {
    run_batched_product(kMatmul, a, b, out, workspace, stream);
  }
  check_result(kMatmul, {"out", out}, stream);
}

}  // namespace

void matmul(const ConstTensorView& a, const ConstTensorView& b, const TensorView& out,
            const Workspace& workspace, StreamView stream) {
  check_operands(kMatmul, {{"a", a}, {"b", b}, {"out", out}}, workspace);
  check_output(kMatmul, out, {"a", a}, {"b", b}, matmul_shape(a.shape, b.shape));
  if (out.numel() == 0) return;
  if (b.shape.rank() == 1)
    return multiply(a, unsqueezed(b, 0), unsqueezed(out, 0), workspace, stream);
  multiply(a, b, out, workspace, stream);
}

std::int64_t matmul_workspace_size(std::int64_t rows, std::int64_t depth, std::int64_t columns,
                                   DType dtype, Device device) {
  check_sizes(kMatmul, {{"rows", rows}, {"depth", depth}, {"columns", columns}}, dtype, device);
  return gemm_scratch_size(kMatmul, device, {rows, columns, depth, dtype});
}

}  // namespace griffin::nn
