/// Every operation against libsecp256k1, row by row, by every route.
#include <algorithm>

#include "ec/math/windows.h"
#include "ec/support/call.h"

namespace griffin::test {
namespace {

using ec::Format;
using ec::Status;

using EcResults = RouteTest;
GRIFFIN_ON_ROUTES(EcResults, kCpu, kCpuPortable, kCpuTwin, kCpuVariableTime,
                  kCpuPortableVariableTime, kCuda, kCudaVariableTime, kCudaPageable,
                  kCudaPinnedVariableTime);

/// For what is too slow, or means nothing, on the other routes.
using EcKernels = RouteTest;
GRIFFIN_ON_ROUTES(EcKernels, kCpu, kCpuVariableTime, kCuda, kCudaVariableTime, kCudaPageable,
                  kCudaPinned, kCudaPageableVariableTime);

using EcWindows = RouteTest;
GRIFFIN_ON_ROUTES(EcWindows, kCpuVariableTime, kCpuPortableVariableTime, kCudaVariableTime);

Batch with_points(Operation operation, const std::vector<Number>& logarithms,
                  const std::vector<Number>& scalars, Format format = Format::compressed) {
  return {.operation = operation,
          .scalars = to_bytes(scalars),
          .points = points_of(logarithms, format),
          .point_format = format};
}

/// Each scalar as a tweak of its own point, of the opposite one, and of an unrelated one.
Batch colliding_tweaks(const std::vector<Number>& scalars) {
  std::vector<Number> logarithms;
  for (const int sign : {1, -1}) {
    for (const Number& k : scalars) logarithms.push_back(mod(sign * k, kN));
  }
  return with_points(Operation::tweak_add,
                     logarithms + random_numbers(static_cast<int>(scalars.size()), 3),
                     scalars + scalars + scalars, Format::uncompressed);
}

TEST_P(EcKernels, DerivesAHundredThousandRandomKeysInEveryFormat) {
  static const Example example({.scalars = to_bytes(random_numbers(100'000, 1))});
  for (const Format format : kFormats) check(example, format);
}

TEST_P(EcResults, DerivesTheKeysOfHardScalarsInEveryFormat) {
  static const Example example({.scalars = to_bytes(hard_scalars() + streaky_numbers(500, 2))});
  for (const Format format : kFormats) check(example, format);
}

// Among them are the scalars whose top window meets an equal point. The constant-time kernels have
// windows of 7 bits on the CPU, and of 11 or 12 on a GPU.
TEST_P(EcResults, DerivesAndTweaksByExtremeDigits) {
  for (const int window : {7, 11, 12}) {
    const std::vector<Number> scalars = hard_scalars_for_window(window);
    const Example keys({.scalars = to_bytes(scalars)});
    check(keys);
    check(keys.resized(30));
    check(Example(colliding_tweaks({scalars.begin(), scalars.begin() + 23})));
  }
}

TEST_P(EcResults, FailsZeroAndTheOrderForTheirOwnRowsAlone) {
  const Example example({.scalars = to_bytes({1, 0, kN, 2})});
  ASSERT_THAT(example.expected.status, testing::ElementsAre(Status::ok, Status::invalid_scalar,
                                                            Status::invalid_scalar, Status::ok));
  for (const int rows : {4, 400}) check(example.resized(rows));
  check(Example({.scalars = to_bytes({0})}).resized(400));
}

TEST_P(EcResults, TweaksToADoubleToInfinityAndByZero) {
  const Example example(with_points(Operation::tweak_add, {1, kN - 1, 7, 7}, {1, 1, 0, kN}));
  ASSERT_THAT(example.expected.status, testing::ElementsAre(Status::ok, Status::infinity,
                                                            Status::ok, Status::invalid_scalar));
  ASSERT_EQ(example.expected.in(Format::compressed), points_of({2, 0, 7, 0}, Format::compressed));
  for (const int rows : {4, 400}) check(example.resized(rows));
}

TEST_P(EcResults, TweaksByHardScalars) {
  static const Example example(colliding_tweaks(hard_scalars()));
  check(example, Format::uncompressed);
}

TEST_P(EcResults, MultipliesByHardScalars) {
  static const std::vector<Number> scalars = hard_scalars() + streaky_numbers(500, 4);
  static const Example example(with_points(
      Operation::multiply, random_numbers(static_cast<int>(scalars.size()), 5), scalars));
  check(example, Format::uncompressed);
}

// Only the last two additions of k·P can meet an equal or opposite point, and only for these.
TEST_P(EcKernels, MultipliesByEverySmallCombinationOfOneAndLambda) {
  std::vector<Number> scalars;
  for (int a = -64; a <= 64; a += 2) {
    for (int b = -62; b <= 62; b += 31) scalars.push_back(mod(a + b * kLambda, kN));
    for (int b = -62; b <= 62; b += 31) scalars.push_back(mod(b + a * kLambda, kN));
  }
  Batch batch = with_points(Operation::multiply, {7}, scalars);
  batch.shared_point = true;
  check(Example(batch));
}

TEST_P(EcResults, ReadsAndWritesEveryFormat) {
  for (const Operation operation : {Operation::multiply, Operation::tweak_add}) {
    for (const Format in : kFormats) {
      const std::vector<Number> short_coordinates{153, 122, (kN + 1) / 2};
      const Example example(with_points(operation, short_coordinates + random_numbers(97, 6),
                                        random_numbers(100, 7), in));
      for (const Format out : kFormats) check(example, out);
    }
  }
}

TEST_P(EcResults, FailsInvalidPointsForTheirOwnRowsAlone) {
  for (const Operation operation : {Operation::multiply, Operation::tweak_add}) {
    for (const Format format : kFormats) {
      const Bytes invalid = invalid_points(format);
      const auto count = static_cast<int>(std::ssize(invalid) / ec::point_size(format));
      // The second time round the scalars are invalid too, and the point is what is reported.
      const Example example(
          {.operation = operation,
           .scalars = to_bytes(random_numbers(60 + count, 8) + std::vector(count, kN)),
           .points = points_of(random_numbers(60, 9), format) + invalid + invalid,
           .point_format = format});
      ASSERT_EQ(std::ranges::count(example.expected.status, Status::invalid_point), 2 * count);
      check(example);
    }
  }
}

TEST_P(EcResults, SharesOneScalar) {
  const std::vector<Number> hard{
      0, 1, 2, kN - 1, kN, kLambda, kN - kLambda, mod(2 * kLambda, kN), power_of_two(128)};
  for (const Operation operation : {Operation::multiply, Operation::tweak_add}) {
    Batch batch = with_points(operation, hard + random_numbers(61, 10), {});
    batch.shared_scalar = true;
    for (const Number& k : hard + random_numbers(3, 11) + streaky_numbers(3, 12)) {
      batch.scalars = to_bytes({k});
      check(Example(batch));
    }
  }
}

TEST_P(EcResults, SharesOnePoint) {
  const std::vector<Number> scalars =
      std::vector<Number>{0, 7, kN - 7, kN} + random_numbers(66, 13);
  for (const Operation operation : {Operation::multiply, Operation::tweak_add}) {
    for (const Format format : kFormats) {
      for (const int logarithm : {7, 0}) {
        Batch batch = with_points(operation, {logarithm}, scalars, format);
        batch.shared_point = true;
        check(Example(batch));
      }
    }
  }
}

TEST_P(EcResults, TakesBuffersAtAnyAlignment) {
  for (const Operation operation : kOperations) {
    const Example example = mixed_example(operation).resized(70);
    for (const int misalignment : {1, 2, 3, 4, 8}) {
      Call call(example.batch, route(), kFormats[misalignment % 3], misalignment);
      call.run();
      call.expect(example.expected);
    }
  }
}

TEST_P(EcKernels, WritesEveryRowAndNoneBeyond) {
  for (const Operation operation : kOperations) {
    for (const int rows : {0,   1,   2,   31,  32,  33,  47,  48,   63,   64,   127,  128, 129,
                           255, 256, 257, 383, 385, 511, 513, 1023, 1024, 1025, 2049, 3973}) {
      check(mixed_example(operation).resized(rows));
    }
  }
}

TEST_P(EcKernels, RunsALargeBatchInSeveralChunks) {
  const bool cpu = route().compute.is_cpu();
  for (const Operation operation : kOperations) {
    if (cpu && operation != Operation::public_keys) continue;  // They share its loop over chunks.
    const Example example = mixed_example(operation).resized(cpu ? 1'050'001 : 4'500'001);
    Call call(example.batch, route(), Format::compressed, 1);
    call.options.verify = ec::Verify::sample;
    call.run();
    call.expect(example.expected);
  }
}

void check_windows(const Route& route, int narrowest, int widest) {
  static const Example common({.scalars = to_bytes(hard_scalars())});
  const Example mixed = mixed_example(Operation::tweak_add).resized(513);
  for (int window = narrowest; window <= widest; ++window) {
    SCOPED_TRACE(testing::Message() << "window " << window);
    const ec::KeyTable table(route.compute, 1, {.window = window});
    ASSERT_EQ(table.size(), ec::table_bytes(ec::WindowLayout(window)));
    const std::vector<Number> scalars = hard_scalars_for_window(window);
    const Example keys({.scalars = to_bytes(scalars)});
    const Example tweaks(colliding_tweaks(std::vector<Number>{0, 1, kN - 1} +
                                          std::vector(scalars.begin(), scalars.begin() + 23)));
    // Four rows take the path for small batches. The mixed ones have invalid points among them.
    for (const Example& example : {common, keys, keys.resized(4), tweaks, mixed}) {
      Call call(example.batch, route, Format::uncompressed, /*misalignment=*/1);
      call.options.table = &table;
      call.run();
      call.expect(example.expected);
    }
  }
}

TEST_P(EcWindows, AreExactUpTo16Bits) { check_windows(route(), ec::kNarrowestWindow, 16); }

TEST_P(EcWindows, AreExactWithLargeTables) {
  int widest = route().compute.is_cuda() ? ec::kWidestWindow : route().portable ? 17 : 19;
  while (ec::table_bytes(ec::WindowLayout(widest)) > device_info(route().compute).memory / 2) {
    --widest;
  }
  RecordProperty("widest_window", widest);
  check_windows(route(), 17, widest);
}

}  // namespace
}  // namespace griffin::test
