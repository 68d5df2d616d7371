// The fitted GEMM's kernel alone: every width of wgmma, and drawn plans on drawn shapes.
#include <random>

#include "core/cuda/runtime.h"
#include "nn/backends.h"
#include "nn/dense/cuda/cublaslt_library.h"
#include "nn/dense/cuda/hopper/gemm.h"
#include "nn/dense/gemm_case.h"

namespace griffin::test {
namespace {

namespace hopper = nn::hopper;
using hopper::FittedPlan;
using nn::Epilogue;

class CudaFittedGemm : public CudaTest {
 protected:
  void SetUp() override {
    CudaTest::SetUp();
    if (IsSkipped() || HasFatalFailure()) return;
    if (!runs_hopper_code(kGpu)) GTEST_SKIP() << "this GPU does not run sm_90a code";
  }

  static void check(const GemmCase& product, const FittedPlan& plan, bool is_final = false) {
    SCOPED_TRACE(fmt::format("swapped {}, tile {}x{}, {} share operand {}, {} splits", plan.swapped,
                             plan.tokens, plan.weight_rows, plan.sharers,
                             static_cast<int>(plan.multicast), plan.splits));
    product.check(kDense, [&](nn::Gemm gemm) {
      const core::cuda::DeviceScope scope(gemm.operation, kGpu);
      synchronize(kGpu);
      gemm.weight.is_final = gemm.gate.is_final = is_final;
      hopper::run_gemm(gemm, plan, {});
    });
  }
};

// Three strips give one consumer two and the other one, so both mainloops of a width run.
TEST_F(CudaFittedGemm, EveryWidthMatchesFloat64) {
  for (const DType dtype : {DType::float16, DType::bfloat16}) {
    const GemmCase product({261, 264, 136, dtype}, kGpu);
    for (int width = hopper::kFitStep; width <= hopper::widest_wgmma(1);
         width += hopper::kFitStep) {
      const int a_rows = width <= hopper::widest_wgmma(2) ? 192 : 128;
      check(product, {.swapped = true, .tokens = width, .weight_rows = a_rows});
      check(product, {.swapped = false, .tokens = a_rows, .weight_rows = width});
    }
  }
}

TEST_F(CudaFittedGemm, SplitsAndMulticastMatchFloat64) {
  const GemmCase product({50, 72, 520, DType::bfloat16}, kGpu);
  check(product, {.swapped = true, .tokens = 56, .weight_rows = 40, .sharers = 2, .splits = 3});
  check(product, {.swapped = false, .tokens = 128, .weight_rows = 72, .splits = 2});
  check(product, {.swapped = true,
                  .tokens = 16,
                  .weight_rows = 128,
                  .sharers = 4,
                  .multicast = hopper::Multicast::weights});
}

// Some K wrap the longest ring, and some are shorter than the splits need.
TEST_F(CudaFittedGemm, DrawnPlansMatchFloat64) {
  std::mt19937 random(17);
  const auto up_to = [&](int most) { return 1 + static_cast<int>(random() % most); };
  constexpr std::pair<Epilogue, GemmExtras> kCases[] = {{Epilogue::none, kGemmExtras[0]},
                                                        {Epilogue::swiglu, kGemmExtras[0]},
                                                        {Epilogue::silu, kGemmExtras[4]},
                                                        {Epilogue::gelu_erf, kGemmExtras[2]},
                                                        {Epilogue::gelu_tanh, kGemmExtras[6]}};
  for (const int k : {8, 328, 4424}) {
    for (const auto& [epilogue, extras] : kCases) {
      const nn::GemmShape shape{up_to(k > 1000 ? 70 : 400),
                                std::int64_t{8} * up_to(k > 1000 ? 20 : 70), k,
                                up_to(2) == 1 ? DType::float16 : DType::bfloat16, epilogue};
      const GemmCase product(shape, kGpu, extras);
      for (int tried = 0; tried < 12;) {
        const FittedPlan plan{.swapped = up_to(2) == 1,
                              .tokens = 8 * up_to(8 * up_to(4)),
                              .weight_rows = 8 * up_to(8 * up_to(4)),
                              .sharers = 1 << (up_to(3) - 1),
                              .multicast = static_cast<hopper::Multicast>(up_to(2) - 1),
                              .splits = up_to(up_to(8))};
        if (is_valid(plan, shape)) check(product, plan, ++tried % 2 == 0);
      }
    }
  }
}

TEST_F(CudaFittedGemm, LeavesALargeProductThatItLosesToCublaslt) {
  if (!nn::cuda::cublaslt_is_present("test")) GTEST_SKIP() << "cuBLASLt is missing";
  const GemmCase product({530, 4608, 256, DType::bfloat16}, kGpu, {.bias = true});
  for (const bool is_final : {false, true}) {
    product.check(kDense, [&](nn::Gemm gemm) {
      synchronize(kGpu);
      gemm.weight.is_final = is_final;
      EXPECT_EQ(nn::run_gemm(gemm, nullptr, {}), is_final) << "only Griffin's kernels return true";
    });
  }
}

}  // namespace
}  // namespace griffin::test
