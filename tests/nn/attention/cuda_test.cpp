#include <cuda_runtime_api.h>

#include "core/cuda/runtime.h"
#include "nn/attention/call.h"
#include "nn/attention/cuda/launch.h"
#include "nn/attention/paged_call.h"
#include "nn/backends.h"
#include "support/graph.h"

namespace griffin::test {
namespace {

using nn::attend::kOperation;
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

/// For a call with a scale and key lengths.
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
          .key_lengths = attend::KeyLengths::of(*call.options.key_lengths)};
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
          attend::run_hopper(problem_of(call), {kind, 4, 3, blocks}, {});
          EXPECT_EQ(call.take_mismatches(), "") << static_cast<int>(kind) << " on " << blocks;
        }
      }
    }
  }
}

TEST_F(CudaAttention, EveryPortablePlanMatchesFloat64) {
  for (const DType dtype : {DType::float32, DType::bfloat16}) {
    for (const int size : {64, 120, 256}) {
      AttentionCall call({.name = "",
                          .shape = {2, 2, 1, 8, 300, size},
                          .causal = true,
                          .key_lengths = {299, 5},
                          .scale = 0.3F},
                         dtype, kGpu);
      for (const bool decoding : {false, true}) {
        for (const int splits : {1, decoding ? attend::kMostSplits : 3}) {
          GuardedBuffer scratch(attend::partial_bytes(call.host.q.rows * splits, size), kGpu);
          attend::run_portable(problem_of(call), {decoding, 1, splits},
                               static_cast<std::byte*>(scratch.data()), {});
          EXPECT_EQ(call.take_mismatches(), "") << decoding << " in " << splits;
          std::ignore = scratch.read();
        }
      }
    }
  }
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
