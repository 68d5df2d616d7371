// The batch dimensions become as few loops as their strides allow. The longest is a strided batch,
// which a GPU can take in one launch, and the host runs the others.
#include "nn/dense/batched_product.h"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "core/gpu.h"
#include "core/interrupt.h"
#include "core/partition.h"
#include "nn/common/broadcast.h"
#include "nn/common/staging.h"
#include "nn/dense/cuda/batched_gemm.h"
#include "nn/dense/gemm.h"
#include "nn/dense/input_dtype.h"

namespace griffin::nn {
namespace {

/// Whether each matrix can be used where it lies. For cuBLASLt they must also be in order, and at
/// least `least_step` elements apart.
bool is_usable_batch(const ConstTensorView& view, std::int64_t least_step = 0) {
  if (!matrix_pitch(first_matrix(view))) return false;
  if (view.device.is_cpu()) return true;
  for (int axis = 0; axis < view.shape.rank() - 2; ++axis) {
    const std::int64_t step = view.strides[axis];
    const bool suits = step >= least_step && step * element_size(view.dtype) % kVectorBytes == 0;
    if (view.shape[axis] > 1 && !suits) return false;
  }
  return true;
}

/// Matrices where they lie, or else room for them in borrowed memory, each dense and aligned.
template <class Void>
class StagedMatrices {
 public:
  /// An input is copied there, as `dtype`.
  StagedMatrices(std::string_view operation, const BasicTensorView<Void>& view, DType dtype,
                 StreamView stream)
      : view_(view) {
    constexpr bool kInput = std::is_const_v<Void>;
    const std::int64_t least_step = kInput ? 0 : view.shape[-2] * view.strides[-2];
    if (view.numel() > 0 && dtype == view.dtype && is_usable_batch(view, least_step)) return;

    view_.dtype = dtype;
    view_.strides[-1] = 1;
    view_.strides[-2] = view.shape[-1];
    std::int64_t size =
        core::round_up(view.shape[-2] * view.shape[-1], kVectorBytes / element_size(dtype));
    for (int axis = view.shape.rank() - 3; axis >= 0; --axis) {
      view_.strides[axis] = size;
      size *= view.shape[axis];
    }
    void* data =
        memory_.emplace(operation, size * element_size(dtype), view.device, Workspace{}, stream)
            .data();
    view_.data = data;
    if constexpr (kInput) {
      copy_strided(operation, view, {data, dtype, view.shape, view_.strides, view.device}, stream);
    }
  }

  [[nodiscard]] const BasicTensorView<Void>& view() const { return view_; }

  [[nodiscard]] BasicMatrix<Void> first() const {
    return {view_.data, view_.dtype, view_.shape[-2], view_.shape[-1],
            matrix_pitch(first_matrix(view_)).value_or(view_.shape[-1])};
  }

  void deliver_to(std::string_view operation, const TensorView& out, StreamView stream) const {
    if (memory_) copy_strided(operation, view_, out, stream);
  }

 private:
  BasicTensorView<Void> view_;
  std::optional<core::Scratch> memory_;
};

Gemm moved_by(Gemm gemm, const Offsets& offsets) {
  gemm.input.data = gemm.input.at(0, offsets.x);
  gemm.weight.matrix.data = gemm.weight.matrix.at(0, offsets.y);
  gemm.out.data = gemm.out.at(0, offsets.out);
  return gemm;
}

void run_strided_batch(const Gemm& first, const Axis& batch, std::span<std::byte> scratch,
                       StreamView stream) {
  if constexpr (core::kCudaBuilt) {
    if (first.device.is_cuda() && cuda::suits_batched_gemm(first)) {
      for (std::int64_t done = 0; done < batch.extent; done += cuda::kLargestBatch) {
        const Axis part{std::min(cuda::kLargestBatch, batch.extent - done), batch.strides};
        cuda::run_batched_gemm(moved_by(first, batch.at(done)), part, scratch, stream);
      }
      return;
    }
  }
  for (std::int64_t i = 0; i < batch.extent; ++i) {
    // A small product is over before it would check.
    if (first.device.is_cpu()) core::check_interrupt();
    run_gemm(moved_by(first, batch.at(i)), scratch.data(), stream);
  }
}

}  // namespace

void run_batched_product(std::string_view operation, const ConstTensorView& a,
                         const ConstTensorView& b, const TensorView& out,
                         const Workspace& workspace, StreamView stream) {
  const std::int64_t bytes =
      gemm_scratch_size(operation, a.device, {a.shape[-2], b.shape[-1], a.shape[-1], a.dtype});
  const core::Scratch scratch(operation, bytes, a.device, workspace, stream);
  const bool k_major = is_usable_batch(transposed(b));
  const StagedMatrices weights(operation, k_major ? transposed(b) : b, b.dtype, stream);
  const Weight weight{weights.first(), k_major ? WeightLayout::out_in : WeightLayout::in_out};
  const StagedMatrices inputs(operation, a, input_dtype(a, a.shape[-2], weight), stream);
  const StagedMatrices results(operation, out, out.dtype, stream);
  const Gemm first{.operation = operation,
                   .device = a.device,
                   .input = inputs.first(),
                   .weight = weight,
                   .out = results.first()};

  LoopNest loops = broadcast_loops(inputs.view(), weights.view(), results.view(), 2);
  Axis& longest = *std::ranges::max_element(loops.axes, {}, &Axis::extent);
  const Axis batch = std::exchange(longest, {});
  for (std::int64_t i = 0; i < loops.count(); ++i) {
    run_strided_batch(moved_by(first, loops.at(i)), batch, std::span(scratch.data(), bytes),
                      stream);
  }
  results.deliver_to(operation, out, stream);
}

}  // namespace griffin::nn
