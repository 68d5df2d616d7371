#include "griffin/tensor.h"

#include <array>

#include "core/arguments.h"
#include "support/devices.h"

namespace griffin {
namespace {

using test::fails_with;

constexpr std::int64_t kHuge = std::int64_t{1} << 40;

class Views : public testing::Test {
 protected:
  TensorView view(const Dims& shape, const Dims& strides, int first = 0) {
    return {&memory_[first], DType::float32, shape, strides, Device::cpu()};
  }

  static auto checking(const ConstTensorView& view) {
    return [view] { core::check_view("op", "x", view); };
  }

 private:
  std::array<float, 64> memory_{};
};

TEST(Dims, NegativeAxesCountFromTheEnd) {
  const Dims dims{2, 3, 5};
  EXPECT_EQ(dims.rank(), 3);
  EXPECT_EQ(dims[-1], 5);
  EXPECT_EQ(dims[-3], 2);
  EXPECT_THAT([&] { return dims[3]; }, fails_with("[2, 3, 5] has no axis 3"));
  EXPECT_THAT([&] { return dims[-4]; }, fails_with("no axis -4"));
}

TEST(Dims, TheRankIsLimited) {
  const auto nine = [] { return Dims{1, 1, 1, 1, 1, 1, 1, 1, 1}; };
  EXPECT_THAT(nine, fails_with("9 dimensions are more than the limit of 8"));
}

TEST(Dims, ContiguousStridesAreRowMajor) {
  EXPECT_EQ(contiguous_strides({2, 3, 5}), (Dims{15, 5, 1}));
  EXPECT_EQ(contiguous_strides({2, 0, 5}), (Dims{5, 5, 1}));
  EXPECT_EQ(contiguous_strides({}), Dims{});
  EXPECT_THAT([] { contiguous_strides({kHuge, kHuge}); }, fails_with("too many elements"));
}

TEST_F(Views, CountTheirElementsIn64Bits) {
  EXPECT_EQ(view({}, {}).numel(), 1);
  EXPECT_EQ(view({4, 0}, {1, 1}).numel(), 0);
  EXPECT_EQ(core::size_in_bytes(view({kHuge, 3}, {0, 1})), 12 * kHuge);
}

TEST_F(Views, AreContiguousWhateverTheStrideOfASingleOrEmptyAxis) {
  EXPECT_TRUE(view({2, 3}, {3, 1}).is_contiguous());
  EXPECT_TRUE(view({1, 3}, {99, 1}).is_contiguous());
  EXPECT_TRUE(view({0, 3}, {7, 2}).is_contiguous());
  EXPECT_FALSE(view({2, 3}, {4, 1}).is_contiguous());
  EXPECT_FALSE(view({2, 3}, {1, 2}).is_contiguous());
  EXPECT_FALSE(view({2, 3}, {0, 1}).is_contiguous());
}

TEST_F(Views, ThatDescribeNoMemoryAreRefused) {
  EXPECT_THAT(checking(view({2, 3}, {1})), fails_with("op: x has shape [2, 3] but strides [1]"));
  EXPECT_THAT(checking(view({2, -3}, {3, 1})), fails_with("x has a negative size: [2, -3]"));
  EXPECT_THAT(checking(view({kHuge, kHuge}, {0, 0})), fails_with("x has too many elements"));
  EXPECT_THAT(checking({nullptr, DType::uint8, {1}}), fails_with("a null pointer"));
  EXPECT_THAT(checking({static_cast<char*>(view({}, {}).data) + 2, DType::float32, {1}}),
              fails_with("x is not aligned to its float32 elements"));
  EXPECT_THAT(checking({this, DType::uint8, {1}, Device::cuda(999)}),
              fails_with("op: cuda:999 is not available"));
}

TEST_F(Views, AMismatchNamesTheArgumentAndBothValues) {
  const TensorView x = view({2, 3}, {1, 2});
  EXPECT_THAT([&] { core::check_dtype("op", "x", x, DType::bfloat16); },
              fails_with("op: x is float32, but must be bfloat16"));
  EXPECT_THAT([&] { core::check_shape("op", "x", x, {6}); },
              fails_with("op: x has shape [2, 3], but must have [6]"));
  EXPECT_THAT([&] { core::check_contiguous("op", "x", x); },
              fails_with("op: x must be contiguous, but has shape [2, 3] and strides [1, 2]"));
  EXPECT_THAT([&] { core::check_same_device("op", "x", x, "y", Device::cuda(1)); },
              fails_with("op: x is on cpu, but y is on cuda:1"));
}

TEST_F(Views, OverlapIsFoundToTheElementAndThroughNegativeStrides) {
  const auto against_first_eight = [&](const TensorView& other) {
    return [first = view({8}, {1}), other] { core::check_disjoint("op", "x", first, "y", other); };
  };
  EXPECT_NO_THROW(against_first_eight(view({8}, {1}, 8))());
  EXPECT_NO_THROW(against_first_eight(view({8}, {-1}, 15))());
  EXPECT_NO_THROW(against_first_eight(view({0}, {1}, 3))());
  EXPECT_THAT(against_first_eight(view({8}, {1}, 7)), fails_with("op: x overlaps y"));
  EXPECT_THAT(against_first_eight(view({8}, {-1}, 14)), fails_with("op: x overlaps y"));
}

}  // namespace
}  // namespace griffin
