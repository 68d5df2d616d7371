// The GEMM for AMX and AVX-512 BF16: emulated on every processor, and native where it can be.
#include <fmt/core.h>

#include <cstring>
#include <random>

#include "griffin/nn/dense.h"
#include "nn/backends.h"
#include "nn/common/cpu/pair_instructions.h"
#include "nn/dense/cpu/pair_plan.h"
#include "nn/dense/gemm_case.h"

namespace griffin::test {
namespace {

using reference::exact_rows;
using reference::find_mismatches;
using reference::HostMatrix;
using reference::random_matrix;

class PairGemm : public PairTest {
 protected:
  static HostMatrix product(const HostMatrix& x, const nn::WeightView& weight) {
    const auto out = PlacedTensor::output(x.dtype, x.rows, weight.shape()[0], Device::cpu());
    const std::int64_t size = nn::linear_workspace_size(x.rows, x.columns, weight.shape()[0],
                                                        weight.dtype(), Device::cpu());
    GuardedBuffer workspace(size, Device::cpu());
    nn::linear(PlacedTensor(x, Device::cpu()).view(), weight, std::nullopt, out.view(), {},
               {workspace.data(), size, Device::cpu()});
    static_cast<void>(workspace.read());
    return out.read();
  }
};

TEST_P(PairGemm, EveryLayoutGivesTheSameBitsAndMatchesFloat64) {
  // Around the edges of tiles; several bands; and several passes along K.
  constexpr nn::GemmShape kSizes[] = {{7, 1, 1},    {16, 64, 32},  {17, 65, 33}, {48, 17, 191},
                                      {400, 20, 9}, {7, 3, 13900}, {9, 8, 0}};
  for (const DType dtype : {DType::bfloat16, DType::float32}) {
    for (const nn::GemmShape& size : kSizes) {
      SCOPED_TRACE(fmt::format("{}x{}x{}, {}", size.m, size.n, size.k, to_string(dtype)));
      const HostMatrix x = random_matrix(dtype, size.m, size.k, 1, 1);
      const HostMatrix weight = random_matrix(DType::bfloat16, size.n, size.k, 1, 2);
      const PlacedTensor out_in(weight, Device::cpu());
      const PlacedTensor in_out(weight, Device::cpu(), {.name = "transposed", .transposed = true});
      const nn::PackedWeight packed(out_in.view());
      const HostMatrix result = product(x, packed);
      EXPECT_EQ(find_mismatches(result, reference::linear(exact_rows(x), weight)), "");
      EXPECT_TRUE(product(x, out_in.view()).bytes == result.bytes);
      EXPECT_TRUE(product(x, in_out.view()).bytes == result.bytes);

      HostMatrix first = x;
      first.rows = 1;
      first.bytes.resize(size.k * element_size(dtype));
      EXPECT_EQ(product(first, packed).row(0), result.row(0)) << "a token alone";
    }
  }
}

TEST_P(PairGemm, EpiloguesMatchFloat64) {
  const auto run = [](const nn::Gemm& gemm) {
    GuardedBuffer scratch(nn::gemm_scratch_size("test", gemm.device, gemm.shape()), gemm.device);
    nn::run_gemm(gemm, static_cast<std::byte*>(scratch.data()), {});
    static_cast<void>(scratch.read());
  };
  const Device cpu = Device::cpu();
  GemmCase({21, 72, 40, DType::bfloat16, nn::Epilogue::swiglu}, cpu).check(kPadded, run);
  GemmCase({7, 136, 3080, DType::bfloat16, nn::Epilogue::swiglu}, cpu).check(kPadded, run);
  GemmCase({21, 72, 40, DType::bfloat16, nn::Epilogue::gelu_erf}, cpu, kGemmExtras[2])
      .check(kPadded, run);
}

TEST_P(PairGemm, Float32InputKeepsEveryBit) {
  allow_nan();
  using Limits = std::numeric_limits<float>;
  std::vector<float> values{Limits::max(), Limits::lowest(), Limits::infinity(), 0x1.fffffep-100F,
                            std::bit_cast<float>(0x7f80'0001)};
  std::mt19937 random(1);
  while (values.size() < 100) values.push_back(std::normal_distribution<float>()(random));
  HostMatrix x{DType::float32, std::ssize(values), 1};
  std::memcpy(x.bytes.data(), values.data(), x.bytes.size());
  const auto one = core::narrow<core::BFloat16>(1);
  const HostMatrix result = product(x, ConstTensorView(&one, DType::bfloat16, {1, 1}));
  for (std::int64_t i = 0; i < x.rows; ++i) {
    EXPECT_THAT(result.row(i)[0], testing::NanSensitiveDoubleEq(values[i])) << i;
  }
}

TEST_P(PairGemm, DebugLogNamesTheInstructions) {
  const PlacedTensor weight(random_matrix(DType::bfloat16, 8, 8, 1, 2), Device::cpu());
  core::settings().debug_log = true;
  testing::internal::CaptureStderr();
  product(random_matrix(DType::bfloat16, 7, 8, 1, 1), weight.view());
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              testing::HasSubstr(fmt::format("cpu_gemm<{},", GetParam().kernel)));
}

GRIFFIN_ON_EVERY_PAIR_PATH(PairGemm);

#if defined(__x86_64__)
TEST(Amx, AThreadKeepsItsOwnConfigurationOfTheTiles) {
  using nn::cpu::NativeTiles;
  if (path_of(nn::cpu::Extension::amx) != nn::cpu::Path::native) GTEST_SKIP() << "it needs AMX";
  {
    const NativeTiles callers(3);
    { const NativeTiles ours(7); }
    EXPECT_EQ(NativeTiles::current_config().lines[0], 3);
  }
  EXPECT_EQ(NativeTiles::current_config().palette, 0);
}
#endif

TEST(PairPlan, EveryTaskFitsTheScratchForMoreTokens) {
  std::mt19937 random(1);
  const auto draw = [&](double bits) {
    return static_cast<std::int64_t>(std::exp2(std::uniform_real_distribution(0.0, bits)(random)));
  };
  for (int i = 0; i < 3000; ++i) {
    nn::GemmShape shape{draw(13), draw(16), draw(18), DType::bfloat16,
                        i % 3 == 0 ? nn::Epilogue::swiglu : nn::Epilogue::none};
    const std::int64_t terms = i % 2 == 0 ? 1 : 3;
    const bool is_packed = i % 5 > 1;
    const auto plan = nn::cpu::plan_pairs(shape, terms, is_packed, static_cast<int>(draw(7)));
    const std::int64_t rows =
        core::round_up(terms * core::share_of(shape.m, plan.bands, 0, 16).size(), 16);
    const std::int64_t k = core::round_up(core::share_of(shape.k, plan.passes, 0, 192).size(), 32);
    const std::int64_t columns =
        core::round_up(core::share_of(shape.n, plan.groups, 0, plan.block_columns).size(), 64);
    shape.m += draw(3) - 1;
    const nn::cpu::PairScratch scratch(shape);
    ASSERT_LE(2 * rows * k, scratch.left) << i;
    ASSERT_LE(is_packed ? 0 : 128 * k, scratch.right) << i;
    ASSERT_LE(4 * rows * columns * weight_count(shape.epilogue), scratch.acc) << i;
  }
}

}  // namespace
}  // namespace griffin::test
