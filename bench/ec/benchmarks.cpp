#include "bench/benchmark.h"
#include "bench/ec/cases.h"
#include "bench/ec/cuda/ceilings.h"
#include "core/gpu.h"

namespace griffin::bench {

std::vector<Benchmark> ec_benchmarks() {
  const auto inversions = []([[maybe_unused]] Device device,
                             [[maybe_unused]] const Report& report) {
    if constexpr (core::kCudaBuilt) {
      if (device.is_cuda()) run_inversions(device, report);
    }
  };
  return {
      {"public_keys", "k*G for random scalars, in constant and in variable time", run_public_keys},
      {"pipeline", "k*G on a GPU, from host memory to host memory", run_pipeline},
      {"multiply", "k*P, with a scalar a row and with one for all", run_multiply},
      {"tweak_add", "P + k*G, with a point a row and with one for all", run_tweak_add},
      {"derive_children", "BIP 32 public children of one parent", run_derive_children},
      {"taproot_output_keys", "BIP 86 output keys", run_taproot_output_keys},
      {"verify_schnorr", "BIP 340 signatures", run_verify_schnorr},
      {"verify_ecdsa", "ECDSA signatures", run_verify_ecdsa},
      {"recover", "public keys from ECDSA signatures", run_recover},
      {"scan_silent_payments", "a BIP 352 scan, with no labels and with 100",
       run_scan_silent_payments},
      {"silent_payment_tweaks", "the index for BIP 352 scans", run_silent_payment_tweaks},
      {"sum_points", "sums of groups of points", run_sum_points},
      {"convert", "decompressing and compressing points", run_convert},
      {"multiply_variants", "k*P with and without GLV, at each window", run_multiply_variants,
       Kind::sweep},
      {"windows", "k*G and the time to build its table, at each window", run_windows, Kind::sweep},
      {"batch_sizes", "k*G for small batches, with one table", run_batch_sizes, Kind::sweep},
      {"inversions", "field inversions on a GPU, alone and batched", inversions, Kind::sweep},
      {"public_keys_exhaustive", "100 million keys from a GPU, each compared with libsecp256k1's",
       run_exhaustive, Kind::check},
      {"modes_exhaustive", "100 million rows of each call on a GPU, compared between the two modes",
       run_modes_exhaustive, Kind::check},
  };
}

}  // namespace griffin::bench
