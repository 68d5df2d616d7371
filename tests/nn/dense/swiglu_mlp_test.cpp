#include <fmt/core.h>
#include <omp.h>

#include <algorithm>
#include <cstring>

#include "griffin/nn.h"
#include "nn/backends.h"
#include "nn/dense/cpu/blocking.h"
#include "nn/placed_tensor.h"

namespace griffin::test {
namespace {

using reference::exact_rows;
using reference::find_mismatches;
using reference::HostMatrix;
using reference::Mlp;
using testing::HasSubstr;

struct Sizes {
  std::int64_t tokens;
  std::int64_t hidden;
  std::int64_t intermediate;
};

constexpr Sizes kSizes[] = {{1, 1, 1},   {1, 576, 1536}, {7, 33, 95},
                            {3, 40, 13}, {16, 3584, 24}, {300, 72, 264},
                            {0, 8, 16},  {3, 0, 16},     {3, 8, 0}};

struct PlacedMlp {
  PlacedTensor x;
  PlacedTensor gate;
  PlacedTensor up;
  PlacedTensor down;
  PlacedTensor out;

  PlacedMlp(const Mlp& mlp, Device device, const Placement& placement = kDense)
      : x(mlp.x, device, placement),
        gate(mlp.gate, device, placement),
        up(mlp.up, device, placement),
        down(mlp.down, device, placement),
        out(PlacedTensor::output(mlp.x.dtype, mlp.x.rows, mlp.x.columns, device, placement)) {}

  void run_on(const TensorView& input, const TensorView& output,
              const Workspace& workspace = {}) const {
    nn::swiglu_mlp(input, gate.view(), up.view(), down.view(), output, workspace);
  }

  [[nodiscard]] HostMatrix run(const Workspace& workspace = {}) const {
    run_on(x.view(), out.view(), workspace);
    return out.read();
  }

  [[nodiscard]] HostMatrix run_packed() const {
    nn::swiglu_mlp(x.view(), nn::PackedWeight(gate.view()), nn::PackedWeight(up.view()),
                   nn::PackedWeight(down.view()), out.view());
    return out.read();
  }
};

/// A matrix's rows in groups of `group`: [rows / group, group, columns].
TensorView grouped(TensorView view, std::int64_t group) {
  view.strides = {group * view.strides[0], view.strides[0], view.strides[1]};
  view.shape = {view.shape[0] / group, group, view.shape[1]};
  return view;
}

void set(HostMatrix& matrix, std::int64_t index, float value) {
  std::memcpy(&matrix.bytes[index * sizeof value], &value, sizeof value);
}

using SwigluMlp = BackendTest;

TEST_P(SwigluMlp, MatchesFloat64PackedOrNot) {
  for (const DType dtype : kFloatTypes) {
    for (const auto [tokens, hidden, intermediate] : kSizes) {
      SCOPED_TRACE(fmt::format("{} tokens, {} x {}", tokens, hidden, intermediate));
      const Mlp mlp(dtype, tokens, hidden, intermediate);
      const HostMatrix result = PlacedMlp(mlp, device()).run();
      const HostMatrix packed = PlacedMlp(mlp, device()).run_packed();
      const auto expected = mlp.result(exact_rows(mlp.x));
      EXPECT_EQ(find_mismatches(result, expected), "");
      // So few tokens have one kernel for packed weights, and another for the rest.
      if (tokens <= (device().is_cpu() ? nn::cpu::kStripRows : 1)) {
        EXPECT_EQ(find_mismatches(packed, expected), "");
      } else {
        EXPECT_TRUE(packed.bytes == result.bytes) << to_string(dtype);
      }
    }
  }
}

TEST_P(SwigluMlp, AnyPlacementGivesTheDenseResult) {
  for (const DType dtype : kFloatTypes) {
    const Mlp mlp(dtype, 10, 24, 40);
    const HostMatrix dense = PlacedMlp(mlp, device()).run();
    for (const Placement& placement : kOddPlacements) {
      SCOPED_TRACE(fmt::format("{}, {}", to_string(dtype), placement.name));
      EXPECT_TRUE(PlacedMlp(mlp, device(), placement).run().bytes == dense.bytes);
      EXPECT_TRUE(PlacedMlp(mlp, device(), placement).run_packed().bytes == dense.bytes);
    }
  }
}

TEST_P(SwigluMlp, TakesAnyRank) {
  const Mlp mlp(DType::bfloat16, 6, 16, 24);
  const auto expected = mlp.result(exact_rows(mlp.x));
  for (const bool permuted : {false, true}) {
    const PlacedMlp placed(mlp, device());
    TensorView x = grouped(placed.x.view(), 3);
    TensorView out = grouped(placed.out.view(), 3);
    for (TensorView* view : {&x, &out}) {
      if (!permuted) continue;
      std::swap(view->shape[0], view->shape[1]);
      std::swap(view->strides[0], view->strides[1]);
    }
    placed.run_on(x, out);
    EXPECT_EQ(find_mismatches(placed.out.read(), expected), "") << permuted;
  }

  const PlacedMlp placed(mlp, device());
  placed.run_on({placed.x.view().data, mlp.x.dtype, {16}, device()},
                {placed.out.view().data, mlp.x.dtype, {16}, device()});
  EXPECT_EQ(find_mismatches(placed.out.read(), {expected[0]}), "");
}

TEST_P(SwigluMlp, TakesAnExpandedInput) {
  const Mlp mlp(DType::float16, 3, 16, 24);
  const PlacedMlp placed(mlp, device());
  TensorView x = placed.x.view();
  x.strides[0] = 0;
  placed.run_on(x, placed.out.view());
  const std::array<std::int64_t, 3> first_row_thrice{};
  EXPECT_EQ(find_mismatches(placed.out.read(), mlp.result(exact_rows(mlp.x, first_row_thrice))),
            "");
}

TEST_P(SwigluMlp, WorksInPlace) {
  for (const DType dtype : kFloatTypes) {
    const Mlp mlp(dtype, 140, 72, 80);
    const PlacedMlp placed(mlp, device());
    placed.run_on(placed.x.view(), placed.x.view());
    EXPECT_EQ(find_mismatches(placed.x.read(), mlp.result(exact_rows(mlp.x))), "");
  }
}

TEST_P(SwigluMlp, StaysInsideAWorkspaceSizedForMoreTokens) {
  for (const DType dtype : kFloatTypes) {
    const std::int64_t size = nn::swiglu_mlp_workspace_size(20, 40, 800, dtype, device());
    GuardedBuffer workspace(size, device());
    for (const std::int64_t tokens : {20, 7}) {
      const Mlp mlp(dtype, tokens, 40, 800);
      const HostMatrix result = PlacedMlp(mlp, device()).run({workspace.data(), size, device()});
      EXPECT_EQ(find_mismatches(result, mlp.result(exact_rows(mlp.x))), "");
    }
    EXPECT_LT(std::ranges::count(workspace.read(), GuardedBuffer::kPoison), size)
        << "it was not used";
  }
}

TEST_P(SwigluMlp, ThreadsDoNotChangeTheBits) {
  const Mlp mlp(DType::float32, 50, 136, 800);
  const HostMatrix result = PlacedMlp(mlp, device()).run();
  for (const int threads : {1, 7}) {
    omp_set_num_threads(threads);
    EXPECT_TRUE(PlacedMlp(mlp, device()).run().bytes == result.bytes) << threads;
  }
}

TEST_P(SwigluMlp, SiluHoldsFarFromZero) {
  const std::vector<float> gates{-1e15F, -200, -104, -89, -30, -1e-10F, 0, 30, 89, 200, 1e15F};
  Mlp mlp(DType::float32, std::ssize(gates), 1, 1);
  for (std::int64_t i = 0; i < std::ssize(gates); ++i) set(mlp.x, i, gates[i]);
  for (HostMatrix* weight : {&mlp.gate, &mlp.up, &mlp.down}) set(*weight, 0, 1);
  auto expected = mlp.result(exact_rows(mlp.x));
  // Once e^-x overflows, SiLU is zero instead of something below 1e-36.
  for (reference::Row& row : expected) row[0].tolerance += 1e-34;
  EXPECT_EQ(find_mismatches(PlacedMlp(mlp, device()).run(), expected), "");
}

TEST_P(SwigluMlp, CheckSettingFindsTheFirstNan) {
  for (const DType dtype : kFloatTypes) {
    Mlp mlp(dtype, 6, 16, 24);
    core::settings().check = true;
    EXPECT_EQ(find_mismatches(PlacedMlp(mlp, device()).run(), mlp.result(exact_rows(mlp.x))), "");

    const std::int64_t size = element_size(dtype);
    std::memset(&mlp.x.bytes[(5 * 16 + 9) * size], GuardedBuffer::kPoison, size);
    const PlacedMlp placed(mlp, device(), kPadded);
    const auto run = [&] {
      placed.run_on(grouped(placed.x.view(), 3), grouped(placed.out.view(), 3));
    };
    EXPECT_THAT(run, fails_with("swiglu_mlp: out has a NaN at [1, 2, 0]"));
    core::settings().check = false;
    EXPECT_NO_THROW(run());
  }
}

TEST_P(SwigluMlp, DebugLogNamesTheKernel) {
  const PlacedMlp placed(Mlp(DType::bfloat16, 17, 8, 8), device());
  core::settings().debug_log = true;
  testing::internal::CaptureStderr();
  placed.run_on(placed.x.view(), placed.out.view());
  const std::string log = testing::internal::GetCapturedStderr();
  if (device().is_cpu()) {
    const nn::cpu::PairMultiplier* pairs = nn::cpu::pair_multiplier();
    const std::string target(pairs != nullptr ? pairs->name
                                              : GetParam().name.substr(std::strlen("cpu_")));
    EXPECT_THAT(log, HasSubstr("swiglu_mlp: cpu_gemm<" + target + ", swiglu>"));
  } else if (GetParam().portable || !runs_hopper_code(device())) {
    EXPECT_THAT(log, HasSubstr("swiglu_mlp: cublasLtMatmul"));
  } else {
    EXPECT_THAT(log, HasSubstr("swiglu_mlp: hopper_"));
    EXPECT_THAT(log, HasSubstr("gemm<bfloat16, swiglu"));
  }
}

GRIFFIN_ON_EVERY_BACKEND(SwigluMlp);

}  // namespace
}  // namespace griffin::test
