// Tuning the products of the dense layers.
#include <algorithm>
#include <memory>
#include <span>

#include "bench/nn/checked_output.h"
#include "core/gpu.h"
#include "nn/dense/cpu/backend.h"
#include "nn/dense/cuda/backend.h"
#include "nn/dense/cuda/hopper/tuned_plan.h"
#include "nn/dense/tuning_case.h"
#include "testing/layer.h"
#include "tune/trial.h"

namespace griffin::tune {
namespace {

using nn::Epilogue;
using reference::HostMatrix;
using Rows = bench::CheckedOutput::Rows;

constexpr std::string_view kOperation = "tune";

struct HostOperands {
  HostOperands(const nn::Gemm& gemm, const nn::GemmShape& part)
      : epilogue(part.epilogue),
        input(reference::random_matrix(gemm.input.dtype, part.m, part.k, 1, 1)),
        weight(reference::random_weight(part.dtype, part.n, part.k, 2)),
        gate(reference::random_weight(part.dtype, epilogue == Epilogue::swiglu ? part.n : 0, part.k,
                                      3)) {}

  [[nodiscard]] Rows result(const Rows& rows) const {
    const Rows sums = reference::linear(rows, weight);
    if (epilogue == Epilogue::none) return sums;
    return epilogue == Epilogue::swiglu
               ? reference::silu_mul(reference::linear(rows, gate), sums, weight.dtype)
               : reference::activated(sums, reference::row::gelu, weight.dtype);
  }

  Epilogue epilogue;
  HostMatrix input;
  HostMatrix weight;
  HostMatrix gate;
};

Buffer place(const HostMatrix& weight, nn::WeightLayout layout, Device device) {
  if (layout == nn::WeightLayout::panels) {
    return nn::cpu::pack_panels({weight.bytes.data(), weight.dtype, weight.rows, weight.columns});
  }
  if (layout == nn::WeightLayout::out_in) return bench::upload({weight}, device);
  const HostMatrix n_major = reference::transposed(weight);
  return bench::upload({n_major}, device);
}

class GemmBench {
 public:
  GemmBench(const nn::Gemm& blank, const HostOperands& host)
      : gemm_(blank),
        input_(bench::upload({host.input}, blank.device)),
        weight_(place(host.weight, blank.weight.layout, blank.device)),
        gate_(place(host.gate, blank.gate.layout, blank.device)),
        out_(
            host.input, [&](const Rows& rows) { return host.result(rows); }, blank.device) {
    gemm_.input.data = input_.data();
    gemm_.weight.matrix.data = weight_.data();
    gemm_.gate.matrix.data = gate_.data();
    gemm_.weight.is_final = gemm_.gate.is_final = true;  // As in a PackedWeight.
    gemm_.out.data = out_.view().data;
    gemm_.out.dtype = out_.view().dtype;
  }

  /// The scratch only grows, in a candidate's first call, and so never under a graph that uses it.
  void run(StreamView stream) {
    const std::int64_t size = nn::gemm_scratch_size(kOperation, gemm_.device, gemm_.shape());
    if (size > scratch_.size()) scratch_ = Buffer(size, gemm_.device);
    nn::run_gemm(gemm_, static_cast<std::byte*>(scratch_.data()), stream);
  }

  void verify() {
    out_.verify("a product", "Griffin", [this](StreamView stream) { run(stream); });
  }

 private:
  nn::Gemm gemm_;
  Buffer input_;
  Buffer weight_;
  Buffer gate_;
  bench::CheckedOutput out_;
  Buffer scratch_;
};

std::vector<Axis> cpu_axes(const nn::GemmShape& part) {
  // Any two values beyond the product's size come to the same.
  const auto within = [](const tuning::Knob& knob, std::int64_t size,
                         const std::vector<int>& settings) {
    return [&knob, size, settings](const Values& best, const Values& in_use) {
      std::vector<Values> candidates = vary(best, knob, settings);
      std::erase_if(candidates, [&](const Values& tried) {
        return std::min(tried[knob], in_use[knob]) >= size;
      });
      return candidates;
    };
  };
  const int weights = weight_count(part.epilogue);
  return {threads_axis(nn::knob::kThreads),
          within(nn::knob::kBlockK, part.k * weights, {256, 512, 768, 1024}),
          within(nn::knob::kBandRows, part.m, {96, 288, 1152, 2304})};
}

/// Those that the cost model expects most of.
std::vector<Values> fitted_settings([[maybe_unused]] const nn::Gemm& gemm) {
  std::vector<Values> settings;
  if constexpr (core::kCudaBuilt) {
    constexpr std::size_t kMost = 16;
    for (const nn::hopper::Candidate& candidate : nn::cuda::hopper_candidates(gemm)) {
      const auto* const plan = std::get_if<nn::hopper::FittedPlan>(&candidate.choice);
      if (plan != nullptr && settings.size() < kMost) settings.push_back(values_of(*plan));
    }
  }
  return settings;
}

std::vector<Axis> gpu_axes(const Subject& subject) {
  const nn::GemmShape shape = nn::shape_of(subject.part);
  const int processors = device_info(subject.device).processors;
  const int largest_cluster =
      nn::hopper::repays_large_clusters(shape) ? nn::hopper::kLargestCluster : 2;
  const Axis tiles = [=](const Values& /*best*/, const Values& /*in_use*/) {
    std::vector<Values> candidates;
    for (const nn::hopper::Tile& tile : nn::hopper::kTiles) {
      for (int cluster = 1; cluster <= largest_cluster; cluster *= 2) {
        candidates.push_back({{nn::knob::kTileRows, tile.m},
                              {nn::knob::kTileWidth, tile.n},
                              {nn::knob::kCluster, cluster}});
      }
      for (int splits = 2; splits <= nn::hopper::kMostSplits; ++splits) {
        if (!nn::hopper::make_split_plan(shape, tile, splits, processors)) continue;
        candidates.push_back({{nn::knob::kTileRows, tile.m},
                              {nn::knob::kTileWidth, tile.n},
                              {nn::knob::kSplits, splits}});
      }
    }
    return candidates;
  };
  const Axis fitted = [=](const Values& /*best*/, const Values& /*in_use*/) {
    return fitted_settings(nn::blank_gemm(kOperation, subject.device, subject.part));
  };
  const Axis stages = [](const Values& /*best*/, const Values& in_use) {
    if (in_use[nn::knob::kFitted] != 0) return std::vector<Values>{};
    return vary(in_use, nn::knob::kStages,
                {in_use[nn::knob::kStages] - 2, in_use[nn::knob::kStages] - 1});
  };
  const Axis cublaslt = [](const Values& /*best*/, const Values& /*in_use*/) {
    return vary({}, nn::knob::kCublaslt, {1, 2, 3, 4});
  };
  return {tiles, fitted, stages, cublaslt};
}

Rig gemm_rig(const Subject& subject) {
  const nn::Gemm blank = nn::blank_gemm(kOperation, subject.device, subject.part);
  const auto held = std::make_shared<GemmBench>(blank, HostOperands(blank, blank.shape()));
  return {[held](StreamView stream) { held->run(stream); }, [held] { held->verify(); },
          subject.device.is_cuda() ? bench::Clock::graph : bench::Clock::host};
}

std::vector<Axis> gemm_axes(const Subject& subject) {
  return subject.device.is_cpu() ? cpu_axes(nn::shape_of(subject.part)) : gpu_axes(subject);
}

struct DenseCase {
  std::string_view name;
  std::array<std::int64_t, 3> size;
};

// Layers of GPT-2 (768), SmolLM2 (576) and Llama 3 8B (4096).
constexpr DenseCase kGpuDenseCases[] = {
    {"matmul", {1024, 1024, 1024}},     {"matmul", {4096, 4096, 4096}},
    {"linear", {512, 768, 768}},        {"linear", {512, 4096, 4096}},
    {"ffn", {512, 768, 3072}},          {"ffn", {8192, 768, 3072}},
    {"swiglu_mlp", {512, 576, 1536}},   {"swiglu_mlp", {8192, 576, 1536}},
    {"swiglu_mlp", {1, 4096, 14336}},   {"swiglu_mlp", {512, 4096, 14336}},
    {"swiglu_mlp", {4096, 4096, 14336}}};

constexpr DenseCase kCpuDenseCases[] = {
    {"matmul", {1024, 1024, 1024}}, {"linear", {128, 768, 768}},
    {"ffn", {1, 768, 3072}},        {"ffn", {256, 768, 3072}},
    {"swiglu_mlp", {1, 576, 1536}}, {"swiglu_mlp", {512, 576, 1536}}};

std::vector<tuning::Case> gemm_parts(std::string_view name, const Size& size,
                                     std::optional<DType> dtype, Device device) {
  const DType type = dtype.value_or(device.is_cpu() ? DType::float32 : DType::bfloat16);
  return nn::cases_of(kOperation, name, {size[0], size[2], size[1], type}, device);
}

std::vector<tuning::Case> usual_gemm_parts(std::string_view name, std::optional<DType> dtype,
                                           Device device) {
  std::vector<tuning::Case> all;
  for (const auto& [operation, size] :
       device.is_cpu() ? std::span<const DenseCase>(kCpuDenseCases) : kGpuDenseCases) {
    if (operation != name) continue;
    const auto parts = gemm_parts(name, {size.begin(), size.end()}, dtype, device);
    all.insert(all.end(), parts.begin(), parts.end());
  }
  return all;
}

/// Each matrix is on the host too, and there may be two weights.
Demand gemm_demand(const Subject& subject) {
  const nn::GemmShape part = nn::shape_of(subject.part);
  const std::int64_t elements = part.m * (part.k + part.n) + 2 * part.k * part.n;
  const std::int64_t bytes = 2 * elements * element_size(DType::float32);
  return {.device_bytes = bytes, .host_bytes = bytes};
}

}  // namespace

Family gemm_family() {
  return {
      .operations =
          [] {
            return std::vector<std::string_view>{"matmul", "linear", "ffn", "swiglu_mlp"};
          },
      .kernels = [] { return std::vector(nn::gemm_kernels().begin(), nn::gemm_kernels().end()); },
      .size_form = "ROWSxDEPTHxCOLUMNS",
      .parts = gemm_parts,
      .usual_parts = usual_gemm_parts,
      .demand = gemm_demand,
      .rig = gemm_rig,
      .axes = gemm_axes,
      .choice =
          [](const Subject& subject) {
            return nn::gemm_choice(nn::blank_gemm(kOperation, subject.device, subject.part));
          }};
}

}  // namespace griffin::tune
