#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "nn/attention/cpu/plan.h"
#include "nn/attention/cuda/plan.h"

namespace griffin::nn::attend {
namespace {

constexpr DType kType = DType::bfloat16;

core::GpuInfo h100() {
  core::GpuInfo gpu;
  gpu.processors = 132;
  gpu.shared_memory_per_block = 227 << 10;
  gpu.l2_cache = 50 << 20;
  return gpu;
}

Problem problem_of(const Shape& shape) {
  const InputRows rows{nullptr, 16, 16, 16};
  return {shape, rows, rows, rows, {nullptr, 16, 16, 16}};
}

SplitPlan plan_of(const Shape& shape) {
  return plan_splits(problem_of(shape), {1, shape.queries}, h100());
}

TileOrder order_of(const Shape& shape, bool causal) {
  Problem problem = problem_of(shape);
  problem.causal = causal;
  return order_tiles(problem, {1, shape.queries}, h100());
}

std::vector<Shape> assorted_shapes() {
  std::vector<Shape> shapes;
  for (const int batch : {1, 3, 64}) {
    for (const int queries : {1, 4, 5, 100, 3000}) {
      for (const int keys : {0, 50, 5000, 200'000}) {
        for (const int size : {8, 128, 256})
          shapes.push_back({batch, 8, 2, queries, keys, size, kType});
      }
    }
  }
  return shapes;
}

/// The causal work of each block, in blocks of keys. Fails unless every tile is dealt once.
std::vector<int> loads_of(const TileOrder& order) {
  std::vector<int> dealt(static_cast<std::size_t>(order.heads) * order.tiles);
  std::vector<int> loads(order.blocks);
  for (int block = 0; block < order.blocks; ++block) {
    int turn = 0;
    for (auto tile = order.take(block, turn); tile.head < order.heads;
         tile = order.take(block, turn)) {
      ++dealt.at(tile.head * order.tiles + tile.index);
      loads[block] += tile.index + 1;
    }
  }
  EXPECT_EQ(std::ranges::count(dealt, 1), std::ssize(dealt));
  return loads;
}

TEST(AttentionPlan, EveryPortableTileFitsSm86) {
  for (const DType dtype : {DType::float32, kType}) {
    for (int size = 1; size <= kLargestHeadDim; ++size) {
      for (const bool decoding : {false, true}) {
        const PortableTile tile = portable_tile(dtype, size, decoding);
        EXPECT_GE(tile.head_dim, size);
        EXPECT_LE(tile.shared_bytes(), 99 << 10);
      }
    }
  }
}

TEST(AttentionPlan, DecodingReadsEachKeyHeadOnceAndFillsTheGpu) {
  const Shape shape{8, 32, 8, 1, 8192, 128, kType};
  const SplitPlan plan = plan_of(shape);
  EXPECT_EQ(plan.kernel, SplitPlan::Kernel::decode);
  EXPECT_EQ(plan.row_tiles, 1);
  EXPECT_GE(plan.blocks(shape) * plan.warps, 4 * h100().processors);
  EXPECT_EQ(plan_of({8, 32, 8, 1, 20, 128, kType}).splits, 1);
  EXPECT_EQ(plan_of({512, 32, 8, 1, 8192, 128, kType}).splits, 1);
}

TEST(AttentionPlan, LongPagedSequencesAreSplitEvenIfTheyFillTheGpu) {
  const auto paged_plan = [](const Shape& shape) {
    const int index = 0;
    Problem problem = problem_of(shape);
    problem.ragged = {{&index}, shape.batch};
    problem.table = {.data = &index, .blocks = 1, .block_size = kDecodeStrip};
    return plan_splits(problem, {1, 1}, h100());
  };
  EXPECT_EQ(plan_of({64, 32, 8, 1, 8192, 128, kType}).splits, 1);
  EXPECT_EQ(paged_plan({64, 32, 8, 1, 8192, 128, kType}).splits, 8);
  EXPECT_EQ(paged_plan({64, 32, 8, 1, 2048, 128, kType}).splits, 1);
  EXPECT_EQ(paged_plan({256, 32, 8, 1, 8192, 128, kType}).splits, 1);
}

TEST(AttentionPlan, SplitsStayWithinTheWorkspace) {
  for (const Shape& shape : assorted_shapes()) {
    const int splits = plan_of(shape).splits;
    EXPECT_LE(splits, kMostSplits);
    EXPECT_TRUE(splits == 1 || shape.rows() * splits <= most_partial_rows(shape.rows(), h100()));
    for (const int threads : {1, 3, 64}) {
      const CpuPlan plan = plan_cpu(shape, threads);
      EXPECT_LE(plan.threads, threads);
      EXPECT_GE(plan.row_tiles * plan.tile_rows, shape.group_rows());
      EXPECT_TRUE(plan.splits == 1 || shape.rows() * plan.splits <= most_cpu_partial_rows(threads));
    }
  }
}

TEST(AttentionPlan, HopperTakesPromptsOfAnyHeadSize) {
  const auto suits = [](const Shape& shape) {
    return suits_hopper(problem_of(shape), {1, shape.queries}, plan_of(shape), h100());
  };
  EXPECT_TRUE(suits({4, 16, 16, 4096, 4096, 128, kType}));
  EXPECT_TRUE(suits({1, 32, 8, 300, 300, 64, DType::float16}));
  EXPECT_TRUE(suits({4, 16, 16, 4096, 4096, 200, kType, 72}));
  EXPECT_FALSE(suits({4, 16, 16, 4096, 4096, 128, DType::float32}));
  EXPECT_FALSE(suits({8, 32, 8, 1, 8192, 128, kType}));
  EXPECT_FALSE(suits({1, 8, 8, 64, 100'000, 128, kType})) << "the keys should be split";
  EXPECT_FALSE(suits({64, 32, 4, 8, 1000, 128, kType})) << "a group's heads should be packed";

  Problem expanded = problem_of({4, 16, 16, 4096, 4096, 128, kType});
  expanded.k.batch_stride = 0;
  EXPECT_FALSE(suits_hopper(expanded, {1, 4096}, plan_of(expanded.shape), h100()));
}

TEST(AttentionPlan, EveryTileIsDealtOnceAndEveryBlockGetsOne) {
  for (const Shape& shape : assorted_shapes()) {
    for (const bool causal : {false, true}) {
      EXPECT_GT(std::ranges::min(loads_of(order_of(shape, causal))), 0);
    }
  }
}

TEST(AttentionPlan, CausalWorkIsBalanced) {
  for (const Shape& shape : {Shape{4, 16, 16, 4096, 4096, 128, kType},
                             {16, 12, 12, 1024, 1024, 64, kType},
                             {1, 32, 8, 2048, 2048, 64, kType}}) {
    const std::vector<int> loads = loads_of(order_of(shape, true));
    EXPECT_LE(std::ranges::max(loads) * h100().processors,
              1.05 * std::reduce(loads.begin(), loads.end()));
  }
}

TEST(AttentionPlan, CpuThreadsGrowWithTheWork) {
  EXPECT_EQ(plan_cpu({1, 4, 4, 1, 20, 64, kType}, 16).threads, 1);
  EXPECT_EQ(plan_cpu({1, 12, 12, 1024, 1024, 64, kType}, 16).threads, 16);
  const CpuPlan one_head = plan_cpu({1, 8, 1, 1, 8192, 128, kType}, 16);
  EXPECT_TRUE(one_head.decoding);
  EXPECT_EQ(one_head.threads, 16);
  EXPECT_GE(one_head.splits, 16);
}

}  // namespace
}  // namespace griffin::nn::attend
