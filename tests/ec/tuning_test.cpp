/// Whatever is tuned, the results are libsecp256k1's.
#include "griffin/tuning.h"

#include "core/cpu.h"
#include "ec/cpu/backend.h"
#include "ec/cuda/shape.h"
#include "ec/run/chunks.h"
#include "ec/run/plan.h"
#include "ec/run/tuning_case.h"
#include "ec/support/call.h"
#include "support/tuned.h"

namespace griffin::test {
namespace {

using testing::HasSubstr;
using tuning::Values;
namespace knob = ec::knob;

int setting_of(const std::vector<TuningAdvice>& advice, const std::string& knob) {
  for (const TuningAdvice& part : advice) {
    if (part.settings.contains(knob)) return part.settings.at(knob);
  }
  return 0;
}

class EcTuning : public RouteTest {
 protected:
  static std::vector<TuningAdvice> advice_for(const Batch& batch, ec::Options options = {}) {
    options.devices = {route().compute};
    return ec::tuning_advice(definition_of(batch.operation).name, batch.rows(), route().operands,
                             options);
  }

  /// Every value must be taken, and the workspace must still serve.
  static void check_kernel(const Example& example, const Values& values) {
    SCOPED_TRACE(describe(values));
    const Batch& batch = example.batch;
    const Tuned tuned(route().compute,
                      {{ec::case_of(definition_of(batch.operation), batch.rows()), values}});
    const TuningAdvice kernel = advice_for(batch).back();
    EXPECT_TRUE(kernel.tuned);
    EXPECT_THAT(kernel.reason, testing::Not(HasSubstr("rule out")));
    Call call(batch, route());
    const std::int64_t size = ec::workspace_size(batch.rows(), route().operands, call.options);
    // It is too large to poison all through.
    Bytes guard(4096, GuardedBuffer::kPoison);
    const TensorView on_host(guard.data(), DType::uint8, {std::ssize(guard)});
    Buffer workspace(size + std::ssize(guard), route().compute);
    const TensorView past_end(static_cast<std::byte*>(workspace.data()) + size, DType::uint8,
                              on_host.shape, route().compute);
    copy(on_host, past_end);
    call.run({workspace.data(), size, route().compute});
    call.expect(example.expected);
    copy(past_end, on_host);
    synchronize(route().compute);
    EXPECT_EQ(std::ranges::count(guard, GuardedBuffer::kPoison), std::ssize(guard));
  }
};

TEST_P(EcTuning, EveryWindowGivesTheSameKeysOrIsRefused) {
  const Example& example = mixed_example(Operation::public_keys);
  const int untuned = setting_of(advice_for(example.batch), "window");
  int taken = 0;
  testing::internal::CaptureStderr();
  for (int window = ec::kNarrowestWindow; window <= ec::kWidestWindow; ++window) {
    const Tuned tuned(route().compute,
                      {{ec::table_case(example.batch.rows()), {{knob::kWindow, window}}}});
    const int used = setting_of(advice_for(example.batch), "window");
    EXPECT_EQ(used, tuned.has_warned() ? untuned : window);
    EXPECT_TRUE(window < ec::kWidestWindow || tuned.has_warned()) << "17 GB for a few rows";
    taken += tuned.has_warned() ? 0 : 1;
    check(example);
  }
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("window 26 is far from any"));
  EXPECT_GE(taken, 5);
}

TEST_P(EcTuning, TheWindowGivesWayToOptions) {
  const Batch& batch = mixed_example(Operation::public_keys).batch;
  const Device device = route().compute;
  const Tuned tuned(device, {{ec::table_case(batch.rows()), {{knob::kWindow, 11}}}});
  EXPECT_EQ(ec::KeyTable(device, batch.rows()).window(), 11);
  EXPECT_NE(ec::KeyTable(device, 100 * batch.rows()).window(), 11);
  EXPECT_EQ(ec::KeyTable(device, batch.rows(), {.window = 7}).window(), 7);

  const TuningAdvice capped =
      advice_for(batch, {.table_options = {.max_memory = table_bytes(ec::WindowLayout(11)) + 1000}})
          .front();
  EXPECT_LT(capped.settings.at("window"), 11);
  EXPECT_FALSE(capped.tuned);
  EXPECT_THAT(capped.reason, HasSubstr("rule out the file's window 11"));
}

TEST_P(EcTuning, EveryWindowGivesTheSameProducts) {
  const Example example = mixed_example(Operation::multiply).resized(300);
  for (int window = 1; window <= ec::kWidestPointWindow; ++window) {
    check_kernel(example, {{knob::kPointWindow, window}});
  }
}

GRIFFIN_ON_ROUTES(EcTuning, kCpuVariableTime, kCudaVariableTime);

using EcCpuTuning = EcTuning;

TEST_P(EcCpuTuning, EveryBatchAndThreadCountGivesTheSameResults) {
  for (const Operation operation : kOperations) {
    const bool slow = operation == Operation::multiply;
    const Example example = mixed_example(operation).resized(slow ? 600 : 17'000);
    for (const int batch_rows : {16, 256, 512, 2048, 4096, 16384}) {
      const auto threads = static_cast<int>(
          std::min<std::int64_t>(core::cpu_threads(), example.batch.rows() / batch_rows));
      if (threads > 0)
        check_kernel(example, {{knob::kThreads, threads}, {knob::kBatchRows, batch_rows}});
    }
  }
}

TEST_P(EcCpuTuning, TakesNoMoreThreadsThanItMay) {
  const Example& example = mixed_example(Operation::public_keys);
  const Tuned tuned(Device::cpu(), {{ec::case_of(ec::kPublicKeys, example.batch.rows()),
                                     {{knob::kThreads, 4096}}}});
  EXPECT_EQ(setting_of(advice_for(example.batch), "threads"), core::cpu_threads());
  check(example);
}

TEST_P(EcCpuTuning, AdviceChecksItsArguments) {
  const Device cpu = Device::cpu();
  EXPECT_THAT([&] { ec::tuning_advice("matmul", 1, cpu); }, fails_with("operation is 'matmul'"));
  EXPECT_THAT([&] { ec::tuning_advice("multiply", -1, cpu); }, fails_with("rows is -1"));
  const ec::Options two{.devices = {cpu, cpu}};
  EXPECT_THAT([&] { ec::tuning_advice("multiply", 1, cpu, two); }, fails_with("on 2 devices"));
  EXPECT_EQ(ec::tuning_advice("multiply", 9, cpu).at(0).reason, "defaults: tuning is off");
}

GRIFFIN_ON_ROUTES(EcCpuTuning, kCpuVariableTime);

using EcKernelTuning = EcTuning;

// Enough rows for several tiles in every block, and a ragged end.
TEST_P(EcKernelTuning, EveryBlockAndGridGivesTheSameResults) {
  const std::int64_t rows =
      std::int64_t{device_info(route().compute).processors} * 4 * 512 * 2 + 77;
  for (const Operation operation : kOperations) {
    const Example example = mixed_example(operation).resized(rows);
    for (const int threads : {128, 256, 384, 512}) {
      for (const int blocks : {1, 2, 3, 4}) {
        check_kernel(example, {{knob::kBlockThreads, threads},
                               {knob::kBlocksPerProcessor, blocks},
                               {knob::kRowsPerThread, 1 + (blocks + threads / 128) % 3}});
      }
    }
  }
}

TEST_P(EcKernelTuning, EveryBlockSizeServesAFewRows) {
  for (const Operation operation : kOperations) {
    const Example example = mixed_example(operation).resized(600);
    for (const int threads : {128, 256, 384, 512}) {
      check_kernel(example, {{knob::kBlockThreads, threads}});
    }
  }
}

TEST_P(EcKernelTuning, LargeTilesGiveTheSameKeys) {
  const std::int64_t rows = std::int64_t{device_info(route().compute).processors} * 128 * 130;
  const Example example = mixed_example(Operation::public_keys).resized(rows);
  for (const int depth : {7, 96, 128}) {
    check_kernel(example, {{knob::kBlockThreads, 128},
                           {knob::kBlocksPerProcessor, 1},
                           {knob::kRowsPerThread, depth}});
  }
}

TEST_P(EcKernelTuning, SmallBlocksShareAScalarAndATableInSharedMemory) {
  Batch batch = mixed_example(Operation::multiply).resized(700).batch;
  batch.scalars.resize(ec::kScalarSize);
  batch.shared_scalar = true;
  check_kernel(Example(batch), {{knob::kBlockThreads, 128}});

  const Example& keys = mixed_example(Operation::public_keys);
  const Tuned tuned(route().compute, {{ec::case_of(ec::kPublicKeys, keys.batch.rows()),
                                       {{knob::kBlockThreads, 128}}}});
  check(keys, ec::Format::compressed, {.window = ec::kNarrowestWindow});
}

TEST_P(EcKernelTuning, AnUntunedWorkspaceStillServes) {
  const Example example = mixed_example(Operation::multiply).resized(300'000);
  Buffer workspace(ec::workspace_size(300'000, route().compute), route().compute);
  const Tuned tuned(route().compute,
                    {{ec::case_of(ec::kMultiply, 300'000), {{knob::kBlocksPerProcessor, 4}}}});
  ASSERT_GT(ec::workspace_size(300'000, route().compute), workspace.size());
  Call call(example.batch, route());
  call.run(workspace);
  call.expect(example.expected);
}

GRIFFIN_ON_ROUTES(EcKernelTuning, kCudaVariableTime);

using EcPipelineTuning = EcTuning;

TEST_P(EcPipelineTuning, EveryChunkGivesTheSameResults) {
  constexpr std::int64_t kRows = 300'001;
  const auto operands = route().pinned ? ec::Operands::pinned : ec::Operands::pageable;
  for (const Operation operation : {Operation::public_keys, Operation::tweak_add}) {
    const Example example = mixed_example(operation).resized(kRows);
    for (const int chunk_rows : {1024, 67'584, 100'001, 270'336, 1 << 23}) {
      const Tuned tuned(route().compute, {{ec::case_of(definition_of(operation), kRows, operands),
                                           {{knob::kChunkRows, chunk_rows}}},
                                          {ec::case_of(definition_of(operation), 100'000),
                                           {{knob::kBlockThreads, 256}}}});
      std::vector<TuningAdvice> advice = advice_for(example.batch);
      std::erase_if(advice, [](const TuningAdvice& part) {
        return part.part.find(route().pinned ? "pinned" : "pageable") == std::string::npos;
      });
      EXPECT_EQ(setting_of(advice, "chunk_rows"), std::min<std::int64_t>(chunk_rows, kRows));
      check(example);
    }
  }
}

GRIFFIN_ON_ROUTES(EcPipelineTuning, kCudaPinnedVariableTime, kCudaPageableVariableTime);

}  // namespace
}  // namespace griffin::test
