#include <cmath>
#include <limits>
#include <random>

#include "nn/attention/call.h"
#include "nn/backends.h"

namespace griffin::test {
namespace {

class Attention : public BackendTest {
 protected:
  /// Attention needs no cuBLASLt, so it also runs from PTX.
  void SetUp() override { set_up_without_products(); }

  static void check(const std::vector<AttentionCase>& cases) {
    for (const AttentionCase& test : cases) {
      for (const DType dtype : kFloatTypes) {
        AttentionCall call(test, dtype, device());
        call.run();
        EXPECT_EQ(call.take_mismatches(), "") << test.name;
      }
    }
  }
};

// Shapes are {batch, heads, kv_heads, queries, keys, size}.

TEST_P(Attention, Prompts) {
  check({{"one of everything", {1, 1, 1, 1, 1, 1}},
         {"whole tiles", {1, 1, 1, 128, 256, 64}},
         {"ragged tiles", {2, 1, 1, 129, 131, 128}},
         {"grouped heads", {2, 6, 2, 23, 70, 64}},
         {"one key head", {1, 5, 1, 20, 33, 128}},
         {"one key", {1, 2, 2, 70, 1, 64}},
         {"few queries and many keys", {1, 1, 1, 20, 1600, 64}}});
}

TEST_P(Attention, CausalMasksAlignAtTheLastPosition) {
  check({{"square", {1, 2, 1, 270, 270, 64}, true},
         {"square and wide", {1, 1, 1, 200, 200, 128}, true},
         {"3 queries, 128 keys", {1, 2, 2, 3, 128, 64}, true},
         {"5 queries, 2 keys", {1, 2, 2, 5, 2, 64}, true},
         {"a whole tile sees nothing", {1, 1, 1, 300, 40, 64}, true},
         {"a chunk after a prefix", {1, 3, 1, 37, 301, 64}, true}});
}

TEST_P(Attention, HeadSizes) {
  for (const std::int64_t size : {3, 8, 33, 72, 96, 160, 255, 256}) {
    SCOPED_TRACE(size);
    check({{"prefill", {1, 2, 1, 35, 70, size}, true}, {"decoding", {1, 2, 1, 1, 150, size}}});
  }
}

TEST_P(Attention, Decoding) {
  check({{"one head each", {2, 3, 3, 1, 300, 64}},
         {"groups of four", {2, 8, 2, 1, 1000, 128}},
         {"groups of seven, two queries", {1, 7, 1, 2, 515, 64}, true},
         {"the most rows", {1, 16, 1, 1, 200, 64}},
         {"one more row", {1, 17, 1, 1, 200, 64}},
         {"the most splits", {1, 1, 1, 1, 4200, 64}},
         {"too many heads to split", {40, 30, 30, 1, 3, 8}}});
}

TEST_P(Attention, UnusedSlotsHoldNaN) {
  check({{"32 of 128 slots", {1, 2, 2, 1, 128, 64}, false, {32}},
         {"32 of 128 slots, a prompt", {1, 2, 2, 32, 128, 64}, true, {32}},
         {"empty splits", {4, 4, 1, 1, 1100, 128}, false, {1, 0, 1100, 333}},
         {"ragged prompts", {4, 1, 1, 40, 300, 128}, false, {129, 0, 300, 7}},
         {"ragged causal prompts", {3, 2, 1, 50, 300, 64}, true, {257, 0, 20}},
         {"lengths are clamped", {2, 1, 1, 20, 40, 64}, true, {-5, 1 << 30}}});
}

// Truncated to 32 bits, the last five lengths would be 3, 5, negative, -1 and 0.
TEST_P(Attention, Int64KeyLengthsAreClampedWhole) {
  constexpr std::int64_t kWord = std::int64_t{1} << 32;
  using Limits = std::numeric_limits<std::int64_t>;
  for (const std::int64_t queries : {1, 20}) {
    check({{.name = "int64",
            .shape = {7, 2, 1, queries, 300, 64},
            .causal = true,
            .key_lengths = {33, 257, kWord + 3, 5 - kWord, kWord / 2, Limits::max(), Limits::min()},
            .key_lengths_dtype = DType::int64}});
  }
}

TEST_P(Attention, KeyLengthsMayBeStrided) {
  AttentionCall call({"", {2, 2, 1, 1, 40, 64}, false, {7, 31}}, DType::float16, device());
  GuardedBuffer narrow(std::vector<std::int32_t>{7, 1, 31}, device());
  GuardedBuffer wide(std::vector<std::int64_t>{7, 1, 31}, device());
  for (const auto& [data, dtype] :
       {std::pair{narrow.data(), DType::int32}, {wide.data(), DType::int64}}) {
    call.options.key_lengths = ConstTensorView(data, dtype, {2}, {2}, device());
    call.run();
    EXPECT_EQ(call.take_mismatches(), "") << to_string(dtype);
  }
}

TEST_P(Attention, Masks) {
  for (const MaskType mask : {MaskType::boolean, MaskType::float32, MaskType::same_as_q}) {
    check({{"for every score", {2, 2, 1, 36, 100, 32}, false, {}, mask, {2, 2, 36, 100}},
           {"shared by all heads", {2, 2, 2, 20, 70, 64}, true, {70, 41}, mask, {20, 70}},
           {"padding", {5, 2, 2, 17, 30, 72}, false, {}, mask, {5, 1, 1, 30}},
           {"decoding", {1, 6, 2, 1, 600, 128}, false, {}, mask, {6, 1, 600}},
           {"decoding, more keys a block than threads",
            {1, 2, 1, 1, 300, 64},
            false,
            {},
            mask,
            {300}},
           {"one value hides all", {1, 1, 1, 20, 9, 8}, false, {}, mask, {1}}});
  }
}

// Large scores make the maximum jump from block to block.
TEST_P(Attention, Scales) {
  for (const float scale : {2.0F, -0.5F, 0.0F}) {
    check({{.name = "prefill", .shape = {1, 1, 1, 40, 400, 64}, .causal = true, .scale = scale},
           {.name = "decoding", .shape = {1, 2, 1, 1, 1100, 64}, .scale = scale}});
  }
}

TEST_P(Attention, AnyStrides) {
  for (const Order order : {Order::tokens_first, Order::cache_slice, Order::reversed,
                            Order::misaligned, Order::every_other_column, Order::transposed}) {
    SCOPED_TRACE(static_cast<int>(order));
    check({{.name = "prefill", .shape = {2, 4, 2, 19, 40, 64}, .causal = true, .order = order},
           {.name = "decoding", .shape = {2, 4, 2, 1, 140, 64}, .order = order}});
  }
}

TEST_P(Attention, ZeroSizes) {
  check({{"no keys", {1, 2, 1, 20, 0, 64}},
         {"no keys to decode from", {1, 2, 1, 1, 0, 5}},
         {"no queries", {1, 2, 1, 0, 5, 64}},
         {"no sequences", {0, 2, 1, 3, 5, 64}},
         {"no heads", {1, 0, 0, 3, 5, 64}},
         {"no columns", {1, 2, 1, 3, 5, 0}}});
}

TEST_P(Attention, RandomShapes) {
  std::mt19937 random(1);
  const auto up_to = [&](std::int64_t most) {
    return 1 + static_cast<std::int64_t>(random()) % most;
  };
  for (int trial = 0; trial < 12; ++trial) {
    const std::int64_t kv_heads = up_to(2);
    const AttentionCase test{
        .name = "random",
        .shape = {2, kv_heads * up_to(3), kv_heads, up_to(up_to(150)), 200, 32 * up_to(4)},
        .causal = trial % 2 == 0,
        .key_lengths = {up_to(200), up_to(200)}};
    AttentionCall call(test, kFloatTypes[trial % 3], device());
    call.run();
    EXPECT_EQ(call.take_mismatches(), "") << "trial " << trial;
  }
}

// transformers masks with the lowest finite number, which swamps the scores but hides nothing.
TEST_P(Attention, TheLowestFiniteMaskGivesThePlainMean) {
  for (const std::int64_t queries : {1, 20}) {
    AttentionCall call({"", {1, 1, 1, queries, 300, 64}}, DType::float16, device());
    GuardedBuffer mask(std::vector{std::numeric_limits<float>::lowest()}, device());
    call.options.mask = mask.view(DType::float32, {});
    call.host.scale = 0;
    call.run();
    EXPECT_EQ(call.take_mismatches(), "");
  }
}

TEST_P(Attention, ANaNInUseIsNotHidden) {
  allow_nan();
  for (const std::int64_t queries : {1, 20}) {
    AttentionCall call({"", {1, 1, 1, queries, 300, 64}}, DType::bfloat16, device());
    std::fill_n(&call.host.k.bytes[20'000], 2, std::byte{0xff});
    call.k.write(call.host.k);
    call.run();
    EXPECT_TRUE(std::isnan(call.out.read().row(0)[0]));
  }
}

TEST_P(Attention, OneWorkspaceServesSmallerCallsWithTheSameBits) {
  GuardedBuffer memory(nn::attention_workspace_size(2, 4, 20, 70, DType::float16, device()),
                       device());
  const Workspace workspace(memory.data(), std::ssize(memory.read()), device());
  for (const std::int64_t queries : {20, 1}) {
    AttentionCall call({"", {1, 4, 2, queries, 1100, 70}}, DType::float16, device());
    call.run();
    const reference::HostMatrix borrowed = call.out.read();
    EXPECT_EQ(call.take_mismatches(), "");
    call.run(workspace);
    EXPECT_TRUE(call.out.read().bytes == borrowed.bytes);
  }
  EXPECT_THAT(memory.read(), testing::Contains(testing::Ne(GuardedBuffer::kPoison)));
}

TEST_P(Attention, LogsItsKernelAndCopiesNoCommonLayout) {
  core::settings().check = false;  // It would copy the result, to read it.
  const bool on_hopper = device().is_cuda() && !GetParam().portable && runs_hopper_code(device());
  const std::string prompt = device().is_cpu() ? "cpu_prefill" : on_hopper ? "hopper" : "portable";
  for (const Order order : {Order::tokens_first, Order::cache_slice}) {
    for (const std::int64_t queries : {1, 20}) {
      const AttentionCall call({.name = "", .shape = {2, 2, 2, queries, 20, 64}, .order = order},
                               DType::bfloat16, device());
      core::settings().debug_log = true;
      testing::internal::CaptureStderr();
      call.run();
      const std::string log = testing::internal::GetCapturedStderr();
      core::settings().debug_log = false;
      EXPECT_THAT(log, testing::HasSubstr((queries == 1 ? "decoding" : prompt) + "_attention"));
      EXPECT_THAT(log, testing::Not(testing::HasSubstr("copy_strided")));
    }
  }
}

GRIFFIN_ON_EVERY_BACKEND(Attention);

}  // namespace
}  // namespace griffin::test
