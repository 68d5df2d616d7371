// What a GPU promises for operands that broadcast: few launches, and capture in a graph.
#include <algorithm>
#include <functional>

#include "nn/backends.h"
#include "nn/broadcast_case.h"
#include "support/graph.h"

namespace griffin::test {
namespace {

class CudaBroadcast : public CudaTest {
 protected:
  void SetUp() override { skip_without_products(kGpu); }
  void TearDown() override { core::settings() = settings_; }

  /// The debug log has a line for each.
  static std::int64_t launches_of(const std::function<void()>& work) {
    work();  // The first call may also log the loading of cuBLASLt.
    core::settings().check = false;
    core::settings().debug_log = true;
    testing::internal::CaptureStderr();
    work();
    const std::string log = testing::internal::GetCapturedStderr();
    core::settings().debug_log = false;
    return std::ranges::count(log, '\n');
  }

 private:
  core::Settings settings_ = core::settings();
};

TEST_F(CudaBroadcast, ASumOrABatchIsOneLaunch) {
  const AddCase sum(DType::bfloat16, {2, 1, 5, 16}, {3, 1, 1}, kGpu);
  EXPECT_EQ(launches_of([&] { sum.run(); }), 1);
  const MatmulCase product(DType::bfloat16, {5, 6, 20, 24}, {5, 6, 24, 40}, kGpu);
  EXPECT_EQ(launches_of([&] { product.run(); }), 1);
}

TEST_F(CudaBroadcast, ABatchMayBeLongerThanAGrid) {
  const MatmulCase product(DType::float32, {65'540, 2, 2}, {65'540, 2, 2}, kGpu);
  product.run();
  EXPECT_EQ(product.mismatches(), "");
}

// Each is large enough for a launch of its own. They must give the bits of separate calls.
TEST_F(CudaBroadcast, LargeProductsMatchOneAtATime) {
  constexpr DType kType = DType::bfloat16;
  constexpr std::int64_t kSide = 2048;
  StridedTensor a(kType, {1024, kSide}, kGpu);
  StridedTensor b(kType, {2, kSide, kSide}, kGpu);
  a.fill_randomly(1);
  b.fill_randomly(2);
  const StridedTensor together(kType, {2, 1024, kSide}, kGpu);
  const StridedTensor apart(kType, {2, 1024, kSide}, kGpu);
  nn::matmul(a.view(), b.view(), together.view());
  for (const std::int64_t i : {0, 1}) {
    const auto matrix_of = [&](const TensorView& all) {
      return TensorView(
          static_cast<std::byte*>(all.data) + i * all.strides[0] * element_size(kType), kType,
          {all.shape[1], all.shape[2]}, kGpu);
    };
    nn::matmul(a.view(), matrix_of(b.view()), matrix_of(apart.view()));
  }
  EXPECT_TRUE(together.read().bytes == apart.read().bytes);
}

TEST_F(CudaBroadcast, AGraphReplaysOnNewInputs) {
  for (const Layout layout : {Layout::dense, Layout::misaligned}) {
    AddCase sum(DType::float16, {3, 1, 24}, {5, 1}, kGpu, {layout, layout, layout});
    MatmulCase product(DType::float16, {2, 3, 5, 24}, {2, 1, 24, 16}, kGpu,
                       {layout, layout, layout});
    const Graph graph([&](StreamView stream) {
      sum.run(stream);
      product.run({}, stream);
    });
    for (const std::uint64_t seed : {7, 9}) {
      sum.draw_inputs(seed);
      product.draw_inputs(seed);
      graph.replay();
      EXPECT_EQ(sum.mismatches(), "");
      EXPECT_EQ(product.mismatches(), "");
    }
  }
}

}  // namespace
}  // namespace griffin::test
