/// What a GPU allows the curve kernels.
#pragma once

#include "bench/benchmark.h"
#include "griffin/device.h"

namespace griffin::bench {

/// 32x32->64-bit multiply-adds a second, measured.
double multiply_add_rate(Device device);

/// Bytes a second each way between pinned memory and the GPU, with both ways busy, measured.
double two_way_link_rate(Device device);

/// The multiply-adds of one public key, by the fixed-base kernel's formulas.
constexpr double fixed_base_multiply_adds(int windows) {
  constexpr int kReduction = 9;
  constexpr int kMultiply = 64 + kReduction;
  constexpr int kSquare = 36 + kReduction;
  constexpr int kFirst = 4 * kMultiply + 2 * kSquare - kReduction;
  constexpr int kMiddle = kFirst + 4 * kMultiply;
  constexpr int kLast = 11 * kMultiply + 2 * kSquare;
  return kFirst + (windows - 3) * kMiddle + kLast;
}

/// Compares Fermat with safegcd, and an inversion a thread with one a warp or a block.
void run_inversions(Device device, const Report& report);

}  // namespace griffin::bench
