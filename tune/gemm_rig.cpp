#include <algorithm>
#include <memory>

#include "bench/nn/checked_output.h"
#include "nn/dense/cpu/backend.h"
#include "nn/dense/cuda/hopper/plan.h"
#include "nn/dense/tuning_case.h"
#include "testing/layer.h"
#include "tune/trial.h"

namespace griffin::tune {
namespace {

using reference::HostMatrix;
using tuning::Kernel;
using Rows = bench::CheckedOutput::Rows;

constexpr std::string_view kOperation = "tune";

struct HostOperands {
  HostOperands(const nn::Gemm& gemm, const tuning::Case& part)
      : kernel(part.kernel),
        input(reference::random_matrix(gemm.input.dtype, part.rows, part.depth, 1, 1)),
        weight(reference::random_weight(part.dtype, part.columns, part.depth, 2)),
        gate(reference::random_weight(part.dtype, kernel == Kernel::gemm_swiglu ? part.columns : 0,
                                      part.depth, 3)) {}

  [[nodiscard]] Rows result(const Rows& rows) const {
    const Rows sums = reference::linear(rows, weight);
    if (kernel == Kernel::gemm) return sums;
    return kernel == Kernel::gemm_swiglu
               ? reference::silu_mul(reference::linear(rows, gate), sums, weight.dtype)
               : reference::activated(sums, reference::row::gelu, weight.dtype);
  }

  Kernel kernel;
  HostMatrix input;
  HostMatrix weight;
  HostMatrix gate;
};

Buffer place(const HostMatrix& weight, nn::WeightLayout layout, Device device) {
  if (layout == nn::WeightLayout::panels) {
    return nn::cpu::pack_panels({weight.bytes.data(), weight.dtype, weight.rows, weight.columns});
  }
  if (layout == nn::WeightLayout::out_in) return bench::upload({weight}, device);
  const HostMatrix by_depth = reference::transposed(weight);
  return bench::upload({by_depth}, device);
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

std::vector<Axis> cpu_axes(const tuning::Case& part) {
  // Any two values beyond the product's size come to the same.
  const auto within = [](tuning::Field knob, std::int64_t size, const std::vector<int>& settings) {
    return [=](const Values& best, const Values& in_use) {
      std::vector<Values> candidates = vary(best, knob, settings);
      std::erase_if(candidates, [&](const Values& tried) {
        return std::min(tried.*knob, in_use.*knob) >= size;
      });
      return candidates;
    };
  };
  const int weights = part.kernel == Kernel::gemm_swiglu ? 2 : 1;
  return {threads_axis(), within(&Values::block_depth, part.depth * weights, {256, 512, 768, 1024}),
          within(&Values::band_rows, part.rows, {96, 288, 1152, 2304})};
}

std::vector<Axis> gpu_axes(const Subject& subject) {
  const nn::GemmShape shape = nn::blank_gemm(kOperation, subject.device, subject.part).shape();
  const int processors = device_info(subject.device).processors;
  const int largest_cluster = nn::hopper::repays_quads(shape) ? nn::hopper::kQuad : 2;
  const Axis tiles = [=](const Values& /*best*/, const Values& /*in_use*/) {
    std::vector<Values> candidates;
    for (const nn::hopper::Tile& tile : nn::hopper::kTiles) {
      for (int cluster = 1; cluster <= largest_cluster; cluster *= 2) {
        candidates.push_back(
            {.tile_rows = tile.rows, .tile_width = tile.width, .cluster = cluster});
      }
      for (int splits = 2; splits <= nn::hopper::kMostSplits; ++splits) {
        if (!nn::hopper::make_split_plan(shape, tile, splits, processors)) continue;
        candidates.push_back({.tile_rows = tile.rows, .tile_width = tile.width, .splits = splits});
      }
    }
    return candidates;
  };
  const Axis stages = [](const Values& /*best*/, const Values& in_use) {
    return vary(in_use, &Values::stages, {in_use.stages - 2, in_use.stages - 1});
  };
  const Axis cublaslt = [](const Values& /*best*/, const Values& /*in_use*/) {
    return vary({}, &Values::cublaslt, {1, 2, 3, 4});
  };
  return {tiles, stages, cublaslt};
}

}  // namespace

Rig gemm_rig(const Subject& subject) {
  const nn::Gemm blank = nn::blank_gemm(kOperation, subject.device, subject.part);
  const auto held = std::make_shared<GemmBench>(blank, HostOperands(blank, subject.part));
  return {[held](StreamView stream) { held->run(stream); }, [held] { held->verify(); },
          subject.device.is_cuda() ? bench::Clock::graph : bench::Clock::host};
}

std::vector<Axis> gemm_axes(const Subject& subject) {
  return subject.device.is_cpu() ? cpu_axes(subject.part) : gpu_axes(subject);
}

}  // namespace griffin::tune
