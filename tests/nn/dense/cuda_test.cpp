#include <cuda_runtime_api.h>

#include <algorithm>

#include "core/cuda/runtime.h"
#include "griffin/nn.h"
#include "nn/backends.h"
#include "nn/common/copy_strided.h"
#include "nn/dense/cuda/gemv.h"
#include "nn/dense/cuda/hopper/gemm.h"
#include "nn/dense/gemm_case.h"
#include "support/graph.h"

namespace griffin::test {
namespace {

namespace hopper = nn::hopper;
using reference::exact_rows;
using reference::find_mismatches;
using reference::HostMatrix;
using reference::Mlp;

constexpr std::string_view kOperation = "test";

using CudaKernels = CudaTest;

TEST_F(CudaKernels, SiluMulMatchesFloat64) {
  for (const DType dtype : kFloatTypes) {
    // Several blocks a row, in vectors and not; and more rows than a grid has.
    for (const Dims& shape : {Dims{3, 2056}, Dims{3, 259}, Dims{65537, 1}}) {
      const HostMatrix gate = reference::random_matrix(dtype, shape[0], shape[1], 5, 1);
      const HostMatrix up = reference::random_matrix(dtype, shape[0], shape[1], 1, 2);
      const auto out = PlacedTensor::output(dtype, shape[0], shape[1], kGpu,
                                            shape[1] % 8 == 0 ? kPadded : kDense);
      const PlacedTensor placed_gate(gate, kGpu);
      const PlacedTensor placed_up(up, kGpu);
      nn::silu_mul(placed_gate.view(), placed_up.view(), out.view());
      EXPECT_EQ(
          find_mismatches(out.read(), reference::silu_mul(exact_rows(gate), exact_rows(up), dtype)),
          "");
    }
  }
}

TEST_F(CudaKernels, CopyStridedMovesEveryElement) {
  for (const DType dtype : {DType::float32, DType::float16}) {
    const HostMatrix values = reference::random_matrix(dtype, 13, 37, 1, 1);
    for (const Placement& placement : kOddPlacements) {
      const PlacedTensor source(values, kGpu, placement);
      const auto out =
          PlacedTensor::output(dtype, 13, 37, kGpu, {.name = "sparse", .column_step = 3});
      nn::cuda::copy_strided(kOperation, source.view(), out.view(), {});
      EXPECT_TRUE(out.read().bytes == values.bytes) << placement.name;
    }
  }
}

// With two blocks each takes several passes, and with 100 part of a strip. K ends inside a step,
// and after two.
TEST_F(CudaKernels, GemvMatchesFloat64) {
  const core::cuda::DeviceScope scope("test", kGpu);
  for (const DType dtype : {DType::float16, DType::bfloat16}) {
    for (const nn::Epilogue epilogue : {nn::Epilogue::none, nn::Epilogue::swiglu}) {
      for (const auto& [rows, depth] : {std::pair{1, 4104}, {8, 8}, {9, 2048}, {16, 1000}}) {
        const GemmCase product({rows, 147, depth, dtype, epilogue}, kGpu);
        for (const int blocks : {2, 100}) {
          product.check(kDense, [&](const nn::Gemm& gemm) {
            ASSERT_TRUE(nn::cuda::suits_gemv(gemm));
            nn::cuda::run_gemv(gemm, blocks, {});
          });
          if (!runs_hopper_code(kGpu)) continue;
          product.check(kDense, [&](nn::Gemm gemm) {
            gemm.weight.is_final = gemm.gate.is_final = gemm.input.rows % 2 != 0;
            hopper::run_gemv(gemm, blocks, {});
          });
        }
      }
    }
  }
}

class CudaSwigluMlp : public CudaTest {
 protected:
  void SetUp() override { skip_without_products(kGpu); }
  void TearDown() override { core::settings() = settings_; }

  /// Captures a call with no warm-up, changes its input, and replays it on another stream.
  static void check_replay(DType dtype, const Placement& placement) {
    const Mlp mlp(dtype, 130, 72, 136);
    const PlacedTensor gate(mlp.gate, kGpu, placement);
    const PlacedTensor up(mlp.up, kGpu, placement);
    const PlacedTensor down(mlp.down, kGpu, placement);
    const auto x = PlacedTensor::output(dtype, 130, 72, kGpu);
    const auto out = PlacedTensor::output(dtype, 130, 72, kGpu, placement);

    const Graph graph([&](StreamView stream) {
      nn::swiglu_mlp(x.view(), gate.view(), up.view(), down.view(), out.view(), {}, stream);
    });
    for (const std::uint64_t seed : {7, 8}) {
      const HostMatrix input = reference::random_matrix(dtype, 130, 72, 1, seed);
      copy(input.view(), x.view());
      graph.replay();
      EXPECT_EQ(find_mismatches(out.read(), mlp.result(exact_rows(input))), "") << placement.name;
    }
  }

 private:
  core::Settings settings_ = core::settings();
};

TEST_F(CudaSwigluMlp, AGraphReplaysOnNewInput) {
  core::settings().check = true;  // It must hold back while the stream is being captured.
  for (const DType dtype : {DType::bfloat16, DType::float32}) {
    check_replay(dtype, kDense);
    check_replay(dtype, {.name = "transposed", .transposed = true});
  }
}

// Each call's first product overwrites the activations that the call before has just read.
TEST_F(CudaSwigluMlp, LargeChainOfCallsMatchesOneAtATime) {
  const Mlp mlp(DType::bfloat16, 4500, 512, 2056);
  const PlacedTensor gate(mlp.gate, kGpu);
  const PlacedTensor up(mlp.up, kGpu);
  const PlacedTensor down(mlp.down, kGpu);
  Buffer workspace(nn::swiglu_mlp_workspace_size(4500, 512, 2056, mlp.x.dtype, kGpu), kGpu);
  const auto run_in_place = [&](int calls, bool pause) {
    const PlacedTensor x(mlp.x, kGpu);
    for (int call = 0; call < calls; ++call) {
      nn::swiglu_mlp(x.view(), gate.view(), up.view(), down.view(), x.view(), workspace);
      if (pause) synchronize(kGpu);
    }
    return x.read();
  };
  std::vector<std::int64_t> rows;
  for (std::int64_t row = 4499; row >= 0; row -= 61) rows.push_back(row);
  EXPECT_EQ(find_mismatches(run_in_place(1, true), mlp.result(exact_rows(mlp.x, rows)), rows), "");
  EXPECT_TRUE(run_in_place(4, false).bytes == run_in_place(4, true).bytes);
}

// The second product starts to read its weights before the first has ended.
TEST_F(CudaSwigluMlp, LargeWeightsThatTheKernelBeforeWritesAreWaitedFor) {
  const Mlp mlp(DType::bfloat16, 1, 2048, 4096);
  const HostMatrix zeros{mlp.down.dtype, mlp.down.rows, mlp.down.columns};
  const PlacedTensor x(mlp.x, kGpu);
  const PlacedTensor gate(mlp.gate, kGpu);
  const PlacedTensor up(mlp.up, kGpu);
  const PlacedTensor source(mlp.down, kGpu);
  const PlacedTensor nothing(zeros, kGpu);
  const PlacedTensor down(zeros, kGpu);
  Buffer workspace(nn::swiglu_mlp_workspace_size(1, 2048, 4096, mlp.x.dtype, kGpu), kGpu);
  // So many that the host gets ahead, and kernels follow each other at once.
  constexpr int kCalls = 100;
  const auto out = PlacedTensor::output(mlp.x.dtype, kCalls, 2048, kGpu);
  for (int call = 0; call < kCalls; ++call) {
    for (int pause = 0; pause < 8; ++pause) nn::add(nothing.view(), nothing.view(), down.view());
    nn::add(source.view(), nothing.view(), down.view());
    const TensorView row(out.matrix().at(call, 0), mlp.x.dtype, {1, 2048}, kGpu);
    nn::swiglu_mlp(x.view(), gate.view(), up.view(), down.view(), row, workspace);
  }
  const std::vector expected(kCalls, mlp.result(exact_rows(mlp.x)).front());
  EXPECT_EQ(find_mismatches(out.read(), expected), "");
}

TEST_F(CudaSwigluMlp, LargeOffsetsPassTwoToThe31) {
  constexpr DType kType = DType::bfloat16;
  constexpr std::int64_t kWidth = 256;
  constexpr std::int64_t kTokens = (std::int64_t{1} << 31) / kWidth + 3;
  constexpr std::int64_t kRowBytes = kWidth * element_size(kType);
  if (device_info(kGpu).memory < 4 * kTokens * kRowBytes) GTEST_SKIP() << "it needs 16 GiB";
  const Mlp mlp(kType, 1, kWidth, kWidth);
  const PlacedTensor gate(mlp.gate, kGpu);
  const PlacedTensor up(mlp.up, kGpu);
  const PlacedTensor down(mlp.down, kGpu);
  Buffer memory(kTokens * kRowBytes, kGpu);
  const TensorView x = memory.view(kType, {kTokens, kWidth});
  const TensorView last_row(static_cast<std::byte*>(x.data) + memory.size() - kRowBytes, kType,
                            {1, kWidth}, kGpu);
  for (const bool portable : {false, true}) {
    core::settings().portable = portable;
    GRIFFIN_CUDA_CHECK(kOperation, cudaMemset(x.data, 0, memory.size()));
    copy(mlp.x.view(), last_row);
    nn::swiglu_mlp(x, gate.view(), up.view(), down.view(), x);
    HostMatrix result{kType, 1, kWidth};
    copy(last_row, result.view());
    synchronize(kGpu);
    EXPECT_EQ(find_mismatches(result, mlp.result(exact_rows(mlp.x))), "")
        << "portable " << portable;
  }
}

}  // namespace
}  // namespace griffin::test
