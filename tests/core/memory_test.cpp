#include <algorithm>
#include <numeric>

#include "core/cpu.h"
#include "core/scratch.h"
#include "griffin/buffer.h"
#include "support/devices.h"
#include "support/guarded_buffer.h"

namespace griffin {
namespace {

using test::fails_with;
using test::GuardedBuffer;

constexpr std::int64_t kCount = 1000;
constexpr std::int64_t kBytes = kCount * sizeof(float);

std::vector<float> ramp() {
  std::vector<float> values(kCount);
  std::iota(values.begin(), values.end(), 1.0F);
  return values;
}

TensorView floats(void* data, Device device = Device::cpu()) {
  return {data, DType::float32, {kCount}, device};
}

bool is_aligned(const void* data) {
  return reinterpret_cast<std::uintptr_t>(data) % core::kBufferAlignment == 0;
}

/// The ramp, after a trip through `memory`.
std::vector<float> ramp_through(const TensorView& memory, const Stream& stream) {
  std::vector<float> sent = ramp();
  std::vector<float> received(kCount);
  copy(floats(sent.data()), memory, stream);
  copy(memory, floats(received.data()), stream);
  stream.synchronize();
  return received;
}

using Memory = test::DeviceTest;
GRIFFIN_ON_EVERY_DEVICE(Memory);

TEST_P(Memory, ABufferKeepsWhatWasCopiedIntoIt) {
  Buffer buffer(kBytes, device());
  EXPECT_EQ(ramp_through(buffer.view(DType::float32, {kCount}), Stream(device())), ramp());
}

TEST_P(Memory, ABufferOfAnySizeIsAligned) {
  for (const std::int64_t bytes : {0, 1, 257, 3 << 20}) {
    const Buffer buffer(bytes, device());
    EXPECT_EQ(buffer.size(), bytes);
    EXPECT_EQ(buffer.device(), device());
    EXPECT_TRUE(is_aligned(buffer.data()));
  }
}

TEST_P(Memory, MovingABufferHandsOverItsMemory) {
  Buffer first(64, device());
  const void* const data = first.data();
  Buffer second(std::move(first));
  Buffer third(8);
  third = std::move(second);
  EXPECT_EQ(third.data(), data);
  EXPECT_EQ(third.size(), 64);
  EXPECT_EQ(third.device(), device());
}

TEST_P(Memory, AnImpossibleSizeIsAnErrorThatDoesNoHarm) {
  EXPECT_THAT([] { return Buffer(-1, device()); }, fails_with("-1 bytes, which is negative"));
  EXPECT_THAT([] { return Buffer(std::int64_t{1} << 60, device()); }, fails_with("out of memory"));
  EXPECT_EQ(GuardedBuffer(ramp(), device()).read<float>(), ramp());
}

TEST_P(Memory, AViewMustFitItsBuffer) {
  Buffer buffer(24, device());
  EXPECT_EQ(buffer.view(DType::float32, {2, 3}).device, device());
  const auto too_large = [&] { return buffer.view(DType::float32, {7}); };
  EXPECT_THAT(too_large, fails_with("float32 [7] takes 28 bytes, but the buffer has 24"));
}

TEST_P(Memory, ACopyWithinADeviceWritesNothingElse) {
  GuardedBuffer source(ramp(), device(), /*misalignment=*/4);
  GuardedBuffer destination(kBytes, device());
  copy(floats(source.data(), device()), floats(destination.data(), device()));
  EXPECT_EQ(destination.read<float>(), ramp());
}

TEST_P(Memory, AnEmptyCopyNeedsNoMemory) {
  EXPECT_NO_THROW(copy({nullptr, DType::uint8, {0, 3}}, {nullptr, DType::uint8, {0, 3}, device()}));
}

TEST_P(Memory, ACopyRefusesOperandsThatDoNotMatch) {
  Buffer first(64, device());
  Buffer second(64, device());
  const TensorView source = first.view(DType::float32, {2, 2});
  const auto copy_to = [&](const TensorView& to) { return [&source, to] { copy(source, to); }; };
  EXPECT_THAT(copy_to(second.view(DType::float32, {4})), fails_with("copy: destination has shape"));
  EXPECT_THAT(copy_to(second.view(DType::float16, {2, 2})), fails_with("destination is float16"));
  EXPECT_THAT(copy_to({second.data(), DType::float32, {2, 2}, {1, 2}, device()}),
              fails_with("destination must be contiguous"));
  EXPECT_THAT(copy_to(source), fails_with("destination overlaps source"));
}

TEST_P(Memory, OnlyAGpuStreamHasAHandle) {
  const Stream stream(device());
  EXPECT_EQ(stream.device(), device());
  EXPECT_EQ(stream.handle() != nullptr, device().is_cuda());
}

TEST_P(Memory, ScratchIsBorrowedWithoutAWorkspace) {
  const Stream stream(device());
  const core::Scratch scratch("test", kBytes, device(), {}, stream);
  EXPECT_TRUE(is_aligned(scratch.data()));
  EXPECT_EQ(ramp_through(floats(scratch.data(), device()), stream), ramp());
}

TEST(HostScratch, IsKeptForTheNextCallButNeverShared) {
  constexpr std::int64_t kLargestKept = 64 << 20;
  const auto borrow = [](std::int64_t bytes) {
    return core::Scratch("test", bytes, Device::cpu(), {}, {});
  };
  const std::byte* kept = borrow(kLargestKept).data();
  {
    const core::Scratch first = borrow(256);
    EXPECT_EQ(first.data(), kept);
    EXPECT_NE(borrow(256).data(), kept);
  }
  EXPECT_NE(borrow(kLargestKept + 1).data(), kept);
  EXPECT_EQ(borrow(256).data(), kept);
}

TEST_P(Memory, ScratchIsTheWorkspaceIfThereIsOne) {
  Buffer workspace(512, device());
  EXPECT_EQ(core::Scratch("test", 512, device(), workspace, {}).data(), workspace.data());
}

TEST_P(Memory, ScratchRefusesAWorkspaceThatCannotServe) {
  Buffer memory(512, device());
  const auto scratch_in = [](const Workspace& workspace) {
    return [workspace] { const core::Scratch scratch("test", 256, device(), workspace, {}); };
  };
  EXPECT_THAT(scratch_in({memory.data(), 255, device()}),
              fails_with("test: workspace has 255 bytes, but the call needs 256"));
  EXPECT_THAT(scratch_in({static_cast<char*>(memory.data()) + 16, 256, device()}),
              fails_with("not aligned to 256 bytes"));
  EXPECT_THAT(scratch_in({memory.data(), 512, Device::cuda(7)}),
              fails_with("workspace is on cuda:7"));
}

using CudaPinnedMemory = test::CudaTest;

TEST_F(CudaPinnedMemory, IsHostMemoryThatAGpuCopies) {
  Buffer pinned = Buffer::pinned(kBytes);
  EXPECT_EQ(pinned.device(), Device::cpu());
  EXPECT_TRUE(is_aligned(pinned.data()));
  std::copy_n(ramp().begin(), kCount, static_cast<float*>(pinned.data()));
  GuardedBuffer on_gpu(kBytes, kGpu);
  copy(floats(pinned.data()), floats(on_gpu.data(), kGpu));
  EXPECT_EQ(on_gpu.read<float>(), ramp());
}

TEST(HostMemory, SomeOfWhatIsInstalledIsFree) {
  EXPECT_GT(core::free_host_memory(), 0);
  EXPECT_LE(core::free_host_memory(), core::cpu_info().memory);
}

TEST(HostMemory, WipingZeroesJustThoseBytes) {
  std::vector<std::uint8_t> bytes{1, 2, 3, 4};
  core::wipe(&bytes[1], 2);
  EXPECT_THAT(bytes, testing::ElementsAre(1, 0, 0, 4));
}

}  // namespace
}  // namespace griffin
