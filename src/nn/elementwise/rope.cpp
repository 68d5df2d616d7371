#include "nn/elementwise/rope.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/arguments.h"
#include "core/fail.h"
#include "griffin/nn/elementwise.h"
#include "nn/common/checks.h"
#include "nn/common/run_job.h"
#include "nn/common/staging.h"
#include "nn/elementwise/jobs.h"

namespace griffin::nn {
namespace {

constexpr std::string_view kRope = "rope";
constexpr std::string_view kFrequencies = "rope_frequencies";

void check_positive(std::string_view name, double value) {
  if (value > 0 && std::isfinite(value)) return;
  core::fail(kFrequencies, "{} is {}, but must be positive and finite", name, value);
}

void check_config(std::int64_t head_dim, const RopeConfig& config) {
  if (head_dim < 0 || head_dim % 2 != 0) {
    core::fail(kFrequencies, "head_dim is {}, but must be even and not negative", head_dim);
  }
  check_positive("theta", config.theta);
  if (config.rope_type == "default") {
    if (config.factor == 1) return;
    core::fail(kFrequencies, "factor is {}, but rope_type 'default' has none", config.factor);
  }
  if (config.rope_type != "linear" && config.rope_type != "llama3" && config.rope_type != "yarn") {
    core::fail(kFrequencies,
               "rope_type is '{}', but must be 'default', 'linear', 'llama3' or 'yarn'",
               config.rope_type);
  }
  check_positive("factor", config.factor);
  if (config.rope_type == "linear") return;
  check_positive("original_max_position_embeddings",
                 static_cast<double>(config.original_max_position_embeddings));
  if (config.rope_type == "yarn") {
    check_positive("beta_fast", config.beta_fast);
    check_positive("beta_slow", config.beta_slow);
    return check_positive("theta - 1", config.theta - 1);
  }
  check_positive("low_freq_factor", config.low_freq_factor);
  check_positive("high_freq_factor - low_freq_factor",
                 config.high_freq_factor - config.low_freq_factor);
}

/// YaRN (Peng et al., 2023) blends by a pair's index, between the pairs that turned beta_fast and
/// beta_slow times.
double kept_by_yarn(double pair, double head_dim, const RopeConfig& config) {
  const auto pair_that_turns = [&](double turns) {
    const auto context = static_cast<double>(config.original_max_position_embeddings);
    return head_dim * std::log(context / (2 * std::numbers::pi * turns)) /
           (2 * std::log(config.theta));
  };
  const double fast = pair_that_turns(config.beta_fast);
  const double slow = pair_that_turns(config.beta_slow);
  const double low = std::max(config.truncate ? std::floor(fast) : fast, 0.0);
  const double high = std::min(config.truncate ? std::ceil(slow) : slow, head_dim - 1);
  return 1 - std::clamp((pair - low) / (high == low ? 0.001 : high - low), 0.0, 1.0);
}

/// Llama 3 and YaRN keep the pairs that turned many times over the original context, slow those
/// that turned less than once or so, and blend between.
double scaled(double frequency, std::int64_t pair, std::int64_t head_dim,
              const RopeConfig& config) {
  if (config.rope_type == "default") return frequency;
  if (config.rope_type == "linear") return frequency / config.factor;
  if (config.rope_type == "yarn") {
    return std::lerp(
        frequency / config.factor, frequency,
        kept_by_yarn(static_cast<double>(pair), static_cast<double>(head_dim), config));
  }
  const double turns = static_cast<double>(config.original_max_position_embeddings) * frequency /
                       (2 * std::numbers::pi);
  const double kept = std::clamp(
      (turns - config.low_freq_factor) / (config.high_freq_factor - config.low_freq_factor), 0.0,
      1.0);
  return std::lerp(frequency / config.factor, frequency, kept);
}

void check_arguments(const ConstTensorView& x, const ConstTensorView& positions,
                     const ConstTensorView& frequencies, const ConstTensorView& out) {
  check_operands(kRope, {{"x", x}, {"out", out}}, {});
  check_indices(kRope, {"positions", positions}, {"x", x});
  core::check_same_device(kRope, "frequencies", frequencies, "x", x.device);
  core::check_view(kRope, "frequencies", frequencies);
  core::check_dtype(kRope, "frequencies", frequencies, DType::float32);
  if (x.shape.rank() != 4 || x.shape[3] % 2 != 0) {
    core::fail(kRope, "x has shape {}, but must be [batch, heads, length, an even head_dim]",
               to_string(x.shape));
  }
  core::check_shape(kRope, "positions", positions, {x.shape[0], x.shape[2]});
  if (frequencies.shape.rank() != 1 || frequencies.shape[0] > x.shape[3] / 2) {
    core::fail(kRope, "frequencies has shape {}, but must be [at most {}] to match x's {}",
               to_string(frequencies.shape), x.shape[3] / 2, to_string(x.shape));
  }
  core::check_shape(kRope, "out", out, x.shape);
  check_writable(kRope, {"out", out});
  check_same_or_disjoint(kRope, {"out", out}, {"x", x});
  core::check_disjoint(kRope, "out", out, "positions", positions);
  core::check_disjoint(kRope, "out", out, "frequencies", frequencies);
}

}  // namespace

void check_rope_options(std::string_view operation, const RopeOptions& options) {
  const auto [pairing, scale] = options;
  if (!std::isfinite(scale)) core::fail(operation, "scale is {}, but must be finite", scale);
  if (pairing != RopePairing::halves && pairing != RopePairing::interleaved) {
    core::fail(operation, "pairing is {}, which names none", static_cast<int>(pairing));
  }
}

std::vector<float> rope_frequencies(std::int64_t head_dim, const RopeConfig& config) {
  check_config(head_dim, config);
  std::vector<float> frequencies(head_dim / 2);
  for (std::int64_t i = 0; i < head_dim / 2; ++i) {
    // Rounded where transformers rounds: a position of 100,000 magnifies the last bit.
    const float exponent = static_cast<float>(2 * i) / static_cast<float>(head_dim);
    const float frequency = 1 / static_cast<float>(std::pow(config.theta, double{exponent}));
    frequencies[i] = static_cast<float>(scaled(frequency, i, head_dim, config));
  }
  return frequencies;
}

void rope(const ConstTensorView& x, const ConstTensorView& positions,
          const ConstTensorView& frequencies, const TensorView& out, const RopeOptions& options,
          StreamView stream) {
  check_arguments(x, positions, frequencies, out);
  check_rope_options(kRope, options);
  if (out.numel() == 0) return;

  const StagedInput staged_frequencies(kRope, frequencies, DType::float32, stream);
  const auto turn = [&](const ConstTensorView& from, const TensorView& to) {
    run_job(kRope, x.device,
            elementwise::Rope{
                .dtype = x.dtype,
                .shape = {x.shape[0], x.shape[1], x.shape[2], x.shape[3]},
                .x = elementwise::ConstHeads::of(from),
                .out = elementwise::Heads::of(to),
                .positions = Indices(positions),
                .frequencies = static_cast<const float*>(staged_frequencies.matrix().data),
                .pairs = frequencies.shape[0],
                .interleaved = options.pairing == RopePairing::interleaved,
                .scale = options.scale},
            stream);
  };
  if (frequencies.numel() == 0) {
    copy_strided(kRope, x, out, stream);
  } else if (x.strides[3] == 1 && out.strides[3] == 1) {
    turn(x, out);
  } else {
    const core::Scratch memory(kRope, core::size_in_bytes(x), x.device, {}, stream);
    const TensorView dense(memory.data(), x.dtype, x.shape, x.device);
    copy_strided(kRope, x, dense, stream);
    turn(dense, dense);
    copy_strided(kRope, dense, out, stream);
  }
  check_result(kRope, {"out", out}, stream);
}

void rope(const ConstTensorView& x, const ConstTensorView& positions,
          const ConstTensorView& frequencies, const TensorView& out, StreamView stream) {
  rope(x, positions, frequencies, out, RopeOptions{}, stream);
}

void rope(const ConstTensorView& x, const ConstTensorView& positions,
          const ConstTensorView& frequencies, const TensorView& out, RopePairing pairing,
          StreamView stream) {
  rope(x, positions, frequencies, out, RopeOptions{pairing}, stream);
}

}  // namespace griffin::nn
