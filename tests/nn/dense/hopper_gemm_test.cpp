// The Hopper GEMM kernel alone, under plans that no small product would be given.
#include "core/cuda/launch_hook.h"
#include "core/cuda/runtime.h"
#include "nn/backends.h"
#include "nn/common/cuda/hopper_code.h"
#include "nn/dense/cuda/hopper/gemm.h"
#include "nn/dense/gemm_case.h"
#include "support/graph.h"

namespace griffin::test {
namespace {

namespace hopper = nn::hopper;
using reference::HostMatrix;

constexpr std::string_view kOperation = "test";

using CudaHopperCode = CudaTest;

TEST_F(CudaHopperCode, IsLoadedOnlyWhereItCanRun) {
  EXPECT_EQ(hopper::is_loaded(kOperation), runs_hopper_code(kGpu));
}

class CudaHopperGemm : public CudaTest {
 protected:
  void SetUp() override {
    CudaTest::SetUp();
    if (IsSkipped() || HasFatalFailure()) return;
    if (!runs_hopper_code(kGpu)) GTEST_SKIP() << "this GPU does not run sm_90a code";
    scope_.emplace(kOperation, kGpu);
  }

 private:
  std::optional<core::cuda::DeviceScope> scope_;  ///< A back end expects its GPU to be current.
};

constexpr std::pair<nn::Epilogue, GemmExtras> kVariants[] = {
    {nn::Epilogue::none, kGemmExtras[0]},
    {nn::Epilogue::swiglu, kGemmExtras[0]},
    {nn::Epilogue::silu, kGemmExtras[1]},
    {nn::Epilogue::gelu_erf, kGemmExtras[2]},
    {nn::Epilogue::gelu_tanh, kGemmExtras[3]}};

// With two blocks, each takes many tiles, and the ring wraps at a different stage in each.
TEST_F(CudaHopperGemm, EveryPlanMatchesFloat64) {
  for (const DType dtype : {DType::float16, DType::bfloat16}) {
    for (const auto& [epilogue, extras] : kVariants) {
      const nn::GemmShape shape{330, 392, 424, dtype, epilogue};
      const GemmCase product(shape, kGpu, extras);
      for (const hopper::Tile& tile : hopper::kTiles) {
        if (!tile.serves(epilogue)) continue;
        for (const int cluster : {1, 2}) {
          hopper::Plan plan = hopper::make_plan(shape, tile, cluster, 2);
          for (; plan.stages >= 2; --plan.stages) {
            SCOPED_TRACE(fmt::format("tile {}x{}, cluster {}, {} stages", tile.m, tile.n, cluster,
                                     plan.stages));
            product.check(kDense, [&](const nn::Gemm& gemm) { hopper::run_gemm(gemm, plan, {}); });
          }
        }
      }
    }
  }
}

// Up to 512 rows make 2 x 2 clusters, and more make 4 x 1. Two clusters divide the tiles, and the
// second runs as two clusters of two.
TEST_F(CudaHopperGemm, EveryClusterOfFourMatchesFloat64) {
  for (const auto& [dtype, rows] : {std::pair{DType::float16, 330}, {DType::bfloat16, 900}}) {
    for (const auto& [epilogue, extras] : kVariants) {
      const nn::GemmShape shape{rows, 840, 200, dtype, epilogue};
      const GemmCase product(shape, kGpu, extras);
      for (const hopper::Tile& tile : hopper::kTiles) {
        if (!tile.serves(epilogue)) continue;
        SCOPED_TRACE(fmt::format("tile {}x{}", tile.m, tile.n));
        const hopper::Plan plan = hopper::make_plan(shape, tile, hopper::kLargestCluster, 8);
        ASSERT_EQ(plan.blocks, 8);
        std::vector<unsigned> clusters;
        product.check(kDense, [&](const nn::Gemm& gemm) {
          const core::cuda::LaunchHook hook(
              [&](const core::cuda::Launch& launch, const void* /*kernel*/, const auto& queue) {
                clusters.push_back(launch.cluster);
                queue();
              });
          hopper::run_gemm(gemm, plan, {}, 1);
        });
        clusters.resize(2);  // A rest pass may follow.
        EXPECT_EQ(clusters, (std::vector{4U, 2U}));
      }
    }
  }
}

/// Adds one product to its own result, again and again.
class RunningSum {
 public:
  RunningSum(const nn::GemmShape& shape, const hopper::Plan& plan)
      : plan_(plan),
        input_(reference::random_matrix(shape.dtype, shape.m, shape.k, 1, 1), kGpu),
        weight_(reference::random_weight(shape.dtype, shape.n, shape.k, 2), kGpu),
        start_(reference::random_matrix(shape.dtype, shape.m, shape.n, 1, 3)) {}

  [[nodiscard]] HostMatrix in_a_graph(int most_large_clusters) const {
    const PlacedTensor sums(start_, kGpu);
    const Graph graph([&](StreamView stream) {
      for (int call = 0; call < kCalls; ++call) add_to(sums, stream, most_large_clusters);
    });
    graph.replay();
    return sums.read();
  }

  [[nodiscard]] HostMatrix in_pairs_with_pauses() const {
    const PlacedTensor sums(start_, kGpu);
    for (int call = 0; call < kCalls; ++call) {
      add_to(sums, {}, 0);
      synchronize(kGpu);
    }
    return sums.read();
  }

 private:
  void add_to(const PlacedTensor& sums, StreamView stream, int most_large_clusters) const {
    hopper::run_gemm({.operation = kOperation,
                      .device = kGpu,
                      .input = input_.matrix().as_const(),
                      .weight = {weight_.matrix().as_const()},
                      .out = sums.matrix(),
                      .residual = sums.matrix().as_const()},
                     plan_, stream, most_large_clusters);
  }

  static constexpr int kCalls = 6;
  static constexpr Device kGpu = Device::cuda();

  hopper::Plan plan_;
  PlacedTensor input_;
  PlacedTensor weight_;
  HostMatrix start_;
};

// The second launch has no PDL wait, and the L1 that it gets has the residual from the call before.
TEST_F(CudaHopperGemm, TheSecondLaunchSeesTheLatestResidual) {
  const nn::GemmShape shape{128, 4096, 64, DType::float16};
  const RunningSum sum(shape,
                       hopper::make_plan(shape, hopper::kTiles.back(), hopper::kLargestCluster,
                                         device_info(kGpu).processors));
  EXPECT_TRUE(sum.in_a_graph(1).bytes == sum.in_pairs_with_pauses().bytes);
}

TEST_F(CudaHopperGemm, LargeProductsGiveTheSameBitsHoweverManyClustersFit) {
  for (const nn::GemmShape shape :
       {nn::GemmShape{4096, 4096, 1024, DType::bfloat16}, {512, 14336, 4096, DType::bfloat16}}) {
    const int processors = device_info(kGpu).processors;
    const RunningSum sum(
        shape, hopper::make_plan(shape, hopper::kTiles[1], hopper::kLargestCluster, processors));
    EXPECT_TRUE(sum.in_a_graph(processors).bytes == sum.in_pairs_with_pauses().bytes);
  }
}

// On 14 multiprocessors it takes several bands, the last of them short.
TEST_F(CudaHopperGemm, AStreamedInputMatchesFloat64) {
  const nn::GemmShape shape{1100, 392, 136, DType::bfloat16};
  ASSERT_TRUE(hopper::streams_input(shape));
  const hopper::Plan plan = hopper::make_plan(shape, hopper::kTiles[1], 2, 14);
  ASSERT_NE(plan.order.rows % plan.order.band_rows, 0);
  GemmCase(shape, kGpu, {}).check(kDense, [&](const nn::Gemm& gemm) {
    hopper::run_gemm(gemm, plan, {});
  });
}

// Seven steps divide unevenly, and four leave each block one.
TEST_F(CudaHopperGemm, EverySplitKMatchesFloat64) {
  for (const auto& [dtype, depth] : {std::pair{DType::float16, 200}, {DType::bfloat16, 424}}) {
    for (const auto& [epilogue, extras] : kVariants) {
      const nn::GemmShape shape{150, 136, depth, dtype, epilogue};
      const GemmCase product(shape, kGpu, extras);
      for (const hopper::Tile& tile : hopper::kTiles) {
        for (int splits = 2; splits <= hopper::kMostSplits && tile.may_split(); ++splits) {
          SCOPED_TRACE(fmt::format("tile {}x{}, {} splits", tile.m, tile.n, splits));
          const hopper::Plan plan =
              hopper::make_split_plan(shape, tile, splits, 132).value_or(hopper::Plan{});
          ASSERT_EQ(plan.splits, splits);
          product.check(kDense, [&](const nn::Gemm& gemm) { hopper::run_gemm(gemm, plan, {}); });
        }
      }
    }
  }
}

TEST_F(CudaHopperGemm, ASecondPassWritesTheLastColumns) {
  using nn::Epilogue;
  for (const auto& [epilogue, extras] : {std::pair{Epilogue::swiglu, kGemmExtras[0]},
                                         {Epilogue::none, GemmExtras{nn::WeightLayout::in_out}},
                                         {Epilogue::silu, kGemmExtras[2]}}) {
    const nn::GemmShape shape{500, 840 / weight_count(epilogue) / 8 * 8, 1024, DType::bfloat16,
                              epilogue};
    const GemmCase product(shape, kGpu, extras);
    for (const int cluster : {2, hopper::kLargestCluster}) {
      const hopper::Plan plan = hopper::make_plan(shape, hopper::kTiles[0], cluster, 8);
      ASSERT_TRUE(plan.rest);
      product.check(kDense, [&](const nn::Gemm& gemm) { hopper::run_gemm(gemm, plan, {}, 1); });
    }
  }
}

}  // namespace
}  // namespace griffin::test
