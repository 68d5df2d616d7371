#include "griffin/nn/shapes.h"

#include "support/devices.h"

namespace griffin::test {
namespace {

TEST(OutputShapes, FollowPyTorch) {
  EXPECT_EQ(nn::add_shape({2, 3}, {2, 3}), (Dims{2, 3}));
  EXPECT_EQ(nn::add_shape({4, 1, 3}, {0, 1}), (Dims{4, 0, 3}));
  EXPECT_EQ(nn::add_shape({}, {2}), Dims{2});
  EXPECT_EQ(nn::embedding_shape({2, 5}, {100, 8}), (Dims{2, 5, 8}));
  EXPECT_EQ(nn::embedding_shape({}, {100, 8}), Dims{8});
  EXPECT_EQ(nn::matmul_shape({2, 0, 4}, {4, 7}), (Dims{2, 0, 7}));
  EXPECT_EQ(nn::matmul_shape({5, 1, 2, 4}, {3, 4, 7}), (Dims{5, 3, 2, 7}));
  EXPECT_EQ(nn::matmul_shape({4}, {3, 4, 7}), (Dims{3, 7}));
  EXPECT_EQ(nn::matmul_shape({3, 2, 4}, {4}), (Dims{3, 2}));
  EXPECT_EQ(nn::matmul_shape({4}, {4}), Dims{});
  EXPECT_EQ(nn::linear_shape({4}, {7, 4}), Dims{7});
  EXPECT_EQ(nn::attention_shape({2, 6, 3, 8}, {2, 2, 9, 8}, {2, 2, 9, 8}), (Dims{2, 6, 3, 8}));
  EXPECT_EQ(nn::attention_shape({2, 6, 3, 8}, {2, 2, 9, 8}, {2, 2, 9, 5}), (Dims{2, 6, 3, 5}));
}

// clang-format off
TEST(OutputShapes, ThrowTheOperatorsOwnErrors) {
  EXPECT_THAT([] { nn::add_shape({2, 3}, {3, 2}); },
              fails_with("add: y has shape [3, 2], which does not broadcast with x's [2, 3]"));
  EXPECT_THAT([] { nn::embedding_shape({2}, {8}); },
              fails_with("embedding: weight has shape [8], but must have two dimensions"));
  EXPECT_THAT([] { nn::matmul_shape({}, {4, 7}); },
              fails_with("matmul: a has shape [], but must have a dimension"));
  EXPECT_THAT([] { nn::linear_shape({2, 4}, {4, 7}); },
              fails_with("linear: weight has shape [4, 7], but must be [out_features, 4]"));
  EXPECT_THAT([] { nn::attention_shape({1, 4, 3, 8}, {1, 3, 9, 8}, {1, 3, 9, 8}); },
              fails_with("attention: k has 3 heads, which does not divide q's 4"));
}
// clang-format on

}  // namespace
}  // namespace griffin::test
