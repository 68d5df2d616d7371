/// Constant time in the IFMA kernels' own machine code, which Valgrind cannot run. As in dudect
/// (Reparaz, Balasch and Verbauwhede, 2017), one fixed scalar is timed against random ones. A
/// shared core's speed drifts by more than a leak would show, so calls are compared in pairs.
#include <fmt/core.h>

#include <chrono>
#include <cmath>
#include <random>

#include "ec/cpu/lanes/kernels.h"
#include "ec/support/call.h"

namespace griffin::test {
namespace {

/// The sign test: by how many standard deviations the fixed scalar's wins differ from half.
double bias_for_a_fixed_scalar(Operation operation, const Route& route, int rows) {
  constexpr int kPairs = 1000;
  const Batch batch{operation, to_bytes(std::vector(rows, random_numbers(1, 40)[0])),
                    points_of(random_numbers(rows, 41), ec::Format::uncompressed),
                    ec::Format::uncompressed};
  Call call(batch, route);
  const ec::KeyTable table(Device::cpu(), 1, {.window = 16});
  call.options.table = &table;
  auto* const scalars = static_cast<std::uint8_t*>(call.scalars.view({0}).data);
  std::mt19937 random(42);
  const auto time_call = [&](bool fixed) {
    // Both kinds are written by the same steps, so that they leave the core in the same state.
    const auto noise = ec::mask_of<unsigned>(!fixed);
    for (std::size_t i = 0; i < batch.scalars.size(); ++i) {
      scalars[i] = batch.scalars[i] ^ (random() & noise);
    }
    const auto start = std::chrono::steady_clock::now();
    call.run();
    return std::chrono::steady_clock::now() - start;
  };
  int lead = 0;
  for (int pair = 0; pair < kPairs; ++pair) {
    const bool fixed_first = random() % 2 == 0;
    const auto first = time_call(fixed_first);
    lead += (first < time_call(!fixed_first)) == fixed_first ? 1 : -1;
  }
  const double bias = lead / std::sqrt(kPairs);
  fmt::print("{}, {} rows, {}: z = {:.1f}\n", definition_of(operation).name, rows, route.name,
             bias);
  return std::abs(bias);
}

TEST(EcLanesTiming, AgreesInConstantTimeAlone) {
#ifndef NDEBUG
  GTEST_SKIP() << "assertions branch on secrets";
#endif
  if (ec::cpu::lanes::kernels() == nullptr) GTEST_SKIP() << "no IFMA";
  constexpr double kMostBias = 4.5;  // Chance exceeds it once in 100,000 times.
  // One pack takes Jacobian additions, and twenty take affine ones, still on one thread.
  EXPECT_LT(bias_for_a_fixed_scalar(Operation::public_keys, kCpu, 16), kMostBias);
  EXPECT_LT(bias_for_a_fixed_scalar(Operation::tweak_add, kCpu, 320), kMostBias);
  EXPECT_LT(bias_for_a_fixed_scalar(Operation::multiply, kCpu, 16), kMostBias);
  EXPECT_GT(bias_for_a_fixed_scalar(Operation::public_keys, kCpuVariableTime, 320), kMostBias);
}

}  // namespace
}  // namespace griffin::test
