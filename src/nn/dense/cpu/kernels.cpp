// What surrounds the GEMM's microkernel, in Highway: packing weights into panels, and the epilogue.
#include "nn/dense/cpu/kernels.h"

#include <algorithm>

#include "core/float16.h"
#include "core/simd_targets.h"
#include "nn/common/cpu/convert.h"
#include "nn/dense/cpu/blocking.h"

// Highway compiles the rest of this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "nn/dense/cpu/kernels.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "nn/common/cpu/activations-inl.h"
#include "nn/dense/cpu/multiply-inl.h"

HWY_BEFORE_NAMESPACE();
namespace griffin::nn::cpu::HWY_NAMESPACE {
namespace {

void silu_mul(const float* gate, float* acc, std::int64_t count) {
  for (std::int64_t i = 0; i < count; i += kLanes) {
    hn::Store(hn::Mul(silu(kTag, hn::Load(kTag, gate + i)), hn::Load(kTag, acc + i)), kTag,
              acc + i);
  }
}

void activate(Epilogue activation, float* acc, std::int64_t count) {
  for (std::int64_t i = 0; i < count; i += kLanes) {
    Vector x = hn::Load(kTag, acc + i);
    if (activation == Epilogue::silu) x = silu(kTag, x);
    if (activation == Epilogue::gelu_erf) x = gelu(kTag, x);
    if (activation == Epilogue::gelu_tanh) x = gelu_tanh(kTag, x);
    if (activation == Epilogue::relu) x = relu(kTag, x);
    hn::Store(x, kTag, acc + i);
  }
}

/// A row of up to kBlockColumns as that many floats: where it lies, or else in `buffer`, whose
/// other values stay as they are.
HWY_INLINE const float* whole_row(const ConstMatrix& matrix, std::int64_t row,
                                  const Converter& converter, float* buffer) {
  const void* source = matrix.at(row, 0);
  if (matrix.dtype == DType::float32 && matrix.columns == kBlockColumns) {
    return static_cast<const float*>(source);
  }
  converter.to_floats(source, matrix.columns, buffer);
  return buffer;
}

void add(const ConstMatrix& terms, float* acc) {
  const Converter converter = converter_for(terms.dtype);
  HWY_ALIGN float buffer[kBlockColumns];
  std::fill(buffer + terms.columns, buffer + kBlockColumns, 0.0F);
  for (std::int64_t row = 0; row < terms.rows; ++row, acc += kBlockColumns) {
    const float* values = whole_row(terms, row, converter, buffer);
    for (std::int64_t i = 0; i < kBlockColumns; i += kLanes) {
      hn::Store(hn::Add(hn::Load(kTag, acc + i), hn::LoadU(kTag, values + i)), kTag, acc + i);
    }
  }
}

void cut(const ConstMatrix& weights, float* panels) {
  const std::int64_t k = weights.rows;
  const Converter converter = converter_for(weights.dtype);
  HWY_ALIGN float buffer[kBlockColumns] = {};
  for (std::int64_t step = 0; step < k; ++step) {
    const float* values = whole_row(weights, step, converter, buffer);
    for (std::int64_t i = 0; i < kBlockColumns; i += kLanes) {
      float* line = panels + (i / kPanelColumns * k + step) * kPanelColumns;
      hn::Store(hn::LoadU(kTag, values + i), kTag, line + i % kPanelColumns);
    }
  }
}

/// Those whose rows can be transposed in registers.
constexpr core::DTypeSet<DType::float32, DType::bfloat16> kRegisterTypes;

/// Writes kLanes rows as adjacent columns of a panel.
template <class Element>
void transpose_rows(const void* rows, std::int64_t stride, std::int64_t k, float* panel) {
  for_each_step(static_cast<const Element*>(rows), stride, k,
                [=](std::int64_t step, Vector weights)
                    HWY_ATTR { hn::Store(weights, kTag, panel + step * kPanelColumns); });
}

/// The same by way of a buffer, for any type. Missing rows become zeros.
void transpose_widened(const ConstMatrix& rows, float* panel) {
  constexpr std::int64_t kSteps = 128;
  const Converter converter = converter_for(rows.dtype);
  HWY_ALIGN float widened[kLanes][kSteps];
  for (std::int64_t start = 0; start < rows.columns; start += kSteps) {
    const std::int64_t steps = std::min(kSteps, rows.columns - start);
    for (std::int64_t row = 0; row < kLanes; ++row) {
      if (row < rows.rows) {
        converter.to_floats(rows.at(row, start), steps, widened[row]);
      } else {
        std::fill_n(widened[row], steps, 0.0F);
      }
    }
    transpose_rows<float>(widened, kSteps, steps, panel + start * kPanelColumns);
  }
}

void transpose(const ConstMatrix& weights, float* panels) {
  const std::int64_t k = weights.columns;
  for (std::int64_t row = 0; row < kBlockColumns; row += kLanes) {
    float* panel = panels + row / kPanelColumns * k * kPanelColumns + row % kPanelColumns;
    if (row >= weights.rows) {
      for (std::int64_t step = 0; step < k; ++step)
        hn::Store(hn::Zero(kTag), kTag, panel + step * kPanelColumns);
      continue;
    }
    const ConstMatrix rows = weights.part({row, std::min(row + kLanes, weights.rows)}, {0, k});
    if (rows.rows < kLanes || !kRegisterTypes.contains(rows.dtype)) {
      transpose_widened(rows, panel);
      continue;
    }
    core::dispatch("gemm", kRegisterTypes, rows.dtype, [&]<DType kType>(core::Tag<kType>) {
      transpose_rows<core::HostElement<kType>>(rows.data, rows.pitch, k, panel);
    });
  }
}

void store(const float* acc, const Matrix& out) {
  const Converter converter = converter_for(out.dtype);
  for (std::int64_t row = 0; row < out.rows; ++row) {
    converter.from_floats(acc + row * kBlockColumns, out.columns, out.at(row, 0));
  }
}

const Kernels* target_kernels() {
  static const Kernels table{hwy::TargetName(HWY_TARGET),
                             kStripVectors * kLanes <= kPanelColumns,
                             multiply,
                             silu_mul,
                             activate,
                             add,
                             transpose,
                             cut,
                             store};
  return &table;
}

}  // namespace
}  // namespace griffin::nn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace griffin::nn::cpu {

HWY_EXPORT(target_kernels);

const Kernels& kernels() { return *HWY_DYNAMIC_DISPATCH(target_kernels)(); }

}  // namespace griffin::nn::cpu
#endif
