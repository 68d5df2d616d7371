#include "nn/elementwise/table.h"

namespace griffin::test {
namespace {

RowOperands random_operands(DType dtype, std::int64_t rows, std::int64_t columns) {
  return {reference::random_matrix(dtype, rows, columns, 2, 1)};
}

using RowOperators = RowTest;
GRIFFIN_ON_EVERY_BACKEND(RowOperators);

TEST_P(RowOperators, MatchFloat64) {
  const Dims shapes[] = {{0, 8},     {3, 0},    {1, 1},  // Nothing, and next to it.
                         {37, 7},    {300, 40},  // Several rows to a warp, and rows left over.
                         {3, 259},   {2, 3584},  // A tail, and a width that is no power of two.
                         {1, 32776},             // One pack too long for a block's registers.
                         {1, 50257}};            // GPT-2's vocabulary, which is odd.
  for (const DType dtype : kFloatTypes) {
    for (const Dims& shape : shapes) {
      const RowOperands operands = random_operands(dtype, shape[0], shape[1]);
      const PlacedOperands placed(operands, device());
      for (const RowOperator& op : row_operators()) {
        EXPECT_EQ(operands.mismatches(op, placed.result(op)), "");
      }
    }
  }
}

// More rows than multiprocessors, each with several warps; and on the CPU, several threads.
TEST_P(RowOperators, MatchFloat64WithManyWorkers) {
  for (const DType dtype : {DType::float32, DType::bfloat16}) {
    const RowOperands operands = random_operands(dtype, 151, 2064 / element_size(dtype));
    const PlacedOperands placed(operands, device());
    for (const RowOperator& op : row_operators()) {
      EXPECT_EQ(operands.mismatches(op, placed.result(op)), "");
    }
  }
}

TEST_P(RowOperators, EveryViewGivesTheBitsOfItsDenseCopy) {
  for (const Dims& shape : {Dims{5, 72}, Dims{3, 37}}) {
    const DType dtype = shape[1] == 72 ? DType::float16 : DType::float32;
    const RowOperands operands = random_operands(dtype, shape[0], shape[1]);
    const PlacedOperands dense(operands, device());
    std::vector<HostMatrix> expected;
    for (const RowOperator& op : row_operators()) expected.push_back(dense.result(op));
    for (const Placement& placement : kOddPlacements) {
      const PlacedOperands placed(operands, device(), placement);
      for (std::size_t i = 0; i < expected.size(); ++i) {
        const RowOperator& op = row_operators()[i];
        EXPECT_TRUE(placed.result(op).bytes == expected[i].bytes)
            << op.name << " from " << placement.name;
        EXPECT_TRUE(dense.result(op, placement).bytes == expected[i].bytes)
            << op.name << " into " << placement.name;
      }
    }
  }
}

TEST_P(RowOperators, WorkInPlace) {
  for (const std::int64_t columns : {136, 8203}) {
    const RowOperands operands = random_operands(DType::bfloat16, 2, columns);
    for (const RowOperator& op : row_operators()) {
      for (const auto target : {&PlacedOperands::x, &PlacedOperands::y}) {
        const PlacedOperands placed(operands, device());
        op.run(placed.views((placed.*target).view()));
        EXPECT_EQ(operands.mismatches(op, (placed.*target).read()), "");
      }
    }
  }
}

TEST_P(RowOperators, TakeAnyNumberOfLeadingDimensions) {
  const RowOperands operands = random_operands(DType::float32, 6, 12);
  const PlacedOperands placed(operands, device());
  for (const RowOperator& op : row_operators()) {
    const auto out = PlacedTensor::output(DType::float32, 6, 12, device());
    RowViews views = placed.views(out.view());
    for (TensorView* view : {&views.x, &views.y, &views.out}) {
      *view = {view->data, view->dtype, {2, 1, 3, 12}, device()};
    }
    op.run(views);
    EXPECT_EQ(operands.mismatches(op, out.read()), "");
  }
}

}  // namespace
}  // namespace griffin::test
