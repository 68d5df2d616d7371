/// version1.json is from the writer of Griffin 0.1.0, with every kernel, kind of operands and knob.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "core/tuning/file.h"
#include "ec/ops/operations.h"
#include "ec/run/tuning_case.h"
#include "nn/dense/tuning_case.h"

namespace griffin::tuning {
namespace {

std::vector<Kernel> released_kernels() {
  std::vector kernels{ec::table_case(0).kernel};
  for (const ec::Operation* operation : {&ec::kPublicKeys, &ec::kMultiply, &ec::kTweakAdd}) {
    kernels.push_back(ec::case_of(*operation, 0).kernel);
  }
  kernels.insert(kernels.end(), nn::gemm_kernels().begin(), nn::gemm_kernels().end());
  return kernels;
}

TEST(TuningVersionOne, LoadsWhole) {
  const Store store = load(GRIFFIN_VERSION_1_FILE);
  EXPECT_EQ(store.fault(), "");
  std::vector<std::string> lines;
  for (const Kernel& kernel : released_kernels()) {
    for (const Entry& entry : store.shelf(kernel).entries) {
      EXPECT_EQ(entry.fault, "");
      EXPECT_EQ(entry.date, "2026-12-25");
      EXPECT_EQ(entry.device_name,
                entry.processors == 132 ? "NVIDIA H200" : "AMD EPYC (family 25, model 1)");
      lines.push_back(fmt::format("{}; {}; {}; {:.2f}", entry.processors, describe(entry.measured),
                                  describe(entry.values), entry.speedup));
    }
  }
  EXPECT_THAT(lines, testing::ElementsAre(
                         "132; table, 4M rows; window 22; 1.04",
                         "132; public_keys, 1M rows; block_threads 256, blocks_per_processor 2, "
                         "rows_per_thread 24; 1.02",
                         "132; public_keys, 4M rows, pinned host memory; chunk_rows 270336; 1.10",
                         "16; multiply, 8K rows; batch_rows 512, ladder_window 4, threads 12; 1.03",
                         "132; tweak_add, 4M rows, pageable host memory; chunk_rows 135168; 1.20",
                         "132; gemm, 512x1536x576, bfloat16; cublaslt 1; 1.96",
                         "16; gemm, 1024x1024x1024, float32, weights as [in, out]; ; 1.00",
                         "132; gemm_activation, 512x768x3072, float16; cluster 2, splits 1, stages "
                         "3, tile_rows 128, tile_width 192; 1.07",
                         "16; gemm_swiglu, 512x576x1536, float32, packed weights; band_rows 288, "
                         "block_depth 768, threads 8; 1.12"));
}

TEST(TuningVersionOne, TakesEveryValueThatItTook) {
  std::map<std::string_view, std::array<int, 3>> bounds;
  for (const Kernel& kernel : released_kernels()) {
    for (const Knob* knob : kernel.knobs) {
      const std::array declared{knob->least, knob->most, knob->step};
      EXPECT_EQ(bounds.emplace(knob->name, declared).first->second, declared) << knob->name;
    }
  }
  const decltype(bounds) released{{"window", {4, 26, 1}},
                                  {"ladder_window", {1, 5, 1}},
                                  {"block_threads", {128, 512, 128}},
                                  {"blocks_per_processor", {1, 4, 1}},
                                  {"rows_per_thread", {1, 128, 1}},
                                  {"chunk_rows", {1 << 10, 1 << 23, 1}},
                                  {"tile_rows", {8, 512, 1}},
                                  {"tile_width", {8, 512, 1}},
                                  {"cluster", {1, 4, 1}},
                                  {"splits", {1, 4, 1}},
                                  {"stages", {2, 16, 1}},
                                  {"cublaslt", {1, 8, 1}},
                                  {"threads", {1, 1 << 12, 1}},
                                  {"batch_rows", {16, 1 << 14, 1}},
                                  {"block_depth", {128, 1536, 32}},
                                  {"band_rows", {6, 2304, 6}}};
  for (const auto& [name, then] : released) {
    const auto [least, most, step] = bounds[name];
    EXPECT_EQ(least, then[0]) << name;
    EXPECT_GE(most, then[1]) << name;  // A later kernel may take more.
    EXPECT_EQ(step, then[2]) << name;
  }
}

}  // namespace
}  // namespace griffin::tuning
