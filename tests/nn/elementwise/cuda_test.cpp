// Graphs and huge tensors, for the element-wise operators and the reductions.
#include <cuda_runtime_api.h>

#include <numeric>

#include "core/cuda/runtime.h"
#include "nn/backends.h"
#include "nn/elementwise/table.h"
#include "support/graph.h"

namespace griffin::test {
namespace {

using reference::find_mismatches;
using reference::random_matrix;

constexpr std::string_view kOperation = "test";

using CudaRowOperators = CudaTest;

TEST_F(CudaRowOperators, AGraphReplaysOnNewInput) {
  for (const DType dtype : kFloatTypes) {
    RowOperands operands{random_matrix(dtype, 5, 264, 1, 1)};
    const PlacedOperands placed(operands, kGpu);
    std::uint64_t seed = 10;
    for (const RowOperator& op : row_operators()) {
      const auto out = PlacedTensor::output(dtype, 5, 264, kGpu, {.name = "staged", .row_gap = 3});
      RowViews views = placed.views(out.view());
      op.run(views);
      const Graph graph([&](StreamView stream) {
        views.stream = stream;
        op.run(views);
      });
      operands.x = random_matrix(dtype, 5, 264, 1, ++seed);
      copy(operands.x.view(), placed.x.view());
      graph.replay();
      EXPECT_EQ(operands.mismatches(op, out.read()), "");
    }
  }
}

TEST_F(CudaRowOperators, AGraphOfVarianceReplaysOnNewInput) {
  const auto x = PlacedTensor::output(DType::float32, 1, 50001, kGpu);
  const auto out = PlacedTensor::output(DType::float32, 1, 1, kGpu);
  const Graph graph([&](StreamView stream) { nn::variance(x.view(), out.view(), {}, {}, stream); });
  for (const int deviation : {1, 3}) {
    const HostMatrix values = random_matrix(DType::float32, 1, 50001, deviation, 1);
    copy(values.view(), x.view());
    graph.replay();
    const auto expected = reference::row::variance(values.row(0), 50001, 1, DType::float32);
    EXPECT_EQ(find_mismatches(out.read(), {{expected}}), "");
  }
}

// Each kernel reads what the one before has just written, and starts before that one has ended.
TEST_F(CudaRowOperators, ADecodingStepReplaysWithNewTokensAndPositions) {
  constexpr DType kType = DType::bfloat16;
  constexpr std::int64_t kSize = 64;
  constexpr std::int64_t kSteps = 5;
  const HostMatrix table = random_matrix(kType, kSteps, kSize, 1, 1);
  const std::vector<float> frequencies = nn::rope_frequencies(kSize);
  GuardedBuffer placed_frequencies(frequencies, kGpu);
  const PlacedTensor weight(table, kGpu);
  const auto x = PlacedTensor::output(kType, 1, kSize, kGpu);
  const auto k = PlacedTensor::output(kType, 1, kSize, kGpu);
  const auto k_cache = PlacedTensor::output(kType, kSteps, kSize, kGpu);
  const auto v_cache = PlacedTensor::output(kType, kSteps, kSize, kGpu);
  GuardedBuffer id(sizeof(std::int32_t), kGpu);
  GuardedBuffer position(sizeof(std::int32_t), kGpu);
  const auto head = [](const PlacedTensor& rows) {
    return TensorView(rows.view().data, kType, {1, 1, rows.view().shape[0], kSize}, kGpu);
  };
  const Graph step([&](StreamView stream) {
    nn::embedding(id.view(DType::int32, {1}), weight.view(), x.view(), stream);
    nn::rope(head(x), position.view(DType::int32, {1, 1}),
             placed_frequencies.view(DType::float32, {kSize / 2}), head(k), stream);
    nn::append_kv(head(k), head(x), position.view(DType::int32, {1}), head(k_cache), head(v_cache),
                  stream);
  });

  std::vector<reference::Row> keys;
  std::vector<reference::Row> values;
  for (std::int32_t at = 0; at < kSteps; ++at) {
    const std::int32_t token = (3 * at + 1) % kSteps;
    id.write(&token);
    position.write(&at);
    step.replay();
    keys.push_back(reference::row::rope(table.row(token), at, frequencies, kType));
    values.push_back(reference::row::copied(table.row(token)));
  }
  EXPECT_EQ(find_mismatches(k_cache.read(), keys), "");
  EXPECT_EQ(find_mismatches(v_cache.read(), values), "");
}

TEST_F(CudaRowOperators, LargeChainOfCallsMatchesOneAtATime) {
  const RowOperands operands{random_matrix(DType::bfloat16, 700, 1024, 1, 1)};
  const auto run_in_place = [&](bool pause) {
    const PlacedOperands placed(operands, kGpu);
    for (int round = 0; round < 3; ++round) {
      for (const RowOperator& op : row_operators()) {
        if (op.name != "softmax" || round == 0) op.run(placed.views(placed.x.view()));
        if (pause) synchronize(kGpu);
      }
    }
    return placed.x.read();
  };
  EXPECT_TRUE(run_in_place(false).bytes == run_in_place(true).bytes);
}

/// More than 2^31 elements, all zero but the last row.
class CudaLargeTensor : public CudaTest {
 protected:
  static constexpr DType kType = DType::bfloat16;
  static constexpr std::int64_t kWidth = 4096;
  static constexpr std::int64_t kRows = (std::int64_t{1} << 31) / kWidth + 3;
  static constexpr std::int64_t kRowBytes = kWidth * element_size(kType);

  void SetUp() override {
    CudaTest::SetUp();
    if (IsSkipped() || HasFatalFailure()) return;
    if (device_info(kGpu).memory < 4 * kRows * kRowBytes) GTEST_SKIP() << "it needs 16 GiB";
    x_ = Buffer(kRows * kRowBytes, kGpu);
    y_ = Buffer(kRows * kRowBytes, kGpu);
    fill(x_, operands_.x);
    fill(y_, operands_.y);
  }

  static TensorView last_row(Buffer& buffer) {
    return {static_cast<std::byte*>(buffer.data()) + buffer.size() - kRowBytes,
            kType,
            {1, kWidth},
            kGpu};
  }

  static void fill(Buffer& buffer, const HostMatrix& last) {
    GRIFFIN_CUDA_CHECK(kOperation, cudaMemset(buffer.data(), 0, buffer.size()));
    copy(last.view(), last_row(buffer));
  }

  static HostMatrix read_last_row(Buffer& buffer) {
    HostMatrix row{kType, 1, kWidth};
    copy(last_row(buffer), row.view());
    synchronize(kGpu);
    return row;
  }

  const RowOperands operands_{random_matrix(kType, 1, kWidth, 1, 1)};
  Buffer x_;
  Buffer y_;
};

TEST_F(CudaLargeTensor, RowOperatorsAndVarianceReachTheLastRow) {
  const TensorView x = x_.view(kType, {kRows, kWidth});
  const auto out = PlacedTensor::output(DType::float32, 1, 1, kGpu);
  nn::variance(x, out.view());
  const Values last = operands_.x.row(0);
  const double expected = std::inner_product(last.begin(), last.end(), last.begin(), 0.0) /
                          static_cast<double>(x.numel());
  EXPECT_NEAR(out.read().row(0)[0], expected, 1e-6 * expected);

  const PlacedOperands placed(operands_, kGpu);
  RowViews views = placed.views(x);
  views.x = x;
  views.y = y_.view(kType, x.shape);
  for (const RowOperator& op : row_operators()) {
    fill(x_, operands_.x);
    op.run(views);
    EXPECT_EQ(operands_.mismatches(op, read_last_row(x_)), "");
  }
}

TEST_F(CudaLargeTensor, TokenOperatorsReachTheLastRow) {
  std::vector<std::int32_t> indices(kRows);
  std::iota(indices.begin(), indices.end(), 0);
  GuardedBuffer placed_indices(indices, kGpu);
  nn::embedding(placed_indices.view(DType::int32, {kRows}), x_.view(kType, {kRows, kWidth}),
                y_.view(kType, {kRows, kWidth}));
  EXPECT_TRUE(read_last_row(y_).bytes == operands_.x.bytes);

  const Dims shape{1, 1, kRows, kWidth};
  const std::vector<float> frequencies = nn::rope_frequencies(kWidth);
  GuardedBuffer placed_frequencies(frequencies, kGpu);
  nn::rope(x_.view(kType, shape), placed_indices.view(DType::int32, {1, kRows}),
           placed_frequencies.view(DType::float32, {kWidth / 2}), y_.view(kType, shape));
  const auto turned = reference::row::rope(operands_.x.row(0), kRows - 1, frequencies, kType);
  EXPECT_EQ(find_mismatches(read_last_row(y_), {turned}), "");

  const PlacedTensor token(operands_.y, kGpu);
  const TensorView head(token.view().data, kType, {1, 1, 1, kWidth}, kGpu);
  GuardedBuffer last_slot(std::vector{indices.back()}, kGpu);
  nn::append_kv(head, head, last_slot.view(DType::int32, {1}), x_.view(kType, shape),
                y_.view(kType, shape));
  EXPECT_TRUE(read_last_row(x_).bytes == operands_.y.bytes);
  EXPECT_TRUE(read_last_row(y_).bytes == operands_.y.bytes);
}

}  // namespace
}  // namespace griffin::test
