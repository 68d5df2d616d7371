// add and matmul, on operands that broadcast.
#include <fmt/core.h>

#include <random>

#include "nn/backends.h"
#include "nn/broadcast_case.h"

namespace griffin::test {
namespace {

using Extents = std::vector<std::int64_t>;

class Draws {
 public:
  std::int64_t up_to(std::int64_t most) { return 1 + static_cast<std::int64_t>(random_()) % most; }

  /// Half are multiples of 8, which a GPU moves in packs.
  std::int64_t size(std::int64_t most) { return up_to(2) == 1 ? up_to(most) : 8 * up_to(most / 8); }

  Extents extents(std::int64_t most_rank) {
    Extents drawn(up_to(most_rank));
    for (std::int64_t& extent : drawn) extent = up_to(4);
    return drawn;
  }

  /// A shape that broadcasts to `whole`, followed by `rest`.
  Dims part_of(Extents whole, const Extents& rest = {}) {
    if (up_to(3) == 1) whole.erase(whole.begin(), whole.begin() + up_to(std::ssize(whole)));
    for (std::int64_t& extent : whole) extent = up_to(3) == 1 ? 1 : extent;
    whole.insert(whole.end(), rest.begin(), rest.end());
    return Dims(whole);
  }

  /// Half are dense.
  Layouts layouts() {
    Layouts drawn{};
    for (Layout& layout : drawn) {
      if (up_to(2) == 1) layout = static_cast<Layout>(up_to(kLayouts - 1));
    }
    return drawn;
  }

 private:
  std::mt19937 random_{1};
};

std::string describe(const Dims& x, const Dims& y, DType dtype) {
  return fmt::format("{} and {}, {}", to_string(x), to_string(y), to_string(dtype));
}

class BroadcastAdd : public BackendTest {
 protected:
  void SetUp() override { set_up_without_products(); }
};

TEST_P(BroadcastAdd, MatchesFloat64) {
  const std::pair<Dims, Dims> shapes[] = {
      {{5, 24}, {24}},
      {{5, 24}, {5, 1}},
      {{7, 1}, {1, 9}},
      {{}, {3, 8}},
      {{1, 1}, {}},
      {{2, 3, 5, 16}, {2, 1, 1, 16}},
      {{0, 1}, {4}},
      {{2, 1, 2, 1, 2, 1, 2, 1}, {2, 1, 2, 1, 2, 1, 2}},  // No two loops merge.
      {{3, 1, 2504}, {5, 1}}};  // Several tiles to a row, and several threads.
  for (const DType dtype : kFloatTypes) {
    for (const auto& [x, y] : shapes) {
      const AddCase sum(dtype, x, y, device());
      sum.run();
      EXPECT_EQ(sum.mismatches(), "") << describe(x, y, dtype);
    }
  }
}

TEST_P(BroadcastAdd, MatchesFloat64OnDrawnShapesAndLayouts) {
  Draws draws;
  for (int trial = 0; trial < 200; ++trial) {
    Extents whole = draws.extents(4);
    whole.push_back(draws.size(48));
    const Dims x = draws.part_of(whole);
    const Dims y = draws.part_of(whole);
    const DType dtype = kFloatTypes[trial % 3];
    const AddCase sum(dtype, x, y, device(), draws.layouts());
    sum.run();
    EXPECT_EQ(sum.mismatches(), "") << "trial " << trial << ": " << describe(x, y, dtype);
  }
}

TEST_P(BroadcastAdd, WorksInPlace) {
  for (const Layout layout : {Layout::dense, Layout::sparse}) {
    const AddCase into_x(DType::float16, {3, 5, 24}, {5, 1}, device(), {layout});
    nn::add(into_x.x.view(), into_x.y.view(), into_x.x.view());
    EXPECT_EQ(reference::find_mismatches(into_x.x.read(), {into_x.expected}), "");
    const AddCase into_y(DType::float32, {3, 1, 24}, {3, 5, 24}, device(), {layout, layout});
    nn::add(into_y.x.view(), into_y.y.view(), into_y.y.view());
    EXPECT_EQ(reference::find_mismatches(into_y.y.read(), {into_y.expected}), "");
  }
}

class BroadcastMatmul : public BackendTest {
 protected:
  /// In a workspace of the promised size.
  static void check(DType dtype, const Dims& a, const Dims& b, const Layouts& layouts = {}) {
    const MatmulCase product(dtype, a, b, device(), layouts);
    std::int64_t rows = 1;
    for (int axis = 0; axis < a.rank() - 1; ++axis) rows *= a[axis];
    Buffer workspace(nn::matmul_workspace_size(rows, product.k, product.n, dtype, device()),
                     device());
    product.run(workspace);
    EXPECT_EQ(product.mismatches(), "") << describe(a, b, dtype);
  }
};

TEST_P(BroadcastMatmul, MatchesFloat64) {
  for (const DType dtype : kFloatTypes) {
    check(dtype, {6, 20, 24}, {6, 24, 40});
    check(dtype, {20, 24}, {6, 24, 40});
    check(dtype, {2, 3, 5, 24}, {2, 1, 24, 16});
    check(dtype, {4, 1, 3, 5}, {3, 5, 7});
    check(dtype, {3, 5, 24}, {1, 1, 24, 16});
    check(dtype, {2, 3, 17, 16}, {2, 3, 16, 24},
          {Layout::permuted, Layout::transposed, Layout::permuted});
  }
}

TEST_P(BroadcastMatmul, TakesVectors) {
  for (const DType dtype : kFloatTypes) {
    for (const std::int64_t k : {24, 37}) {
      check(dtype, {k}, {k});
      check(dtype, {3, 7, k}, {k});
      check(dtype, {k}, {2, 3, k, 16});
      check(dtype, {5, k}, {k}, {Layout::dense, Layout::sparse, Layout::sparse});
    }
  }
}

TEST_P(BroadcastMatmul, TakesZeroSizes) {
  check(DType::bfloat16, {3, 5, 0}, {3, 0, 8});
  check(DType::float32, {0}, {0});
  check(DType::float32, {0, 5, 8}, {1, 8, 8});
  check(DType::float32, {5, 8}, {0, 8, 8});
  check(DType::float32, {2, 0, 8}, {2, 8, 8});
}

TEST_P(BroadcastMatmul, MatchesFloat64OnDrawnShapesAndLayouts) {
  Draws draws;
  for (int trial = 0; trial < 90; ++trial) {
    SCOPED_TRACE(trial);
    const Extents batch = draws.extents(3);
    const std::int64_t m = draws.up_to(draws.up_to(40));
    const std::int64_t k = draws.size(72);
    const std::int64_t n = draws.size(72);
    const Dims a = draws.up_to(8) == 1 ? Dims{k} : draws.part_of(batch, {m, k});
    const Dims b = draws.up_to(8) == 1 ? Dims{k} : draws.part_of(batch, {k, n});
    check(kFloatTypes[trial % 3], a, b, draws.layouts());
  }
}

GRIFFIN_ON_EVERY_BACKEND(BroadcastAdd);
GRIFFIN_ON_EVERY_BACKEND(BroadcastMatmul);

}  // namespace
}  // namespace griffin::test
