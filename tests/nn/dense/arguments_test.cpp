#include <algorithm>

#include "griffin/nn.h"
#include "support/devices.h"
#include "support/guarded_buffer.h"

namespace griffin::test {
namespace {

constexpr DType kType = DType::float32;

/// A sound call, for each test to spoil.
class SwigluMlpArguments : public DeviceTest {
 protected:
  struct Call {
    TensorView x;
    TensorView gate;
    TensorView up;
    TensorView down;
    TensorView out;
    Workspace workspace{};
  };

  template <class Spoil>
  static void expect_error(const std::string& message, const Spoil& spoil) {
    constexpr std::int64_t kBytes = 1024;
    GuardedBuffer x(kBytes, device());
    GuardedBuffer gate(kBytes, device());
    GuardedBuffer up(kBytes, device());
    GuardedBuffer down(kBytes, device());
    GuardedBuffer out(kBytes, device());
    Call call{x.view(kType, {4, 8}), gate.view(kType, {16, 8}), up.view(kType, {16, 8}),
              down.view(kType, {8, 16}), out.view(kType, {4, 8})};
    spoil(call);
    EXPECT_THAT(
        [&] { nn::swiglu_mlp(call.x, call.gate, call.up, call.down, call.out, call.workspace); },
        fails_with("swiglu_mlp: " + message));
    EXPECT_EQ(std::ranges::count(out.read(), GuardedBuffer::kPoison), kBytes) << message;
  }

  static void reshape(TensorView& view, const Dims& shape) {
    view = {view.data, view.dtype, shape, view.device};
  }
};

TEST_P(SwigluMlpArguments, WrongShapes) {
  expect_error("x has shape [], but must have a dimension",
               [](Call& call) { reshape(call.x, {}); });
  expect_error("gate has shape [128], but must have two dimensions",
               [](Call& call) { reshape(call.gate, {128}); });
  expect_error("gate has shape [8, 16], but must be [intermediate, 8] to match x's [4, 8]",
               [](Call& call) {
                 reshape(call.gate, {8, 16});
               });
  expect_error("up has shape [12, 8], but must have [16, 8]", [](Call& call) {
    reshape(call.up, {12, 8});
  });
  expect_error("down has shape [16, 8], but must have [8, 16]", [](Call& call) {
    reshape(call.down, {16, 8});
  });
  expect_error("out has shape [32], but must have [4, 8]",
               [](Call& call) { reshape(call.out, {32}); });
  expect_error("x has a negative size", [](Call& call) { call.x.shape[0] = -4; });
}

TEST_P(SwigluMlpArguments, WrongTypesDevicesAndPointers) {
  expect_error("x is uint8, but must be float32, float16 or bfloat16",
               [](Call& call) { call.x.dtype = DType::uint8; });
  expect_error("down is float16, but must be float32",
               [](Call& call) { call.down.dtype = DType::float16; });
  expect_error("up is on cuda:7, but x is on",
               [](Call& call) { call.up.device = Device::cuda(7); });
  expect_error("gate has shape [16, 8] but a null pointer",
               [](Call& call) { call.gate.data = nullptr; });
}

TEST_P(SwigluMlpArguments, Overlaps) {
  expect_error("out overlaps x",
               [](Call& call) { call.x.data = static_cast<float*>(call.out.data) + 8; });
  expect_error("out overlaps gate", [](Call& call) { call.gate.data = call.out.data; });
  expect_error("out overlaps up", [](Call& call) { call.up.data = call.out.data; });
  expect_error("out overlaps down", [](Call& call) { call.down.data = call.out.data; });
  expect_error("out overlaps itself", [](Call& call) { call.out.strides[0] = 0; });
  expect_error("out overlaps itself", [](Call& call) { call.out.strides[0] = 7; });
  expect_error("workspace overlaps x", [](Call& call) {
    call.workspace = {call.x.data, 64, call.x.device};
  });
}

TEST_P(SwigluMlpArguments, ShortWorkspace) {
  Buffer small(16, device());
  expect_error("workspace has 16 bytes, but the call needs",
               [&](Call& call) { call.workspace = small; });
}

TEST_P(SwigluMlpArguments, WorkspaceSize) {
  const auto size = [](std::int64_t tokens, DType dtype) {
    return [=] { return nn::swiglu_mlp_workspace_size(tokens, 576, 1536, dtype, device()); };
  };
  EXPECT_THAT(size(-1, kType), fails_with("a size is negative: tokens -1"));
  EXPECT_THAT(size(std::int64_t{1} << 60, kType), fails_with("are too many"));
  EXPECT_THAT(size(1, DType::uint8), fails_with("dtype is uint8"));
  for (std::int64_t tokens = 0; tokens < 1300; ++tokens) {
    ASSERT_LE(size(tokens, kType)(), size(tokens + 1, kType)()) << tokens;
  }
}

TEST_P(SwigluMlpArguments, PackedWeights) {
  GuardedBuffer memory(1024, device());
  EXPECT_THAT(
      [&] {
        return nn::PackedWeight(memory.view(kType, {2, 3, 4}));
      },
      fails_with("PackedWeight: weight has shape [2, 3, 4], but must have two dimensions"));
  EXPECT_THAT(
      [&] {
        return nn::PackedWeight(memory.view(DType::uint8, {2, 3}));
      },
      fails_with("PackedWeight: weight is uint8"));

  const nn::PackedWeight packed(memory.view(DType::float16, {64, 8}));
  EXPECT_EQ(packed.shape(), (Dims{64, 8}));
  EXPECT_EQ(packed.device(), device());
  EXPECT_EQ(packed.size(), 64 * 8 * 2);
  const TensorView x = memory.view(DType::bfloat16, {8});
  EXPECT_THAT([&] { nn::swiglu_mlp(x, packed, packed, packed, x); },
              fails_with("gate is float16, but must be bfloat16"));
}

GRIFFIN_ON_EVERY_DEVICE(SwigluMlpArguments);

}  // namespace
}  // namespace griffin::test
