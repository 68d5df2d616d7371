/// The functions behind ec_benchmarks().
#pragma once

#include "bench/benchmark.h"

namespace griffin::bench {

void run_public_keys(Device device, const Report& report);
void run_pipeline(Device device, const Report& report);
void run_windows(Device device, const Report& report);
void run_batch_sizes(Device device, const Report& report);

void run_exhaustive(Device device, const Report& report);
void run_modes_exhaustive(Device device, const Report& report);

void run_multiply(Device device, const Report& report);
void run_multiply_variants(Device device, const Report& report);
void run_tweak_add(Device device, const Report& report);

void run_derive_children(Device device, const Report& report);
void run_taproot_output_keys(Device device, const Report& report);
void run_verify_schnorr(Device device, const Report& report);
void run_verify_ecdsa(Device device, const Report& report);
void run_recover(Device device, const Report& report);
void run_scan_silent_payments(Device device, const Report& report);
void run_silent_payment_tweaks(Device device, const Report& report);
void run_sum_points(Device device, const Report& report);
void run_convert(Device device, const Report& report);

}  // namespace griffin::bench
