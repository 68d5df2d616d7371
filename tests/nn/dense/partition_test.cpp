#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "nn/dense/cpu/blocking.h"
#include "nn/dense/cpu/schedule.h"
#include "nn/dense/cuda/hopper/plan.h"

namespace griffin::nn {
namespace {

constexpr DType kType = DType::bfloat16;
constexpr int kProcessors = 132;

hopper::Plan cheapest_plan(const GemmShape& shape, int processors) {
  return std::ranges::min(hopper::persistent_candidates(shape, processors), {},
                          [&](const hopper::Plan& plan) { return cost_of(plan, shape); });
}

TEST(CpuSchedule, PiecesCoverEveryResultOnce) {
  for (const GemmShape shape : {GemmShape{1, 1, 1}, {7, 130, 1}, {577, 64, 1}, {1300, 200, 1}}) {
    for (const int threads : {1, 2, 7, 64}) {
      std::vector<int> visits(shape.m * shape.n);
      const auto visit = [&](const cpu::Piece& piece) {
        EXPECT_LE(piece.rows.size(), cpu::kBandRows);
        for (std::int64_t i = 0; i < piece.rows.size() * piece.columns.size(); ++i) {
          ++visits.at((piece.rows.begin + i % piece.rows.size()) * shape.n + piece.columns.begin +
                      i / piece.rows.size());
        }
      };
      // One after another, so that the first helps all the others as far as it can.
      cpu::Schedule schedule(shape, threads);
      for (int thread = 0; thread < threads; ++thread) {
        while (const auto piece = schedule.take(thread)) visit(*piece);
      }
      EXPECT_THAT(visits, testing::Each(1));
    }
  }
}

TEST(CpuSchedule, AFastThreadTakesOverFromAStalledOne) {
  cpu::Schedule schedule({600, 64, 1}, 2);
  std::int64_t rows = 0;
  while (const auto piece = schedule.take(1)) rows += piece->rows.size();
  EXPECT_GE(rows, 570);
}

TEST(CpuSchedule, ThreadsGrowWithTheWork) {
  EXPECT_EQ(cpu::thread_count({1, 64, 64}, 16), 1);
  EXPECT_EQ(cpu::thread_count({1, 256, 384}, 16), 6);
  EXPECT_EQ(cpu::thread_count({512, 576, 1536}, 16), 16);
}

TEST(CpuSchedule, AGemvTakesPanelsIfBlocksWouldLeaveThreadsIdle) {
  EXPECT_EQ(cpu::gemv_block_columns(576, 8), 16);
  EXPECT_EQ(cpu::gemv_block_columns(576, 1), 64);
  EXPECT_EQ(cpu::gemv_block_columns(2048, 8), 64);
}

TEST(CpuSchedule, ManyThreadsDivideTheRowsOfANarrowProduct) {
  EXPECT_EQ(cpu::shared_band_rows({512, 576, 1536}, 16), 132);
  EXPECT_EQ(cpu::shared_band_rows({512, 576, 1536}, 1), 516);
  EXPECT_EQ(cpu::shared_band_rows({512, 49152, 576}, 16), 516);
}

TEST(CpuSchedule, WeightsAreCopiedOnlyForEnoughRows) {
  using enum WeightLayout;
  EXPECT_TRUE(cpu::reads_in_place(out_in, DType::float32, 6, 64));
  EXPECT_FALSE(cpu::reads_in_place(out_in, DType::float32, 7, 64));
  EXPECT_TRUE(cpu::reads_in_place(in_out, DType::bfloat16, 6, 64));
  EXPECT_FALSE(cpu::reads_in_place(in_out, DType::bfloat16, 7, 64));
  EXPECT_FALSE(cpu::reads_in_place(in_out, DType::float32, 1, 63));
  EXPECT_TRUE(cpu::reads_in_place(panels, DType::float32, 512, 1));
  EXPECT_FALSE(cpu::reads_in_place(panels, DType::bfloat16, 73, 64));
  EXPECT_TRUE(cpu::reads_in_place(panels, DType::float16, 6, 64));
  EXPECT_TRUE(cpu::reads_in_place(out_in, DType::float16, 1, 64));
}

TEST(HopperPlan, OrderVisitsEveryClusterOnce) {
  for (const hopper::ClusterOrder order :
       {hopper::ClusterOrder{1, 1, 1}, {16, 7, 8}, {19, 5, 8}, {3, 9, 3}}) {
    std::vector<int> visits(order.count());
    for (int i = 0; i < order.count(); ++i) {
      ASSERT_THAT(order[i].column, testing::AllOf(testing::Ge(0), testing::Lt(order.columns)));
      ++visits.at(order[i].row * order.columns + order[i].column);
    }
    EXPECT_THAT(visits, testing::Each(1));
  }
}

TEST(HopperPlan, AWaveCoversACompactPatch) {
  const hopper::Plan plan = cheapest_plan({8192, 8192, 8192, kType}, kProcessors);
  std::set<int> rows;
  std::set<int> columns;
  for (int i = 0; i < plan.blocks / plan.cluster_shape.size(); ++i) {
    rows.insert(plan.order[i].row);
    columns.insert(plan.order[i].column);
  }
  const auto height = static_cast<double>(rows.size()) * plan.tile.m * plan.cluster_shape.m;
  const auto width = static_cast<double>(columns.size()) * plan.tile.n;
  const double square_side = std::sqrt(plan.blocks * plan.tile.m * plan.tile.n);
  EXPECT_LE(height + width, 1.05 * 2 * square_side);
}

TEST(HopperPlan, AWaveTakesWholeRowsIfTheWeightsStayInTheCache) {
  const GemmShape shape{8192, 3072, 768, kType, Epilogue::gelu_tanh};
  EXPECT_TRUE(hopper::streams_input(shape));
  const hopper::Plan plan = cheapest_plan(shape, kProcessors);
  EXPECT_LE(plan.order.band_rows * plan.order.columns, plan.blocks / plan.cluster_shape.size());
  EXPECT_EQ(cheapest_plan(shape, 2).order.band_rows, 1);
  EXPECT_FALSE(hopper::streams_input({8192, 4096, 4096, kType}));
  EXPECT_FALSE(hopper::streams_input({1024, 3072, 768, kType}));
}

TEST(HopperPlan, LargeProductsTakeLargeTilesIn4x1Clusters) {
  for (const GemmShape shape :
       {GemmShape{4096, 14336, 4096, kType, Epilogue::swiglu}, {4096, 4096, 14336, kType}}) {
    const hopper::Plan plan = cheapest_plan(shape, kProcessors);
    EXPECT_GE(plan.tile.n, 192);
    EXPECT_EQ(plan.cluster_shape.m, 4);
    EXPECT_GE(plan.blocks, 128);
  }
}

TEST(HopperPlan, ClustersAreNoMoreThanTheWavesNeed) {
  EXPECT_EQ(cheapest_plan({4096, 4096, 4096, kType}, kProcessors).blocks, 128);
}

TEST(HopperPlan, No2x2ClusterHasAnEmptyRow) {
  for (std::int64_t rows = 1; rows <= 512; ++rows) {
    const hopper::Plan plan = cheapest_plan({rows, 4096, 14336, kType}, kProcessors);
    if (plan.cluster_shape.n == 1) continue;
    EXPECT_GT(rows, (2 * plan.order.rows - 1) * plan.tile.m);
  }
}

TEST(HopperPlan, ShortProductsTakeNoClustersOfFour) {
  EXPECT_EQ(cheapest_plan({4096, 4096, 512, kType}, kProcessors).cluster_shape.size(), 2);
}

TEST(HopperPlan, ShallowProductsHideTheirEpilogues) {
  for (const GemmShape shape : {GemmShape{8192, 1536, 576, kType, Epilogue::swiglu},
                                {8192, 3072, 768, kType, Epilogue::gelu_tanh}}) {
    const hopper::Plan plan = cheapest_plan(shape, kProcessors);
    EXPECT_TRUE(plan.tile.ping_pong);
    EXPECT_EQ(plan.tile.n, 192);
  }
}

TEST(HopperPlan, SquareTilesFitWhatWouldSpillIntoASecondWave) {
  const hopper::Plan plan = cheapest_plan({8192, 576, 1536, kType}, kProcessors);
  EXPECT_EQ(plan.order.count() * plan.cluster_shape.size(), kProcessors);
}

TEST(HopperPlan, FewTilesAreCutNarrowerAndShareBothOperands) {
  const hopper::Plan plan = cheapest_plan({512, 4096, 14336, kType}, kProcessors);
  EXPECT_EQ(plan.tile.n, 128);
  EXPECT_EQ(plan.blocks, 128);
  EXPECT_EQ(plan.cluster_shape.n, 2);
}

TEST(HopperPlan, SmallProductsSpreadOverTheCard) {
  EXPECT_EQ(cheapest_plan({512, 768, 3072, kType}, kProcessors).blocks, 96);
}

TEST(HopperPlan, FewDeepTilesAreSplitButShallowOnesAreNot) {
  const hopper::Plan deep = cheapest_plan({32, 4096, 14336, kType}, kProcessors);
  EXPECT_GT(deep.splits, 1);
  EXPECT_EQ(deep.blocks, deep.order.count() * deep.splits);
  EXPECT_EQ(cheapest_plan({512, 768, 768, kType}, kProcessors).splits, 1);
}

TEST(HopperPlan, ASplitLeavesEveryBlockAStepAndAMultiprocessor) {
  const hopper::Tile& smallest = hopper::kTiles.back();
  EXPECT_TRUE(hopper::make_split_plan({64, 64, 136, kType}, smallest, 3, kProcessors));
  EXPECT_FALSE(hopper::make_split_plan({64, 64, 128, kType}, smallest, 3, kProcessors));
  EXPECT_TRUE(hopper::make_split_plan({64, 4224, 512, kType}, smallest, 2, kProcessors));
  EXPECT_FALSE(hopper::make_split_plan({64, 4232, 512, kType}, smallest, 2, kProcessors));
  EXPECT_FALSE(hopper::make_split_plan({64, 2048, 512, kType}, smallest, 4, kProcessors));
  EXPECT_FALSE(hopper::make_split_plan({64, 64, 512, kType}, hopper::kTiles[0], 2, kProcessors));
}

TEST(HopperPlan, ALastWaveThatWouldBeMostlyIdleTakesSmallerTiles) {
  const hopper::Plan plan = cheapest_plan({512, 14336, 4096, kType, Epilogue::swiglu}, kProcessors);
  EXPECT_EQ(plan.order.count() * plan.cluster_shape.size(), 2 * kProcessors);
  const hopper::Pass rest = plan.rest.value_or(hopper::Pass{});
  EXPECT_EQ(rest.tile.n, 128);
  EXPECT_EQ(columns_of(plan, Epilogue::swiglu) + columns_of(rest, Epilogue::swiglu), 14336);
}

TEST(HopperPlan, BlocksFormWholeClustersAndFitTheCard) {
  for (const int processors : {1, 3, 7, 114, 132}) {
    for (const auto& [rows, depth] :
         {std::pair{1, 64}, {128, 64}, {129, 64}, {5000, 64}, {300, 1 << 16}, {5000, 4096}}) {
      const hopper::Plan plan = cheapest_plan({rows, 4096, depth, kType}, processors);
      EXPECT_THAT(plan.blocks, testing::AllOf(testing::Ge(1), testing::Le(processors)));
      EXPECT_EQ(plan.blocks % plan.cluster_shape.size(), 0);
      EXPECT_TRUE(rows > plan.tile.m || plan.cluster_shape.size() == 1);
    }
  }
}

TEST(HopperPlan, LeavesWhatTmaCannotAddress) {
  EXPECT_TRUE(hopper::can_serve({1, 8, 8, DType::float16}));
  EXPECT_FALSE(hopper::can_serve({1, 8, 8, DType::float32}));
  EXPECT_FALSE(hopper::can_serve({1, 50257, 8, kType}));
  EXPECT_FALSE(hopper::can_serve({1, 8, 12, kType}));
  EXPECT_FALSE(hopper::can_serve({std::int64_t{1} << 31, 8, 8, kType}));
}

}  // namespace
}  // namespace griffin::nn
