// Each kernel for quantised weights alone, under every kind of plan. The weights are such that the
// activations' type holds them exactly, so the bounds are those of an ordinary GEMM.
#include <fmt/core.h>

#include <random>

#include "core/cuda/runtime.h"
#include "core/gpu.h"
#include "griffin/nn/dense.h"
#include "nn/backends.h"
#include "nn/dense/cuda/hopper/gemm.h"
#include "nn/dense/cuda/quantized/kernels.h"
#include "nn/dense/cuda/quantized/slices.h"
#include "nn/placed_tensor.h"
#include "support/graph.h"
#include "testing/layer.h"

namespace griffin::test {
namespace {

namespace tiled = nn::tiled;
using nn::Epilogue;
using nn::Quantization;
using nn::Scheme;
using nn::quantized::Planes;
using reference::HostMatrix;

constexpr Device kGpu = Device::cuda(0);
constexpr Quantization kRoundedInput{Scheme::fp8, nn::kWholeRow, false, DType::float32, true};
constexpr Quantization kFormats[] = {{Scheme::int4, 32, false, DType::bfloat16},
                                     {Scheme::int4, 128, true, DType::float16},
                                     {Scheme::int4, 32, true, DType::float32},
                                     {Scheme::int8, 32, false, DType::float16},
                                     {Scheme::int8, 64, true, DType::bfloat16},
                                     {Scheme::int8, nn::kWholeRow, true, DType::bfloat16},
                                     {Scheme::fp8, 128, false, DType::float32},
                                     {Scheme::q4_k, 32},
                                     {Scheme::q5_k, 32},
                                     {Scheme::q6_k, 16},
                                     kRoundedInput};

void set(void* data, DType dtype, std::int64_t index, float value) {
  if (dtype == DType::float32) {
    static_cast<float*>(data)[index] = value;
  } else if (dtype == DType::float16) {
    static_cast<core::Float16*>(data)[index] = core::narrow<core::Float16>(value);
  } else {
    static_cast<core::BFloat16*>(data)[index] = core::narrow<core::BFloat16>(value);
  }
}

std::uint8_t any_but_nan(std::uint32_t bits) { return bits % 0x7f | (bits >> 8 & 0x80); }

/// A K-quant's depth is rounded up to whole super-blocks.
std::int64_t depth_for(const Quantization& format, std::int64_t depth) {
  return core::round_up(depth, nn::quantized::is_k_quant(format.scheme) ? 256 : 1);
}

/// Each value is a power of two times an integer of at most 8 bits.
class ExactWeight {
 public:
  ExactWeight(const Quantization& format, std::int64_t rows, std::int64_t columns, unsigned seed)
      : memory_(Planes(format, rows, columns).bytes),
        planes_(format, rows, columns, memory_.data()) {
    std::minstd_rand random(seed);
    const int bits = nn::quantized::code_bits(format.scheme);
    const auto fill = [&](std::uint8_t* plane, std::int64_t per_row, const auto& draw) {
      if (plane != nullptr) std::generate_n(plane, rows * per_row, draw);
    };
    fill(planes_.codes, columns, [&] {
      return format.scheme == Scheme::fp8 ? any_but_nan(random()) : random() % (1 << bits);
    });
    fill(planes_.zero_points, planes_.groups, [&] { return random() % (bits == 4 ? 17 : 256); });
    fill(planes_.group_scales, planes_.groups,
         [&] { return format.scheme == Scheme::q6_k ? random() % 15 - 7 : random() % 7; });
    fill(planes_.group_minimums, planes_.groups, [&] { return random() % 64; });
    for (std::int64_t i = 0; i < rows * planes_.scales_per_row; ++i) {
      const int log = (format.scheme == Scheme::int4 ? -6 : -9) - static_cast<int>(random() % 3);
      const float scale = std::ldexp(random() % 2 == 0 ? 1.0F : -1.0F, log);
      set(planes_.scales, format.scale_dtype, i, scale);
      if (planes_.minimums != nullptr) set(planes_.minimums, DType::float16, i, 2 * scale);
    }
  }

  [[nodiscard]] const Planes& planes() const { return planes_; }

  [[nodiscard]] HostMatrix values(DType dtype) const {
    HostMatrix matrix{dtype, planes_.rows, planes_.columns};
    for (std::int64_t i = 0; i < matrix.rows * matrix.columns; ++i)
      set(matrix.bytes.data(), dtype, i, planes_.value(i / matrix.columns, i % matrix.columns));
    return matrix;
  }

  [[nodiscard]] Buffer packed() const {
    Buffer there(planes_.bytes, kGpu);
    copy({memory_.data(), DType::uint8, {planes_.bytes}},
         there.view(DType::uint8, {planes_.bytes}));
    Buffer packed =
        nn::cuda::pack({planes_.format, planes_.rows, planes_.columns, there.data()}, kGpu, {});
    synchronize(kGpu);
    return packed;
  }

 private:
  Buffer memory_;
  Planes planes_;
};

/// fp8 holds each token exactly, with a scale that differs among them.
HostMatrix exact_in_fp8(DType dtype, std::int64_t rows, std::int64_t columns) {
  HostMatrix input{dtype, rows, columns};
  std::minstd_rand random(1);
  for (std::int64_t i = 0; i < rows * columns; ++i) {
    const bool is_largest = i % columns == i / columns % columns;
    const float code = is_largest ? -448 : nn::quantized::widen_fp8(any_but_nan(random()));
    set(input.bytes.data(), dtype, i, std::ldexp(code, static_cast<int>(i / columns % 3) - 8));
  }
  return input;
}

/// Without a gate it has a bias, and with GELU a residual in `out` too.
class QuantizedCase {
 public:
  QuantizedCase(const Quantization& format, const nn::GemmShape& shape, bool rounds_input = false)
      : format_(format),
        shape_(shape),
        residual_(reference::random_matrix(shape.dtype, shape.m, shape.n, 1, 5)) {
    const HostMatrix input = rounds_input
                                 ? exact_in_fp8(shape.dtype, shape.m, shape.k)
                                 : reference::random_matrix(shape.dtype, shape.m, shape.k, 1, 1);
    const HostMatrix bias = reference::random_matrix(shape.dtype, 1, shape.n, 1, 4);
    const ExactWeight weight(format, shape.n, shape.k, 2);
    const ExactWeight gate(format, shape.n, shape.k, 3);
    input_.emplace(input, kGpu, kPadded);
    bias_.emplace(bias, kGpu);
    weight_ = weight.packed();
    gate_ = gate.packed();

    auto rows = reference::exact_rows(input);
    // The fp8 tensor cores keep about 14 bits of a sum, and truncate it for every 32 terms.
    for (reference::Row& row : rows) {
      for (reference::Value& x : row) x.tolerance = rounds_input ? 0x1p-9 * std::abs(x.exact) : 0;
    }
    if (is_gated()) {
      expected_ =
          reference::silu_mul(reference::linear(rows, gate.values(shape.dtype)),
                              reference::linear(rows, weight.values(shape.dtype)), shape.dtype);
      return;
    }
    expected_ = reference::linear(rows, weight.values(shape.dtype), &bias);
    if (shape.epilogue == Epilogue::none) return;
    expected_ = reference::plus(reference::activated(expected_, reference::row::gelu, shape.dtype),
                                residual_);
  }

  [[nodiscard]] tiled::Layout layout() const { return {format_, shape_.n, shape_.k}; }

  void check(const std::string& plan, const std::function<void(const nn::Gemm&)>& run) const {
    const PlacedTensor out(residual_, kGpu, shape_.n % 8 == 0 ? kPadded : kDense);
    run({.operation = "test",
         .device = kGpu,
         .input = input_->matrix().as_const(),
         .weight = {{weight_.data(), shape_.dtype, shape_.n, shape_.k}},
         .out = out.matrix(),
         .epilogue = shape_.epilogue,
         .gate = {{gate_.data(), shape_.dtype, shape_.n, shape_.k}},
         .bias = is_gated() ? nullptr : bias_->view().data,
         .residual =
             shape_.epilogue == Epilogue::gelu_erf ? out.matrix().as_const() : nn::ConstMatrix{}});
    EXPECT_EQ(reference::find_mismatches(out.read(), expected_), "") << fmt::format(
        "scheme {}, group {}, {}, {} {}x{}x{}, {}", static_cast<int>(format_.scheme), format_.group,
        to_string(shape_.dtype), name_of(shape_.epilogue), shape_.m, shape_.n, shape_.k, plan);
  }

 private:
  [[nodiscard]] bool is_gated() const { return shape_.epilogue == Epilogue::swiglu; }

  Quantization format_;
  nn::GemmShape shape_;
  HostMatrix residual_;
  std::optional<PlacedTensor> input_;
  std::optional<PlacedTensor> bias_;
  Buffer weight_;
  Buffer gate_;
  std::vector<reference::Row> expected_;
};

TEST(CudaQuantizedLayout, HoldsEveryValueWithinItsBytes) {
  for (const Quantization& format : kFormats) {
    const ExactWeight weight(format, 21, depth_for(format, 300), 1);
    const Planes& planes = weight.planes();
    const tiled::Layout layout(format, planes.rows, planes.columns);
    std::vector<tiled::Chunk> memory(layout.bytes() / tiled::kChunkBytes);
    auto* const bytes = reinterpret_cast<std::uint8_t*>(memory.data());
    for (std::int64_t slice = 0; slice < layout.k_tiles * tiled::kSlices; ++slice) {
      for (int pair = 0; pair < 16; ++pair)
        tiled::pack_slice(planes, layout, pair / 8 * 16 + pair % 8, slice, bytes);
    }
    for (std::int64_t i = 0; i < planes.rows * planes.columns; ++i) {
      const std::int64_t column = i % planes.columns;
      float values[tiled::kSliceColumns];
      tiled::expand_slice(bytes, layout, i / planes.columns, column / 16, values);
      ASSERT_EQ(values[column % 16], planes.value(i / planes.columns, column))
          << "format " << &format - kFormats << ", element " << i;
    }
  }
}

TEST(CudaQuantizedPlans, CoverTheWeightWithinABlocksLimits) {
  constexpr int kShared = 96 << 10;
  std::minstd_rand random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    const Quantization& format = kFormats[trial % std::size(kFormats)];
    const auto size = [&](int bits) -> std::int64_t {
      return 1 + random() % (2 << random() % bits);
    };
    nn::GemmShape shape{1, size(18), depth_for(format, 8 * size(12)), DType::bfloat16,
                        trial % 2 == 0 ? Epilogue::none : Epilogue::swiglu};
    SCOPED_TRACE(trial);
    const tiled::Layout layout(format, shape.n, shape.k);
    const int matrices = nn::weight_count(shape.epilogue);
    if (tiled::suits_matvec(shape, layout, 0)) {
      const tiled::MatvecPlan plan = tiled::plan_matvec(shape, layout, 0, 132, kShared);
      ASSERT_GE(2 * plan.pairs * plan.blocks, matrices * layout.strips);
      ASSERT_GE(plan.steps * plan.splits, layout.k_tiles);
      ASSERT_GE(plan.warps, plan.pairs);
      ASSERT_LE(plan.warps, tiled::kMostMatvecWarps);
      ASSERT_LE(plan.shared_bytes, kShared);
    }
    shape.m = tiled::kGemvTokens;
    const tiled::GemvPlan plan = tiled::plan_gemv(shape, layout, 132, kShared);
    const int warps = matrices * plan.teams * plan.splits;
    ASSERT_GE(plan.share * plan.blocks, layout.strips);
    ASSERT_GE(plan.teams * plan.team_strips, plan.share);
    ASSERT_TRUE(warps > 0 && warps <= tiled::kGemvWarps);
    ASSERT_LE(warps * plan.warp_bytes, kShared);
  }
}

using CudaQuantized = CudaTest;

// The captured call comes first, and borrows its scratch.
TEST_F(CudaQuantized, AGraphGivesWhatCallsDo) {
  skip_without_products(kGpu);
  if (IsSkipped()) return;
  constexpr DType kType = DType::bfloat16;
  const PlacedTensor values(reference::random_weight(kType, 264, 264, 1), kGpu);
  for (const Scheme scheme : {Scheme::int4, Scheme::fp8}) {
    const auto weight = nn::PackedWeight::quantize(
        values.view(), {.scheme = scheme, .fp8_activations = scheme == Scheme::fp8});
    for (const std::int64_t tokens : {1, 9, 40, 130}) {
      const HostMatrix input = reference::random_matrix(kType, tokens, 264, 1, 2);
      const PlacedTensor replayed(input, kGpu);
      const PlacedTensor called(input, kGpu);
      const auto run_in_place = [&](const PlacedTensor& x, StreamView stream) {
        nn::swiglu_mlp(x.view(), weight, weight, weight, x.view(), Workspace{}, stream);
      };
      const Graph graph([&](StreamView stream) { run_in_place(replayed, stream); });
      graph.replay();
      run_in_place(called, {});
      EXPECT_FALSE(called.read().bytes == input.bytes);
      EXPECT_TRUE(replayed.read().bytes == called.read().bytes) << tokens;
    }
  }
}

TEST_F(CudaQuantized, ExpandsExactly) {
  for (const Quantization& format : kFormats) {
    for (const DType dtype : kFloatTypes) {
      const std::int64_t depth = depth_for(format, dtype == DType::float16 ? 301 : 296);
      const ExactWeight weight(format, 21, depth, 1);
      const Buffer packed = weight.packed();
      const auto out = PlacedTensor::output(dtype, 21, depth, kGpu);
      nn::cuda::expand({"test", kGpu, {packed.data(), dtype, 21, depth}, format, {}, out.matrix()},
                       {});
      EXPECT_EQ(reference::find_mismatches(out.read(), reference::exact_rows(weight.values(dtype))),
                "")
          << "format " << &format - kFormats;
    }
  }
}

/// A test for each format, so that the sanitizers can run them side by side.
class CudaQuantizedFormat : public CudaTest, public testing::WithParamInterface<std::size_t> {};
INSTANTIATE_TEST_SUITE_P(, CudaQuantizedFormat,
                         testing::Range(std::size_t{0}, std::size(kFormats)));

TEST_P(CudaQuantizedFormat, MatvecMatchesFloat64) {
  const core::cuda::DeviceScope scope("test", kGpu);
  const Quantization& format = kFormats[GetParam()];
  for (const DType dtype : {DType::float16, DType::bfloat16}) {
    for (nn::GemmShape shape : {nn::GemmShape{1, 37, 13000, dtype},
                                {1, 1100, 8, dtype, Epilogue::gelu_erf},
                                {1, 147, 1000, dtype, Epilogue::swiglu}}) {
      shape.k = depth_for(format, shape.k);
      const QuantizedCase product(format, shape);
      if (!tiled::suits_matvec(shape, product.layout(), 0)) GTEST_SKIP() << "the GEMV takes it";
      for (const int processors : {1, 3, 100}) {
        const auto plan = tiled::plan_matvec(shape, product.layout(), 0, processors, 96 << 10);
        product.check(fmt::format("{} processors", processors), [&](const nn::Gemm& gemm) {
          tiled::run_matvec(gemm, {}, product.layout(), plan, {});
        });
      }
    }
  }
}

// One block has several waves' worth of strips, and a hundred have one each. K ends inside a slice.
TEST_P(CudaQuantizedFormat, GemvMatchesFloat64) {
  const core::cuda::DeviceScope scope("test", kGpu);
  const Quantization& format = kFormats[GetParam()];
  for (const DType dtype : {DType::float16, DType::bfloat16}) {
    for (nn::GemmShape shape : {nn::GemmShape{1, 147, 4104, dtype},
                                {8, 1100, 8, dtype, Epilogue::swiglu},
                                {9, 75, 2048, dtype, Epilogue::swiglu},
                                {16, 217, 1000, dtype, Epilogue::gelu_erf}}) {
      shape.k = depth_for(format, shape.k);
      const QuantizedCase product(format, shape);
      for (const auto& [processors, kib] : {std::pair{1, 200}, {3, 96}, {100, 96}}) {
        const std::int64_t shared = std::min<std::int64_t>(
            kib << 10, core::require_gpu("test", kGpu).shared_memory_per_block);
        auto plan = tiled::plan_gemv(shape, product.layout(), processors, shared);
        for (const bool is_bulk : {false, true}) {
          plan.is_bulk = is_bulk && runs_hopper_code(kGpu);
          product.check(
              fmt::format("{} processors, bulk {}", processors, is_bulk),
              [&](const nn::Gemm& gemm) { tiled::run_gemv(gemm, product.layout(), plan, {}); });
        }
      }
    }
  }
}

// With four SMs a block has several tiles, and in the narrowest they fill more than one band.
TEST_P(CudaQuantizedFormat, GemmMatchesFloat64) {
  if (!runs_hopper_code(kGpu)) GTEST_SKIP() << "it needs Hopper";
  const core::cuda::DeviceScope scope("test", kGpu);
  const nn::hopper::Capacity capacity{.clusters = {0, 4, 2}};
  const Quantization& format = kFormats[GetParam()];
  const auto check = [&](nn::GemmShape shape, bool is_fp8) {
    shape.k = depth_for(format, shape.k);
    const QuantizedCase product(format, shape, is_fp8);
    for (int width = tiled::narrowest_tile(is_fp8); width <= tiled::kWidestTile; width *= 2) {
      for (const auto& [splits, sharers] : {std::pair{1, 1}, {1, 2}, {width == 128 ? 3 : 5, 1}}) {
        if (sharers > 1 && width <= tiled::kWidestNarrowTile) continue;
        auto plan = tiled::make_gemm_plan(shape, product.layout(),
                                          {width, splits, sharers, 0, is_fp8}, capacity);
        product.check(
            fmt::format("width {}, {} splits, {} sharers, fp8 {}", width, splits, sharers, is_fp8),
            [&](const nn::Gemm& gemm) {
              tiled::run_gemm({gemm, format, {}}, product.layout(), plan, {});
            });
      }
    }
  };
  for (const DType dtype : {DType::float16, DType::bfloat16}) {
    for (const nn::GemmShape& shape : {nn::GemmShape{300, 264, 1064, dtype, Epilogue::gelu_erf},
                                       {300, 264, 520, dtype},
                                       {17, 136, 1000, dtype, Epilogue::swiglu}}) {
      check(shape, false);
      if (format.fp8_activations) check(shape, true);
    }
  }
}

}  // namespace
}  // namespace griffin::test
