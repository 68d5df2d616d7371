/// Whatever is tuned, products stay within their bounds and their workspace.
#include "griffin/tuning.h"

#include "griffin/nn/dense.h"
#include "nn/backends.h"
#include "nn/dense/cpu/backend.h"
#include "nn/dense/cuda/backend.h"
#include "nn/dense/cuda/hopper/tuned_plan.h"
#include "nn/dense/gemm_case.h"
#include "nn/dense/tuning_case.h"
#include "support/tuned.h"

namespace griffin::test {
namespace {

using nn::Epilogue;
using tuning::Values;
namespace knob = nn::knob;

class GemmTuning : public BackendTest {
 protected:
  static bool has_tiles() {
    return device().is_cuda() && !GetParam().portable && runs_hopper_code(device());
  }

  static std::vector<Values> runnable_values(Epilogue epilogue) {
    if (device().is_cpu()) {
      return {{{knob::kThreads, 1}, {knob::kBlockK, 128}, {knob::kBandRows, 6}},
              {{knob::kThreads, 3}, {knob::kBlockK, 256}, {knob::kBandRows, 96}},
              {{knob::kThreads, 2}, {knob::kBlockK, 160}, {knob::kBandRows, 2304}},
              {{knob::kBlockK, 1024}, {knob::kBandRows, 288}}};
    }
    std::vector<Values> all{{{knob::kCublaslt, 1}},
                            {{knob::kCublaslt, 2}},
                            {{knob::kCublaslt, 4}},
                            {{knob::kCublaslt, 8}}};
    for (const nn::hopper::Tile& tile : nn::hopper::kTiles) {
      for (int stages = 2; stages <= tile.stages && tile.serves(epilogue) && has_tiles();
           ++stages) {
        all.push_back({{knob::kTileRows, tile.m},
                       {knob::kTileWidth, tile.n},
                       {knob::kCluster, 1 << stages % 3},
                       {knob::kSplits, 1},
                       {knob::kStages, stages}});
      }
      if (tile.may_split() && has_tiles()) {
        all.push_back({{knob::kTileRows, tile.m},
                       {knob::kTileWidth, tile.n},
                       {knob::kCluster, 1},
                       {knob::kSplits, 2},
                       {knob::kStages, 3}});
      }
    }
    return all;
  }

  /// Returns what the planner made of the values.
  static Values check(const GemmCase& product, const Values& values, bool refused = false) {
    SCOPED_TRACE(describe(values));
    Values used;
    product.check(kDense, [&](const nn::Gemm& gemm) {
      const Tuned tuned(device(), {{nn::case_of(gemm.shape(), gemm.weight.layout), values}});
      GuardedBuffer scratch(nn::gemm_scratch_size("test", device(), gemm.shape()), device());
      nn::run_gemm(gemm, static_cast<std::byte*>(scratch.data()), {});
      static_cast<void>(scratch.read());
      used = nn::gemm_choice(gemm).values;
      EXPECT_EQ(tuned.has_warned(), refused);
    });
    return used;
  }
};

TEST_P(GemmTuning, EveryValueIsTakenAndMatchesFloat64) {
  // A GPU has a GEMV kernel for a small M, which a tuned value overrules.
  for (const std::int64_t rows : {5, 133}) {
    for (const auto& [epilogue, extras] : {std::pair{Epilogue::none, kGemmExtras[1]},
                                           {Epilogue::gelu_erf, kGemmExtras[2]},
                                           {Epilogue::swiglu, kGemmExtras[0]}}) {
      const GemmCase product({rows, 72, 456, DType::bfloat16, epilogue}, device(), extras);
      for (Values values : runnable_values(epilogue)) {
        const Values used = check(product, values);
        values.set(knob::kThreads, values.value_or(knob::kThreads, used[knob::kThreads]));
        EXPECT_EQ(describe(used), describe(values));
      }
    }
  }
}

TEST_P(GemmTuning, FittedValuesAreTakenUnlessTheWeightsAreTransposed) {
  if (!has_tiles()) GTEST_SKIP() << "only Hopper has the fitted GEMM";
  const nn::GemmShape shape{133, 72, 456, DType::bfloat16};
  for (const int side : {1, 2}) {
    const Values values{{knob::kFitted, side}, {knob::kTileRows, 72},    {knob::kTileWidth, 40},
                        {knob::kCluster, 2},   {knob::kMulticast, side}, {knob::kSplits, 3}};
    EXPECT_EQ(describe(check(GemmCase(shape, device()), values)), describe(values));
    EXPECT_EQ(check(GemmCase(shape, device(), kGemmExtras[1]), values, true)[knob::kFitted], 0);
  }
}

TEST_P(GemmTuning, AWeightPackedBeforehandServesEveryValue) {
  constexpr DType kType = DType::bfloat16;
  const reference::HostMatrix weight = reference::random_weight(kType, 72, 456, 2);
  const PlacedTensor placed(weight, device());
  const nn::PackedWeight packed(placed.view());
  const auto layout = device().is_cpu() ? nn::WeightLayout::panels : nn::WeightLayout::out_in;
  for (const std::int64_t rows : {1, 20}) {
    const reference::HostMatrix x = reference::random_matrix(kType, rows, 456, 1, 1);
    const auto expected = reference::linear(reference::exact_rows(x), weight);
    for (const Values& values : runnable_values(Epilogue::none)) {
      const Tuned tuned(device(), {{nn::case_of({rows, 72, 456, kType}, layout), values}});
      const auto out = PlacedTensor::output(kType, rows, 72, device());
      const PlacedTensor input(x, device());
      nn::linear(input.view(), packed, std::nullopt, out.view());
      EXPECT_EQ(reference::find_mismatches(out.read(), expected), "") << describe(values);
    }
  }
}

TEST_P(GemmTuning, ValuesThatCannotRunMeanTheDefaults) {
  const GemmCase product({133, 72, 456, DType::float16, Epilogue::swiglu}, device());
  const Values defaults = check(product, {});
  for (const Values& values :
       {Values{{knob::kTileRows, 8}, {knob::kTileWidth, 8}}, Values{{knob::kStages, 2}},
        Values{{knob::kTileRows, 128}, {knob::kTileWidth, 128}, {knob::kStages, 16}},
        Values{{knob::kTileRows, 128}, {knob::kTileWidth, 128}, {knob::kCluster, 3}},
        Values{{knob::kTileRows, 256}, {knob::kTileWidth, 192}, {knob::kSplits, 2}},
        Values{{knob::kTileRows, 64},
               {knob::kTileWidth, 64},
               {knob::kCluster, 2},
               {knob::kSplits, 2}}}) {
    EXPECT_EQ(check(product, values, has_tiles()), defaults);
  }
}

TEST_P(GemmTuning, AWorkspaceServesWhatIsTunedForFewerRows) {
  const Values hungry{
      {knob::kCublaslt, 1}, {knob::kThreads, 3}, {knob::kBlockK, 128}, {knob::kBandRows, 2304}};
  const auto size_for = [](std::int64_t tokens) {
    return nn::swiglu_mlp_workspace_size(tokens, 200, 64, DType::bfloat16, device());
  };
  const std::int64_t untuned = size_for(2000);
  const nn::GemmShape first{2000, 64, 200, DType::bfloat16, Epilogue::swiglu};
  const Tuned tuned(device(), {{nn::case_of(first, nn::WeightLayout::out_in), hungry}});
  if (device().is_cuda() && !has_tiles()) {
    EXPECT_EQ(size_for(2000), untuned) << "cuBLASLt is the default here";
  } else {
    EXPECT_GT(size_for(2000), untuned);
  }
  for (std::int64_t tokens = 1; tokens < 5000; ++tokens) {
    ASSERT_LE(size_for(tokens), size_for(tokens + 1)) << tokens;
  }
}

TEST_P(GemmTuning, AdviceHoldsOnlyForLikeProducts) {
  const nn::GemmShape second{512, 64, 256, DType::float16};
  const Tuned tuned(device(), {{nn::case_of(second, nn::WeightLayout::out_in),
                                device().is_cpu() ? Values{{knob::kBandRows, 96}}
                                                  : Values{{knob::kCublaslt, 2}}}});
  const auto tuned_parts = [](std::int64_t tokens, std::int64_t hidden, DType dtype) {
    std::string parts;
    for (const TuningAdvice& advice :
         nn::tuning_advice("ffn", tokens, hidden, 256, dtype, device())) {
      if (advice.tuned) parts += advice.part;
    }
    return parts;
  };
  EXPECT_EQ(tuned_parts(500, 64, DType::float16), "gemm, 500x256x64, float16");
  EXPECT_EQ(tuned_parts(200, 64, DType::float16), "");
  EXPECT_EQ(tuned_parts(512, 72, DType::float16), "");
  EXPECT_EQ(tuned_parts(512, 64, DType::bfloat16), "");
  EXPECT_THAT([&] { tuned_parts(-1, 64, DType::float16); }, fails_with("a size is negative"));
  EXPECT_THAT([&] { tuned_parts(1, 64, DType::uint8); }, fails_with("uint8"));
}

GRIFFIN_ON_EVERY_BACKEND(GemmTuning);

}  // namespace
}  // namespace griffin::test
