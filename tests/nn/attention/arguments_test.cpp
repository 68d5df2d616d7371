#include <algorithm>
#include <cmath>

#include "griffin/nn/attention.h"
#include "support/devices.h"
#include "support/guarded_buffer.h"

namespace griffin::test {
namespace {

constexpr DType kType = DType::float32;

/// A sound call, for each test to spoil.
class AttentionArguments : public DeviceTest {
 protected:
  struct Call {
    TensorView q;
    TensorView k;
    TensorView v;
    TensorView out;
    TensorView spare;
    nn::AttentionOptions options{};
    Workspace workspace{};
  };

  static void expect_error(const std::string& message, void (*spoil)(Call&)) {
    constexpr std::int64_t kBytes = 32 << 10;
    GuardedBuffer inputs(kBytes, device());
    GuardedBuffer out(kBytes, device());
    GuardedBuffer spare(kBytes, device());
    Call call{inputs.view(kType, {2, 4, 3, 8}), inputs.view(kType, {2, 2, 200, 8}),
              inputs.view(kType, {2, 2, 200, 8}), out.view(kType, {2, 4, 3, 8}),
              spare.view(kType, {})};
    spoil(call);
    EXPECT_THAT(
        [&] { nn::attention(call.q, call.k, call.v, call.out, call.options, call.workspace); },
        fails_with("attention: " + message));
    EXPECT_EQ(std::ranges::count(out.read(), GuardedBuffer::kPoison), kBytes) << message;
  }

  static TensorView as(const TensorView& view, const Dims& shape, DType dtype = kType) {
    return {view.data, dtype, shape, view.device};
  }
};

// clang-format off
TEST_P(AttentionArguments, WrongShapes) {
  expect_error("q has shape [8, 3, 8], but must be [batch, heads, queries, head_dim]",
               [](Call& call) { call.q = as(call.q, {8, 3, 8}); });
  expect_error("q has head_dim 257, but the most is 256",
               [](Call& call) { call.q = as(call.q, {1, 1, 1, 257}); });
  expect_error("k has shape [2, 2, 5, 4], but must be [2, kv_heads, keys, 8] to match q's",
               [](Call& call) { call.k = as(call.k, {2, 2, 5, 4}); });
  expect_error("k has shape [1, 2, 5, 8]", [](Call& call) { call.k = as(call.k, {1, 2, 5, 8}); });
  expect_error("k has 3 heads, which does not divide q's 4",
               [](Call& call) { call.k = as(call.k, {2, 3, 5, 8}); });
  expect_error("k has 0 heads", [](Call& call) { call.k = as(call.k, {2, 0, 5, 8}); });
  expect_error("k has 2147483648 keys, but the most is 1073741824", [](Call& call) {
    call.k.shape[2] = std::int64_t{1} << 31;
    call.k.strides[2] = 0;
  });
  expect_error("v has shape [2, 2, 5, 8], but must be [2, 2, 200, value_dim] to match k's",
               [](Call& call) { call.v = as(call.v, {2, 2, 5, 8}); });
  expect_error("v has value_dim 257, but the most is 256", [](Call& call) {
    call.k = as(call.k, {2, 2, 1, 8});
    call.v = as(call.v, {2, 2, 1, 257});
  });
  expect_error("q has head_dim 0, which gives no scores for v's value_dim 8",
               [](Call& call) { call.q.shape[3] = call.k.shape[3] = 0; });
  expect_error("out has shape [2, 4, 3, 8], but must have [2, 4, 3, 4]",
               [](Call& call) { call.v = as(call.v, {2, 2, 200, 4}); });
  expect_error("out has shape [2, 3, 4, 8], but must have [2, 4, 3, 8]",
               [](Call& call) { call.out = as(call.out, {2, 3, 4, 8}); });
}

TEST_P(AttentionArguments, WrongTypesAndDevices) {
  expect_error("q is int32, but must be float32", [](Call& call) { call.q.dtype = DType::int32; });
  expect_error("v is float16, but must be float32", [](Call& call) { call.v.dtype = DType::float16; });
  expect_error("k is on cuda:7, but q is on", [](Call& call) { call.k.device = Device::cuda(7); });
}

TEST_P(AttentionArguments, WrongOptions) {
  expect_error("scale is nan, but must be finite", [](Call& call) { call.options.scale = NAN; });
  expect_error("window is 0, but must be at least 1", [](Call& call) { call.options.window = 0; });
  expect_error("softcap is 0, but must be positive and finite",
               [](Call& call) { call.options.softcap = 0; });
  expect_error("softcap is inf", [](Call& call) { call.options.softcap = INFINITY; });
  expect_error("softcap is nan", [](Call& call) { call.options.softcap = NAN; });
  expect_error("mask has shape [4, 200], which does not broadcast to [2, 4, 3, 200]",
               [](Call& call) { call.options.mask = as(call.spare, {4, 200}); });
  expect_error("mask has shape [1, 1, 1, 1, 1], which does not broadcast",
               [](Call& call) { call.options.mask = as(call.spare, {1, 1, 1, 1, 1}); });
  expect_error("mask is uint8, but must be bool",
               [](Call& call) { call.options.mask = as(call.spare, {200}, DType::uint8); });
  expect_error("key_lengths is float32, but must be int32 or int64",
               [](Call& call) { call.options.key_lengths = as(call.spare, {2}); });
  expect_error("key_lengths has shape [3], but must have [2]",
               [](Call& call) { call.options.key_lengths = as(call.spare, {3}, DType::int32); });
  expect_error("key_lengths is on cuda:7, but q is on", [](Call& call) {
    call.options.key_lengths = TensorView(call.spare.data, DType::int32, {2}, Device::cuda(7));
  });
}

TEST_P(AttentionArguments, Overlaps) {
  expect_error("out overlaps q", [](Call& call) { call.q = call.out; });
  expect_error("out overlaps v", [](Call& call) { call.v.data = call.out.data; });
  expect_error("out overlaps itself", [](Call& call) { call.out.strides[1] = 0; });
  expect_error("out overlaps mask", [](Call& call) { call.options.mask = as(call.out, {200}); });
  expect_error("workspace overlaps mask", [](Call& call) {
    call.options.mask = as(call.spare, {200});
    call.workspace = {call.spare.data, 1024, device()};
  });
}

TEST_P(AttentionArguments, TooSmallAWorkspace) {
  expect_error("workspace has 16 bytes, but the call needs",
               [](Call& call) { call.workspace = {call.spare.data, 16, device()}; });
}
// clang-format on

TEST_P(AttentionArguments, WorkspaceSizeChecksItsOwn) {
  EXPECT_THAT([] { nn::attention_workspace_size(1, -1, 1, 64, kType, device()); },
              fails_with("q has shape [1, -1, 1, 64]"));
  EXPECT_THAT([] { nn::attention_workspace_size(1 << 20, 1 << 20, 1, 64, kType, device()); },
              fails_with("at most 1073741824 queries"));
  EXPECT_THAT([] { nn::attention_workspace_size(1, 1, 1, 64, DType::uint8, device()); },
              fails_with("dtype is uint8"));
}

GRIFFIN_ON_EVERY_DEVICE(AttentionArguments);

}  // namespace
}  // namespace griffin::test
