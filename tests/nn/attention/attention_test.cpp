#include <array>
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

// Shapes are {batch, heads, kv_heads, queries, keys, head_dim}, and then any other value_dim.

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

TEST_P(Attention, Windows) {
  for (const bool causal : {false, true}) {
    for (const std::int64_t window : {1, 37, 128}) {
      SCOPED_TRACE(testing::Message() << "causal " << causal << ", window " << window);
      check(
          {{.name = "square", .shape = {1, 1, 1, 290, 290, 32}, .causal = causal, .window = window},
           {.name = "a chunk after a prefix",
            .shape = {1, 3, 1, 25, 601, 64},
            .causal = causal,
            .window = window},
           {.name = "more queries than keys",
            .shape = {1, 1, 1, 200, 20, 64},
            .causal = causal,
            .window = window},
           {.name = "decoding",
            .shape = {3, 4, 1, 3, 400, 64},
            .causal = causal,
            .key_lengths = {400, 0, 130},
            .window = window}});
    }
  }
  // Truncated to 32 bits, the last window would be 3.
  check({{.name = "split keys", .shape = {1, 2, 1, 1, 2500, 64}, .window = 1100},
         {.name = "masked",
          .shape = {1, 2, 1, 90, 200, 32},
          .mask = MaskType::float32,
          .mask_shape = {90, 200},
          .window = 45},
         {.name = "wider than any cache",
          .shape = {1, 1, 1, 20, 50, 64},
          .window = (std::int64_t{1} << 32) + 3}});
}

// The scores reach some tens, so the caps go from flattening most of them to changing none.
TEST_P(Attention, Softcaps) {
  for (const float softcap : {1.0F, 50.0F, 1e4F}) {
    SCOPED_TRACE(softcap);
    check({{.name = "prefill",
            .shape = {1, 1, 1, 70, 200, 64},
            .causal = true,
            .scale = 1,
            .softcap = softcap},
           {.name = "decoding", .shape = {1, 2, 1, 1, 700, 128}, .scale = -1, .softcap = softcap},
           {.name = "the mask is not capped",
            .shape = {1, 2, 1, 20, 70, 32},
            .mask = MaskType::float32,
            .mask_shape = {20, 70},
            .softcap = softcap}});
  }
}

TEST_P(Attention, ValuesHaveTheirOwnHeadSize) {
  for (const auto& [head_dim, value_dim] :
       {std::pair{192, 128}, {64, 96}, {8, 256}, {256, 8}, {33, 5}, {64, 67}}) {
    SCOPED_TRACE(testing::Message() << head_dim << " and " << value_dim);
    check({{"prefill", {1, 2, 1, 35, 110, head_dim, value_dim}, true, {101}},
           {"decoding", {1, 2, 1, 1, 600, head_dim, value_dim}}});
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
         {"no columns", {1, 2, 1, 3, 5, 0}},
         {"no columns of values", {1, 2, 1, 3, 5, 8, 0}}});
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

/// A case such as today's models give. Every third is a decoding step.
AttentionCase draw_case(std::uint32_t seed) {
  constexpr std::array<std::array<std::int64_t, 2>, 10> kHeadSizes{{{32, 32},
                                                                    {64, 64},
                                                                    {80, 80},
                                                                    {96, 96},
                                                                    {128, 128},
                                                                    {192, 192},
                                                                    {256, 256},
                                                                    {192, 128},
                                                                    {64, 96},
                                                                    {128, 64}}};
  std::mt19937 random(seed);
  const auto up_to = [&](std::int64_t most) {
    return 1 + static_cast<std::int64_t>(random()) % most;
  };
  const auto [head_dim, value_dim] = kHeadSizes[seed % kHeadSizes.size()];
  const bool decoding = seed % 3 == 0;
  const std::int64_t group = up_to(8);
  const std::int64_t queries = up_to(decoding ? 2 : 600 / group);
  const std::int64_t keys = up_to(decoding ? 1500 : 450);
  const std::int64_t batch = up_to(2);
  const std::int64_t kv_heads = up_to(3 - batch);
  AttentionCase test{
      .name = "drawn",
      .shape = {batch, kv_heads * group, kv_heads, queries, keys, head_dim, value_dim},
      .causal = up_to(2) == 1};
  if (up_to(2) == 1) {
    for (std::int64_t i = 0; i < batch; ++i) test.key_lengths.push_back(up_to(keys));
  }
  if (up_to(3) > 1) test.window = up_to(up_to(keys));
  if (up_to(2) == 1) test.softcap = std::pow(10.0F, static_cast<float>(up_to(9) - 1) / 2);
  return test;
}

TEST_P(Attention, DrawnShapesAndOptions) {
  for (std::uint32_t seed = 0; seed < 40; ++seed) {
    // Mostly the 16-bit types, which have more kernels.
    const DType dtype = seed % 7 == 0 ? DType::float32 : kFloatTypes[1 + seed / 10 % 2];
    AttentionCall call(draw_case(seed), dtype, device());
    call.run();
    EXPECT_EQ(call.take_mismatches(), "") << "seed " << seed;
  }
}

using PairAttention = PairTest;

TEST_P(PairAttention, MatchesFloat64) {
  const std::vector<AttentionCase> cases{
      {"edges of tiles", {1, 2, 1, 37, 101, 33, 70}},
      {"causal, with unused slots", {2, 1, 1, 70, 130, 16}, true, {113, 0}},
      {.name = "a window and a cap", .shape = {1, 1, 1, 130, 200, 8}, .window = 45, .softcap = 5}};
  for (const AttentionCase& test : cases) {
    AttentionCall call(test, DType::bfloat16, Device::cpu());
    core::settings().debug_log = true;
    testing::internal::CaptureStderr();
    call.run();
    EXPECT_THAT(testing::internal::GetCapturedStderr(),
                testing::HasSubstr("cpu_prefill_attention<" + GetParam().kernel + ">"));
    EXPECT_EQ(call.take_mismatches(), "") << test.name;
  }
}

GRIFFIN_ON_EVERY_PAIR_PATH(PairAttention);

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
    call.options.softcap = 30;
    call.run();
    EXPECT_TRUE(std::isnan(call.out.read().row(0)[0])) << "capped";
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

TEST_P(Attention, TheWorkspaceOfTheLargerHeadSizeServes) {
  GuardedBuffer memory(nn::attention_workspace_size(1, 4, 1, 192, DType::bfloat16, device()),
                       device());
  const Workspace workspace(memory.data(), std::ssize(memory.read()), device());
  for (const auto& [head_dim, value_dim] : {std::pair{192, 32}, {32, 192}}) {
    AttentionCall call({"", {1, 4, 1, 1, 1100, head_dim, value_dim}}, DType::bfloat16, device());
    call.run(workspace);
    EXPECT_EQ(call.take_mismatches(), "") << head_dim;
  }
  EXPECT_THAT(memory.read(), testing::Contains(testing::Ne(GuardedBuffer::kPoison)));
}

TEST_P(Attention, LogsItsKernelAndCopiesNoCommonLayout) {
  core::settings().check = false;  // It would copy the result, to read it.
  const bool on_hopper = device().is_cuda() && !GetParam().portable && runs_hopper_code(device());
  const std::string prompt = device().is_cpu() ? "cpu_prefill" : on_hopper ? "hopper" : "portable";
  const std::string step = device().is_cpu() ? "cpu_decoding" : "decode";
  for (const Order order : {Order::tokens_first, Order::cache_slice}) {
    for (const std::int64_t queries : {1, device().is_cpu() ? 20 : 300}) {
      const std::int64_t batch = device().is_cpu() ? 2 : 32;
      const AttentionCall call(
          {.name = "", .shape = {batch, 2, 2, queries, queries + 20, 64}, .order = order},
          DType::bfloat16, device());
      core::settings().debug_log = true;
      testing::internal::CaptureStderr();
      call.run();
      const std::string log = testing::internal::GetCapturedStderr();
      core::settings().debug_log = false;
      EXPECT_THAT(log, testing::HasSubstr((queries == 1 ? step : prompt) + "_attention"));
      EXPECT_THAT(log, testing::Not(testing::HasSubstr("copy_strided")));
    }
  }
}

GRIFFIN_ON_EVERY_BACKEND(Attention);

}  // namespace
}  // namespace griffin::test
