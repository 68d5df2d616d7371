#include "ec/cuda/shape.h"

#include <gtest/gtest.h>

#include "ec/cuda/constant_time/passes.h"

#include <limits>

namespace griffin::ec::cuda {
namespace {

constexpr int kProcessors = 132;
constexpr std::int64_t kNoLimit = std::numeric_limits<std::int64_t>::max();
constexpr Footprint kKeys{.slot_elements = 6};
constexpr Footprint kProducts{.slot_elements = 3, .thread_elements = 24, .points = true};

std::int64_t scratch_for(const Footprint& footprint, std::int64_t rows, std::int64_t budget) {
  return lay_out_scratch(footprint, choose_shape(footprint, rows, kProcessors, budget)).size;
}

TEST(KernelShape, SpreadsSmallBatchesAndStopsAtABlockForEachProcessor) {
  EXPECT_EQ(choose_shape(kKeys, 1, kProcessors, kNoLimit).blocks, 1);
  EXPECT_EQ(choose_shape(kKeys, 10'000, kProcessors, kNoLimit).blocks, 79);
  EXPECT_EQ(choose_shape(kKeys, 1 << 26, kProcessors, kNoLimit).blocks, kProcessors);
}

TEST(KernelShape, PassesCanCountTheirRowsIn32Bits) {
  for (const Footprint& footprint : {kKeys, kProducts}) {
    const Shape shape = choose_shape(footprint, std::int64_t{1} << 40, kProcessors, kNoLimit);
    EXPECT_LE(shape.pass_rows, std::numeric_limits<int>::max() / 2 + 1);
  }
}

// A workspace sized for a batch must serve every smaller one.
TEST(KernelShape, ScratchNeverShrinksAsRowsGrow) {
  for (const Footprint& footprint : {kKeys, kProducts}) {
    for (const std::int64_t budget : {std::int64_t{0}, kNoLimit}) {
      std::int64_t before = 0;
      for (std::int64_t rows = 1; rows < (std::int64_t{1} << 33); rows += 1 + rows / 50) {
        const std::int64_t size = scratch_for(footprint, rows, budget);
        ASSERT_GE(size, before) << rows << " rows";
        before = size;
      }
    }
  }
}

TEST(KernelShape, FitsEveryBudgetFromTheLeastUp) {
  constexpr std::int64_t kRows = 1 << 26;
  for (const Footprint& footprint : {kKeys, kProducts}) {
    const std::int64_t best = scratch_for(footprint, kRows, kNoLimit);
    for (std::int64_t budget = scratch_for(footprint, kRows, 0); budget < best; budget += 999'999) {
      const std::int64_t size = scratch_for(footprint, kRows, budget);
      ASSERT_LE(size, budget);
      ASSERT_GT(size, budget / 2) << "most of the budget went unused";
    }
  }
}

TEST(EcConstantTimePasses, FitTheirBudgetAndNeedNoMoreThanVariableTime) {
  namespace passes = ec::cuda::constant_time;
  for (const ec::Form form : {ec::Form::fixed_base, ec::Form::fixed_base_add}) {
    for (const std::int64_t rows : {1, 33, 3973, 202'753, 1 << 26}) {
      const Footprint footprint{.slot_elements = 6, .points = form != ec::Form::fixed_base};
      const std::int64_t least =
          lay_out_scratch(footprint, choose_shape(footprint, rows, 132, 0)).size;
      for (const std::int64_t budget : {least, 7 * least, std::int64_t{1} << 40}) {
        const std::int64_t length = passes::pass_rows(form, rows, 132, budget);
        EXPECT_LE(length * passes::row_bytes(form), budget);
        EXPECT_GE(length, std::min<std::int64_t>(rows, 132 * 512));
        EXPECT_EQ(length % 32, 0);
      }
    }
  }
}

}  // namespace
}  // namespace griffin::ec::cuda
