// The cost model and the fitted GEMM's candidates, which need no GPU.
#include "nn/dense/cuda/hopper/cost.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "nn/dense/cuda/hopper/tuned_plan.h"

namespace griffin::nn::hopper {
namespace {

constexpr Capacity kH200{{0, 132, 66, 39, 30, 22, 17, 15, 15}, 4814};
/// As a slice of a card, which has no room for the larger clusters.
constexpr Capacity kSlice{{0, 6, 3, 2, 1, 0, 0, 0, 0}, 400};

std::vector<GemmShape> drawn_shapes() {
  std::mt19937 random(5);
  const auto up_to = [&](double most) {
    return std::llround(std::exp(std::uniform_real_distribution(0.0, std::log(most))(random)));
  };
  std::vector<GemmShape> shapes{{1 << 30, 8, 8, DType::float16}, {1, 1 << 30, 8, DType::float16}};
  for (int i = 0; i < 100; ++i) {
    shapes.push_back({up_to(1e5), 8 * up_to(3e4), 8 * up_to(5e3), DType::bfloat16,
                      i % 2 == 0 ? Epilogue::none : Epilogue::swiglu});
  }
  return shapes;
}

TEST(FittedPlans, CoverTheProductAndFitTheBlock) {
  for (const GemmShape& shape : drawn_shapes()) {
    for (const Capacity& capacity : {kH200, kSlice}) {
      const std::vector<FittedPlan> plans = fitted_candidates(shape, capacity);
      ASSERT_FALSE(plans.empty());
      for (const FittedPlan& plan : plans) {
        const FittedGrid grid = grid_of(plan, shape);
        const std::int64_t height = std::int64_t{plan.tokens} * plan.sharers_of(Multicast::weights);
        const std::int64_t width = std::int64_t{plan.weight_rows} *
                                   plan.sharers_of(Multicast::input) / weight_count(shape.epilogue);
        ASSERT_EQ(grid.along_tokens, core::ceil_div(shape.m, height));
        ASSERT_EQ(grid.along_weights, core::ceil_div(shape.n, width));
        ASSERT_LT(grid.x_is_tokens ? grid.along_weights : grid.along_tokens, 1 << 16);
        ASSERT_GT(capacity.clusters[plan.cluster()], 0);
        ASSERT_GE(plan.stages(), 2 * plan.turns());
        ASSERT_LE(plan.stages() * plan.stage_bytes(), kFittedRingBytes);
        ASSERT_GE(plan.k_tiles(shape) / plan.splits, plan.turns());
      }
    }
  }
}

TEST(GemmCost, ChoosesTheFirstOfItsRankingAndTuningCanNameIt) {
  for (const GemmShape& shape : drawn_shapes()) {
    const std::vector<Candidate> ranked = rank_candidates(shape, WeightLayout::out_in, kH200);
    for (const Candidate& candidate : ranked) {
      ASSERT_TRUE(std::isfinite(candidate.nanoseconds) && candidate.nanoseconds > 0);
    }
    const tuning::Values values =
        values_of(choose_kernel(shape, WeightLayout::out_in, kH200).choice);
    EXPECT_EQ(values, values_of(ranked.front().choice));
    if (!is_steered_by(values)) continue;
    const auto named = tuned_choice(shape, WeightLayout::out_in, values, kH200.processors());
    EXPECT_EQ(named ? values_of(*named) : tuning::Values{}, values);
  }
}

TEST(GemmCost, OnlyThePersistentKernelReadsTransposedWeights) {
  for (const GemmShape& shape : drawn_shapes()) {
    EXPECT_TRUE(
        std::holds_alternative<Plan>(choose_kernel(shape, WeightLayout::in_out, kH200).choice));
  }
}

TEST(GemmCost, SplitsADeepProductWithFewResults) {
  const Choice choice =
      choose_kernel({40, 256, 32768, DType::bfloat16}, WeightLayout::out_in, kH200).choice;
  ASSERT_TRUE(std::holds_alternative<FittedPlan>(choice));
  EXPECT_GE(std::get<FittedPlan>(choice).splits, 4);
}

TEST(GemmCost, LeavesOnlyShortPlainProductsOfManyTokensToCublaslt) {
  const auto loses = [](const GemmShape& shape) {
    return loses_to_cublaslt(shape, choose_kernel(shape, WeightLayout::out_in, kH200), kH200);
  };
  EXPECT_TRUE(loses({530, 4608, 256, DType::bfloat16}));
  EXPECT_FALSE(loses({530, 4608, 256, DType::bfloat16, Epilogue::silu}));
  EXPECT_FALSE(loses({100, 32000, 256, DType::bfloat16}));
  EXPECT_FALSE(loses({530, 256, 4608, DType::bfloat16}));
  EXPECT_FALSE(loses({8192, 8192, 8192, DType::bfloat16}));
}

}  // namespace
}  // namespace griffin::nn::hopper
