// What only the model can show: that it catches wrong kernels, and what the right ones move.
#include <atomic>
#include <thread>

#include "device_array.h"
#include "gcu.h"
#include "launch.h"
#include "report.h"
#include "transfers.h"

namespace griffin::gcu {

extern __shared__ float shared_memory[];

namespace {

using model::last_launch;
using model::traffic_of;
using tops::Global, tops::Private, tops::Shared;

constexpr int kCount = 64;

/// What each small kernel below starts with.
struct Kernel {
  __valigned__ float l1[2 * kCount];
  float* global;  // kCount floats
  Contexts<2> contexts;

  tops::event load(int context = 0) {
    return copy_async(contexts[context], {Private, l1}, {Global, global}, kCount);
  }
  tops::event store(int context = 1) {
    return copy_async(contexts[context], {Global, global}, {Private, l1}, kCount);
  }
  void move(Address to, Address from, int count = kCount) { copy(contexts[0], to, from, count); }
};

using Body = void (*)(Kernel&);

__global__ void small_kernel(float* global, Body body) {
  Kernel kernel;
  kernel.global = global;
  body(kernel);
}

void run(const DeviceArray& array, Body body, int threads = 1, int blocks = 1) {
  GRIFFIN_GCU_LAUNCH(small_kernel, blocks, threads, kCount * 4)(array.data(), body);
}

void expect_fault(const std::string& name, Body body, int threads = 1, int blocks = 1) {
  run(DeviceArray(Floats(kCount, 1)), body, threads, blocks);
  EXPECT_EQ(last_launch().fault.substr(0, name.size()), name);
  EXPECT_EQ(topsGetLastError(), topsErrorLaunchFailure) << name;
}

TEST(GcuModel, CatchesABufferThatChangesInFlight) {
  expect_fault("source changed in flight", [](Kernel& k) {
    const tops::event store = k.store();
    k.l1[kCount - 1] = 2;
    tops::wait(store);
  });
  expect_fault("source changed in flight", [](Kernel& k) {
    tops::wait(k.load());
    const tops::event store = k.store();
    k.move({Private, k.l1}, {Private, k.l1 + kCount});  // The slot is reused too soon.
    tops::wait(store);
  });
  expect_fault("destination changed in flight", [](Kernel& k) {
    const tops::event load = k.load();
    k.l1[0] = 2;
    tops::wait(load);
  });
}

TEST(GcuModel, CatchesMisusedEvents) {
  expect_fault("event never waited for", [](Kernel& k) { k.load(); });
  expect_fault("event of no transfer", [](Kernel& /*k*/) { tops::wait({}); });
  expect_fault("event waited for twice", [](Kernel& k) {
    const tops::event load = k.load();
    tops::wait(load);
    tops::wait(load);
  });
}

TEST(GcuModel, CatchesMisusedContexts) {
  expect_fault("two transfers on one context", [](Kernel& k) { k.load(0), k.store(0); });
  expect_fault("context not initialised", [](Kernel& k) { k.contexts[0].destroy(), k.load(0); });
  expect_fault("context initialised twice", [](Kernel& k) { tops::dte_scope s(k.contexts[0]); });
  expect_fault("context never destroyed", [](Kernel& /*k*/) { tops_dte_ctx_t().init(); });
  expect_fault("more than 5 contexts", [](Kernel& /*k*/) { Contexts<4> more; });
}

TEST(GcuModel, CatchesWrongAddressSpaces) {
  const std::string name = "wrong address space";
  expect_fault(name, [](Kernel& k) { k.move({Private, k.l1}, {Private, k.global}); });
  expect_fault(name, [](Kernel& k) { k.move({Global, k.l1}, {Global, k.global}); });
  expect_fault(name, [](Kernel& k) { k.move({Shared, k.l1}, {Global, k.global}); });
  expect_fault(name, [](Kernel& k) { k.move({Private, k.l1}, {Global, shared_memory}); });
  expect_fault(name, [](Kernel& k) { tops::vload<vfloat>(k.global); });
}

TEST(GcuModel, CatchesDirectAccess) {
  const std::string name = "direct access to global or shared memory";
  expect_fault(name, [](Kernel& k) { k.l1[0] = k.global[3]; });
  expect_fault(name, [](Kernel& /*k*/) { shared_memory[0] = 1; });
}

TEST(GcuModel, CatchesTransfersOutOfBounds) {
  const std::string name = "transfer out of bounds";
  expect_fault(name, [](Kernel& k) { k.move({Private, k.l1}, {Global, k.global + 1}); });
  expect_fault(name, [](Kernel& k) { k.move({Global, k.global + 1}, {Private, k.l1}); });
  expect_fault(name, [](Kernel& k) { k.move({Shared, shared_memory + 1}, {Private, k.l1}); });
  expect_fault(name, [](Kernel& k) { k.move({Private, k.l1}, {Private, k.l1}, 1 << 20); });
  expect_fault(name, [](Kernel& k) {
    tops::memcpy(k.contexts[0], {Private, k.l1, {kCount - 1}}, {Global, k.global, {kCount}});
  });
  expect_fault(name, [](Kernel& k) {
    tops::slice(k.contexts[0], {Private, k.l1, {2, 4}}, {Global, k.global, {8, 8}}, {0, 5});
  });
  expect_fault(name, [](Kernel& k) {
    tops::deslice(k.contexts[0], {Global, k.global, {4, 8}}, {Private, k.l1, {2, 4}}, {3, 0});
  });
  expect_fault("empty transfer", [](Kernel& k) { k.move({Private, k.l1}, {Global, k.global}, 0); });
}

TEST(GcuModel, CatchesMisalignedVectors) {
  const std::string name = "misaligned vector access";
  expect_fault(name, [](Kernel& k) { tops::vload<vfloat>(k.l1 + 16); });
  expect_fault(name, [](Kernel& k) { tops::vstore(tops::vzero<vfloat>(), k.l1 + 1); });
}

TEST(GcuModel, CatchesWhatTheChipCannotHold) {
  expect_fault("L1 over budget", [](Kernel& k) {
    __local__ __valigned__ float large[model::kL1Bytes / sizeof(float) + 1];
    k.move({Private, large}, {Global, k.global});
  });
  const Body idle = [](Kernel& /*k*/) {};
  expect_fault("more than 12 threads", idle, 13);
  expect_fault("more than 2 blocks", idle, 1, 3);
  expect_fault("empty grid", idle, 0);
  GRIFFIN_GCU_LAUNCH(small_kernel, 1, 1, (24 << 20) + 1)(nullptr, idle);
  EXPECT_EQ(last_launch().fault, "shared memory over 24 MB");
  EXPECT_EQ(topsGetLastError(), topsErrorLaunchFailure);
}

TEST(GcuModel, CatchesWrongBarriersAndNeverHangs) {
  const Body no_barrier = [](Kernel& k) {
    if (threadIdx.x == 1) k.move({Shared, shared_memory}, {Private, k.l1});
    if (threadIdx.x == 0) k.move({Private, k.l1}, {Shared, shared_memory});
  };
  const Body one_leaves = [](Kernel& /*k*/) {
    if (threadIdx.x != 7) __syncthreads();
  };
  const Body one_faults = [](Kernel& k) {
    if (threadIdx.x == 7) tops::vload<vfloat>(k.l1 + 1);
    __syncthreads();
  };
  const Body one_crashes = [](Kernel& k) {
    if (threadIdx.x == 7) k.global[0] = 1;
    __syncthreads();
  };
  expect_fault("missing barrier", no_barrier, 12);
  expect_fault("barrier that a thread never reaches", one_leaves, 12);
  expect_fault("misaligned vector access, in block 0, thread 7", one_faults, 12);
  expect_fault("direct access to global or shared memory, in block 0, thread 7", one_crashes, 12);
}

TEST(GcuModel, AMissingWaitGivesAWrongAnswer) {
  constexpr auto kDoubling = [](Kernel& k, bool waits_in_time) {
    std::fill_n(k.l1, kCount, 1);  // Not even stale data that happen to be right survive.
    const tops::event load = k.load();
    if (waits_in_time) tops::wait(load);
    for (int at = 0; at < kCount; ++at) k.l1[kCount + at] = 2 * k.l1[at];
    if (!waits_in_time) tops::wait(load);
    k.move({Global, k.global}, {Private, k.l1 + kCount});
  };
  const DeviceArray right(Floats(kCount, 1));
  run(right, [](Kernel& k) { decltype(kDoubling)()(k, true); });
  EXPECT_EQ(right.read(), Floats(kCount, 2));
  const DeviceArray wrong(Floats(kCount, 1));
  run(wrong, [](Kernel& k) { decltype(kDoubling)()(k, false); });
  for (const float value : wrong.read()) EXPECT_TRUE(std::isnan(value));
}

TEST(GcuModel, RunsEveryThreadAtOnce) {
  static std::atomic<int> arrived;
  arrived = 0;
  const Body meet = [](Kernel& /*k*/) {
    ++arrived;
    while (arrived < 24) std::this_thread::yield();
  };
  run(DeviceArray(kCount), meet, 12, 2);
  EXPECT_EQ(arrived, 24);
}

void expect_one_wait_a_transfer() {
  EXPECT_EQ(last_launch().fault, "");
  EXPECT_EQ(last_launch().waits, last_launch().asynchronous_transfers);
}

std::int64_t tiles_in(const SpanPlan& plan) {
  std::int64_t tiles = 0;
  for (int worker = 0; worker < plan.elements.blocks * plan.elements.threads; ++worker) {
    const int* range = plan.elements.starts + worker;
    tiles += core::ceil_div(range[1] - range[0], plan.tiling.tile);
  }
  return tiles;
}

TEST(GcuTraffic, SiluAndVarianceMoveEachByteOnce) {
  constexpr int kMedium = 12 * std::min(2 * kDoubleBufferedTile, kL1Floats) + 1;
  for (const auto& [count, buffers] : {std::pair(1000, 1), {kMedium, 2}, {3'200'001, 3}}) {
    const DeviceArray input(Floats(count, 1));
    const DeviceArray output(count);
    const SpanPlan plan = plan_silu(count);
    GCU_SILU(input.data(), output.data(), count);
    expect_one_wait_a_transfer();
    const model::Report& report = last_launch();
    EXPECT_EQ(plan.tiling.buffers, buffers);
    EXPECT_EQ(report.most_in_flight, buffers);
    EXPECT_EQ(buffers == 1 ? report.synchronous_transfers : report.waits, 2 * tiles_in(plan));
    EXPECT_EQ(report.bytes[Private][Global], input.bytes());
    EXPECT_EQ(report.bytes[Global][Private], output.bytes());

    GCU_VAR(input.data(), output.data(), count);
    expect_one_wait_a_transfer();
    EXPECT_EQ(report.bytes[Private][Global], input.bytes());
    EXPECT_EQ(report.bytes[Global][Private], 4);
    EXPECT_EQ(report.barriers, 1);
  }
}

TEST(GcuTraffic, MlpReadsItsWeightsOnceABlockAndPassAndWritesOnlyItsOutput) {
  constexpr int kRows = 240, kHidden = 96, kIntermediate = 384;  // Every budget's tile divides it.
  for (const auto& [most_tile_rows, passes] : {std::pair(kMlpSide, 1), std::pair(1, 10)}) {
    const Floats weights(kHidden * kIntermediate, 1);
    const DeviceArray gate(weights), up(weights), down(weights);
    const DeviceArray input(Floats(kRows * kHidden, 1)), output(kRows * kHidden);
    launch_mlp(plan_mlp(kRows, kHidden, kIntermediate, most_tile_rows), gate.data(), up.data(),
               down.data(), input.data(), output.data());
    expect_one_wait_a_transfer();
    for (const DeviceArray* weight : {&gate, &up, &down}) {
      EXPECT_EQ(traffic_of(weight->data()).bytes_read, 2 * passes * weight->bytes());
    }
    EXPECT_EQ(last_launch().bytes[Private][Shared], 24 * passes * 3 * gate.bytes());

    constexpr int kTiles = kIntermediate / kMlpSide;
    EXPECT_EQ(traffic_of(input.data()).bytes_read, kTiles * input.bytes());
    EXPECT_EQ(traffic_of(output.data()).bytes_read, (kTiles - 1) * output.bytes());
    EXPECT_EQ(traffic_of(output.data()).bytes_written, kTiles * output.bytes());
    EXPECT_EQ(last_launch().bytes[Global][Private], kTiles * output.bytes());
  }
}

TEST(GcuPlan, ThreadsAndBlocksGrowWithTheWork) {
  const auto threads = [](const Partition& grid) { return grid.blocks * grid.threads; };
  for (const auto& [count, below, from] :
       {std::tuple(4096, 1, 4), {32768, 4, 8}, {262144, 8, 12}, {12 * 262144 + 1, 12, 24}}) {
    EXPECT_EQ(threads(plan_silu(count - 1).elements), below);
    EXPECT_EQ(threads(plan_silu(count).elements), from);
  }
  EXPECT_EQ(threads(plan_variance(131071).elements), 1);
  EXPECT_EQ(threads(plan_variance(INT_MAX).elements), 12);
  EXPECT_EQ(threads(plan_mlp(5, 4096, 4096).rows), 5);
  EXPECT_EQ(threads(plan_mlp(24, 4096, 4096).rows), 24);
}

TEST(GcuPlan, TilesAreAlignedAndWithinTheBudget) {
  EXPECT_EQ(kLanes, tops::vlength<vfloat>());
  for (std::int64_t count = 1; count <= INT_MAX; count += count / 16 + 1) {
    for (const auto planner : {plan_silu, plan_variance}) {
      const auto [elements, tiling] = planner(static_cast<int>(count));
      EXPECT_EQ(elements.starts[elements.blocks * elements.threads], count);
      EXPECT_EQ(tiling.tile % (8 * kLanes), 0);
      EXPECT_LE(tiling.buffers * tiling.tile, kL1Floats);
      EXPECT_TRUE(tiling.buffers > 1 || elements.largest_share() <= tiling.tile) << count;
    }
  }
}

}  // namespace
}  // namespace griffin::gcu
