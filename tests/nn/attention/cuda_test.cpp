#include <cuda_runtime_api.h>
#include <fmt/core.h>

#include <random>

#include "core/cuda/runtime.h"
#include "core/partition.h"
#include "nn/attention/call.h"
#include "nn/attention/cuda/launch.h"
#include "nn/attention/paged_call.h"
#include "nn/backends.h"
#include "support/graph.h"

namespace griffin::test {
namespace {

using nn::attend::kOperation;
using nn::attend::SplitPlan;
using nn::attend::TileOrder;
namespace attend = nn::attend;

class CudaAttention : public CudaTest {
 protected:
  void TearDown() override { core::settings() = settings_; }

 private:
  core::Settings settings_ = core::settings();
};

template <class Byte>
attend::Rows<Byte> rows_of(const PlacedHeads& tensor) {
  const TensorView& view = tensor.view();
  const std::int64_t bytes = element_size(view.dtype);
  return {static_cast<Byte*>(view.data), view.strides[0] * bytes, view.strides[1] * bytes,
          view.strides[2] * bytes};
}

/// For a call with a scale.
attend::Problem problem_of(const AttentionCall& call) {
  const auto [batch, heads, kv_heads, queries, keys, size, value_dim] = call.host.shape;
  const auto narrow = [](std::int64_t value) { return static_cast<int>(value); };
  return {.shape = {narrow(batch), narrow(heads), narrow(kv_heads), narrow(queries), narrow(keys),
                    narrow(size), call.host.q.dtype, narrow(value_dim)},
          .q = rows_of<const std::byte>(call.q),
          .k = rows_of<const std::byte>(call.k),
          .v = rows_of<const std::byte>(call.v),
          .out = rows_of<std::byte>(call.out),
          .scale = *call.options.scale,
          .causal = call.options.causal,
          .window = narrow(call.options.window.value_or(attend::kMostRows)),
          .softcap = call.options.softcap.value_or(0),
          .key_lengths = call.options.key_lengths
                             ? attend::KeyLengths::of(*call.options.key_lengths)
                             : attend::KeyLengths{}};
}

// With few blocks, each takes many tiles of different lengths, and the rings wrap in each.
TEST_F(CudaAttention, EveryHopperOrderMatchesFloat64) {
  if (!runs_hopper_code(kGpu)) GTEST_SKIP() << "this GPU does not run sm_90a code";
  const core::cuda::DeviceScope scope(kOperation, kGpu);
  for (const std::int64_t size : {32, 64, 96, 128, 192, 256}) {
    for (const bool causal : {false, true}) {
      AttentionCall call({.name = "",
                          .shape = {4, 1, 1, 270, 400, size},
                          .causal = causal,
                          .key_lengths = {400, 0, 130, 256},
                          .scale = 0.7F},
                         causal ? DType::float16 : DType::bfloat16, kGpu);
      for (const auto kind :
           {TileOrder::Kind::by_head, TileOrder::Kind::paired, TileOrder::Kind::longest_first}) {
        for (const int blocks : {1, 5}) {
          attend::run_hopper(problem_of(call), {1, 270}, {kind, 4, 3, blocks}, {});
          EXPECT_EQ(call.take_mismatches(), "") << static_cast<int>(kind) << " on " << blocks;
        }
      }
    }
  }
}

TEST_F(CudaAttention, EverySplitPlanMatchesFloat64) {
  using enum SplitPlan::Kernel;
  constexpr int kMost = attend::kMostSplits;
  for (const DType dtype : {DType::float32, DType::bfloat16}) {
    for (const int size : {64, 120, 256}) {
      AttentionCall call({.name = "",
                          .shape = {2, 2, 1, 7, 300, size},
                          .causal = true,
                          .key_lengths = {299, 5},
                          .scale = 0.3F},
                         dtype, kGpu);
      const int most_warps = attend::decode_tile(size).most_warps;
      for (const SplitPlan& plan : {SplitPlan{portable_prefill, 1, 1},
                                    {portable_prefill, 1, 3},
                                    {portable_decode, 1, 1},
                                    {portable_decode, 1, kMost},
                                    {decode, 2, 1, 1},
                                    {decode, 2, 1, most_warps},
                                    {decode, 2, 3, 4},
                                    {decode, 2, kMost, 2}}) {
        if (plan.kernel == decode && dtype == DType::float32) continue;
        GuardedBuffer scratch(attend::partial_bytes(call.host.q.rows * plan.splits, size), kGpu);
        attend::run_splits(problem_of(call), {1, 7}, plan, static_cast<std::byte*>(scratch.data()),
                           {});
        EXPECT_EQ(call.take_mismatches(), "")
            << static_cast<int>(plan.kernel) << " in " << plan.splits << " of " << plan.warps;
        std::ignore = scratch.read();
      }
    }
  }
}

// The cost model gives most small calls to the decode kernel, so here each kernel is named.
TEST_F(CudaAttention, EveryKernelTakesEveryOption) {
  const core::cuda::DeviceScope scope(kOperation, kGpu);
  std::mt19937 random(5);
  const auto up_to = [&](int most) { return 1 + static_cast<int>(random() % most); };
  int turn = 0;
  for (const auto& [size, value_dim] : {std::pair{24, 32},
                                        {64, 40},
                                        {80, 80},
                                        {96, 96},
                                        {128, 128},
                                        {192, 128},
                                        {192, 192},
                                        {256, 256}}) {
    for (const int options : {0, 1 + turn % 3}) {
      const int queries = up_to(200);
      const int keys = up_to(400);
      AttentionCase test{.name = "",
                         .shape = {2, 2, 1, queries, keys, size, value_dim},
                         .causal = up_to(3) > 1,
                         .key_lengths = {keys, up_to(keys)},
                         .scale = 0.2F};
      if (options % 2 == 1) test.window = up_to(150);
      if (options >= 2) test.softcap = 3;
      AttentionCall call(test, up_to(2) == 1 ? DType::float16 : DType::bfloat16, kGpu);
      SCOPED_TRACE(fmt::format("{} x {} x {}, options {}", queries, keys, size, options));
      const attend::Problem problem = problem_of(call);
      const auto tiles = [&](int rows) {
        return static_cast<int>(core::ceil_div(2 * queries, rows));
      };
      for (const SplitPlan& plan :
           {SplitPlan{SplitPlan::Kernel::portable_prefill,
                      tiles(portable_tile(problem.shape, false).rows())},
            {SplitPlan::Kernel::decode, tiles(attend::kDecodeRows), 1, 2}}) {
        run_splits(problem, {1, queries}, plan, nullptr, {});
        EXPECT_EQ(call.take_mismatches(), "") << static_cast<int>(plan.kernel);
      }
      if (!runs_hopper_code(kGpu)) continue;
      run_hopper(problem, {1, queries},
                 {TileOrder::Kind::by_head, 4, tiles(2 * attend::kHopperRows), 3}, {});
      EXPECT_EQ(call.take_mismatches(), "");
    }
    ++turn;
  }
}

// With no key lengths, TMA's zeros stand in for the rest of the last values.
TEST_F(CudaAttention, HopperTakesShortTilesWithNoKeyLengths) {
  if (!runs_hopper_code(kGpu)) GTEST_SKIP() << "this GPU does not run sm_90a code";
  const core::cuda::DeviceScope scope(kOperation, kGpu);
  const AttentionCase test{.name = "", .shape = {3, 1, 1, 21, 149, 128}, .scale = 0.2F};
  AttentionCall call(test, DType::bfloat16, kGpu);
  run_hopper(problem_of(call), {1, 21}, {TileOrder::Kind::by_head, 3, 1, 1}, {});
  EXPECT_EQ(call.take_mismatches(), "");
}

TEST_F(CudaAttention, AGraphReplaysOnNewQueriesAndKeyLengths) {
  core::settings().check = true;  // It must hold back while the stream is being captured.
  for (AttentionCase test : {AttentionCase{"decoding", {2, 4, 2, 1, 300, 64}, true, {300, 300}},
                             {"prefill", {2, 2, 1, 20, 300, 64}, true, {300, 300}},
                             {"staged", {2, 2, 1, 20, 300, 5}, true, {300, 300}}}) {
    for (const DType index_type : {DType::int32, DType::int64}) {
      test.key_lengths_dtype = index_type;
      AttentionCall call(test, DType::bfloat16, kGpu);
      const Graph graph([&](StreamView stream) { call.run({}, stream); });
      for (const std::int64_t length : {33, 290}) {
        call.change_inputs(length, {length, 300 - length});
        graph.replay();
        EXPECT_EQ(call.take_mismatches(), "") << test.name << ", " << to_string(index_type);
      }
    }
  }
}

TEST_F(CudaAttention, AGraphReplaysOnAnotherPagedBatch) {
  PagedCall call({"paged", {{150, 300}, {1, 40}, {1, 200}}}, DType::bfloat16, kGpu);
  const Graph graph([&](StreamView stream) { call.run({}, stream); });
  for (const std::vector<SequenceSize>& sequences : std::vector<std::vector<SequenceSize>>{
           {{1, 290}, {0, 0}, {1, 17}}, {{2, 9}, {100, 100}, {40, 280}}}) {
    call.load(sequences);
    graph.replay();
    EXPECT_EQ(call.mismatches(), "");
  }
}

// Kernels start before the one ahead has ended. Here each reads what that one wrote.
TEST_F(CudaAttention, LargeChainOfCallsMatchesOneAtATime) {
  for (const AttentionCase& test : {AttentionCase{"decoding", {4, 16, 4, 1, 2000, 64}},
                                    {"prefill", {3, 16, 4, 500, 500, 64}, true}}) {
    AttentionCall call(test, DType::bfloat16, kGpu);
    Buffer workspace(nn::attention_workspace_size(4, 16, 500, 64, DType::bfloat16, kGpu), kGpu);
    const auto run_chain = [&](bool pause) {
      call.q.write(call.host.q);
      TensorView from = call.q.view();
      TensorView to = call.out.view();
      for (int step = 0; step < 7; ++step, std::swap(from, to)) {
        nn::attention(from, call.k.view(), call.v.view(), to, {.causal = test.causal, .scale = 1},
                      workspace);
        if (pause) synchronize(kGpu);
      }
      return call.out.read().bytes;
    };
    EXPECT_TRUE(run_chain(false) == run_chain(true)) << test.name;
  }
}

// Only the last sequence is not zero. Each query is also a key and a value.
TEST_F(CudaAttention, LargeOffsetsPassTwoToThe31) {
  constexpr DType kType = DType::bfloat16;
  constexpr std::int64_t kHeadDim = 128;
  for (const std::int64_t length : {16, 128}) {
    const std::int64_t batch = (std::int64_t{1} << 31) / (length * kHeadDim) + 1;
    const std::int64_t sequence_bytes = length * kHeadDim * element_size(kType);
    if (device_info(kGpu).memory < 3 * batch * sequence_bytes) GTEST_SKIP() << "it needs 12 GiB";
    reference::Attention host({1, 1, 1, length, length, kHeadDim}, kType);
    host.k = host.v = host.q;
    host.scale = 0.02F;
    Buffer inputs(batch * sequence_bytes, kGpu);
    Buffer outputs(inputs.size(), kGpu);
    const auto last_of = [&](Buffer& memory) {
      return TensorView(static_cast<std::byte*>(memory.data()) + memory.size() - sequence_bytes,
                        kType, {length, kHeadDim}, kGpu);
    };
    GRIFFIN_CUDA_CHECK(kOperation, cudaMemset(inputs.data(), 0, inputs.size()));
    copy(host.q.view(), last_of(inputs));
    const TensorView x = inputs.view(kType, {batch, 1, length, kHeadDim});
    for (const bool portable : {false, true}) {
      core::settings().portable = portable;
      GRIFFIN_CUDA_CHECK(kOperation, cudaMemset(outputs.data(), 0xff, outputs.size()));
      nn::attention(x, x, x, outputs.view(kType, x.shape), {.scale = host.scale});
      reference::HostMatrix result{kType, length, kHeadDim};
      copy(last_of(outputs), result.view());
      synchronize(kGpu);
      EXPECT_EQ(reference::find_mismatches(result, host.result()), "") << "portable " << portable;
    }
  }
}

}  // namespace
}  // namespace griffin::test
