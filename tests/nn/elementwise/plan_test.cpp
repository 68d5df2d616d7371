#include "nn/elementwise/plan.h"

#include <gtest/gtest.h>

#include "griffin/nn/shapes.h"

namespace griffin::nn::elementwise {
namespace {

/// A plan looks only at how an address is aligned, and null is aligned.
Map map_of(DType dtype, std::int64_t rows, std::int64_t columns, std::int64_t y_pitch) {
  const Matrix dense{nullptr, dtype, rows, columns};
  return {Function::add, dense.as_const(), {nullptr, dtype, rows, columns, y_pitch}, dense};
}

TEST(ElementwisePlan, CpuThreadsGrowWithTheWork) {
  EXPECT_EQ(cpu_workers(0, 16), 1);
  EXPECT_EQ(cpu_workers(4096, 16), 1);
  EXPECT_EQ(cpu_workers(1 << 16, 16), 4);
  EXPECT_EQ(cpu_workers(std::int64_t{1} << 40, 16), 16);
}

TEST(ElementwisePlan, OnlyDenseOperandsBecomeOneRow) {
  const Map flat = flattened(map_of(DType::float32, 5, 7, 7));
  EXPECT_EQ(flat.out.rows, 1);
  EXPECT_EQ(flat.y.columns, 35);
  EXPECT_EQ(flattened(map_of(DType::float32, 5, 7, 0)).out.rows, 5);
  EXPECT_EQ(flattened(map_of(DType::float32, 5, 7, 8)).out.rows, 5);
}

TEST(ElementwisePlan, BlocksCoverEveryRowWithNoneToSpare) {
  for (const DType dtype : {DType::float32, DType::bfloat16}) {
    const std::int64_t bytes = element_size(dtype);
    for (const std::int64_t rows : {1, 3, 1000, 100'000'000}) {
      for (const std::int64_t columns : {1L, 9L, 768L, 4097L, 1L << 33}) {
        const MapPlan plan = plan_map(map_of(dtype, rows, columns, 0));
        const std::int64_t piece =
            plan.row_threads * packs_per_thread(bytes) * kVectorBytes / bytes;
        EXPECT_EQ(plan.pieces, core::ceil_div(columns, piece));
        EXPECT_GE(plan.block_rows, 1);
        EXPECT_LE(plan.row_threads * plan.block_rows, kBlockThreads);
        EXPECT_EQ(plan.grid_rows,
                  std::min<std::int64_t>(core::ceil_div(rows, plan.block_rows), 65535));
      }
    }
  }
}

TEST(ElementwisePlan, PacksNeedEveryRowAligned) {
  EXPECT_EQ(plan_map(map_of(DType::bfloat16, 1, 21, 21)).packed_columns, 16);
  EXPECT_EQ(plan_map(map_of(DType::bfloat16, 2, 21, 0)).packed_columns, 0);
  EXPECT_EQ(plan_map(map_of(DType::bfloat16, 2, 24, 0)).packed_columns, 24);

  const Indices none({nullptr, DType::int32, {0}});
  const auto rope_of = [&](std::int64_t size, std::int64_t token_stride) {
    const TensorView x(nullptr, DType::float16, {1, 1, 2, size}, {3, 3, token_stride, 1}, {});
    return Rope{x.dtype, {1, 1, 2, size}, ConstHeads::of(x), Heads::of(x), none, nullptr};
  };
  EXPECT_TRUE(moves_in_packs(rope_of(96, 104)));
  EXPECT_FALSE(moves_in_packs(rope_of(96, 100)));
  EXPECT_FALSE(moves_in_packs(rope_of(72, 72)));  // Its second half starts inside a pack.
  Rope partial = rope_of(96, 96);
  partial.pairs = 12;
  EXPECT_FALSE(moves_in_packs(partial));
}

TEST(ElementwisePlan, ABroadcastSumHasTheFewestLoopsAndPacksWhereItCan) {
  const auto sum_of = [](const Dims& x, const Dims& y) {
    const auto view = [](const Dims& shape) { return TensorView(nullptr, DType::float16, shape); };
    return BroadcastAdd{DType::float16, nullptr, nullptr, nullptr,
                        broadcast_loops(view(x), view(y), view(add_shape(x, y)))};
  };
  const BroadcastAdd padding_mask = sum_of({2, 3, 5, 16}, {2, 1, 1, 16});
  EXPECT_EQ(padding_mask.loops.rank, 3);
  EXPECT_TRUE(moves_in_packs(padding_mask));
  EXPECT_TRUE(moves_in_packs(sum_of({5, 16}, {5, 1})));
  EXPECT_TRUE(moves_in_packs(sum_of({3, 4, 6}, {4, 6})));  // Its last two axes are one loop.
  EXPECT_FALSE(moves_in_packs(sum_of({4, 6}, {6})));

  BroadcastAdd odd_rows = sum_of({5, 16}, {16});
  odd_rows.loops.axes[1].strides.x = 19;
  EXPECT_FALSE(moves_in_packs(odd_rows));
}

TEST(ElementwisePlan, OnlyLargeCallsShareAnglesAmongHeads) {
  EXPECT_EQ(heads_per_thread({1, 32, 1, 128}), 1);
  EXPECT_GT(heads_per_thread({1, 32, 2048, 128}), 1);
}

}  // namespace
}  // namespace griffin::nn::elementwise
