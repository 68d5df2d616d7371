#include "griffin/nn/sampling.h"

#include "core/arguments.h"
#include "core/fail.h"
#include "nn/common/checks.h"
#include "nn/common/run_job.h"
#include "nn/common/staging.h"
#include "nn/sampling/jobs.h"

namespace griffin::nn {
namespace {

constexpr std::string_view kSample = "sample";
constexpr std::string_view kLogProbabilities = "log_probabilities";

/// The masses of a row, in fixed point, then add up within 64 bits.
constexpr std::int64_t kLargestVocabulary = 1 << 24;

void check_logits(std::string_view operation, const ConstTensorView& logits, const TensorView& out,
                  DType out_dtype, const Workspace& workspace) {
  check_operands(operation, {{"logits", logits}}, workspace);
  if (logits.shape.rank() != 2 || logits.shape[1] < 1 || logits.shape[1] > kLargestVocabulary) {
    core::fail(operation, "logits has shape {}, but must be [rows, a vocabulary of 1 to {}]",
               to_string(logits.shape), kLargestVocabulary);
  }
  core::check_same_device(operation, "out", out, "logits", logits.device);
  core::check_view(operation, "out", out);
  core::check_dtype(operation, "out", out, out_dtype);
  core::check_shape(operation, "out", out, {logits.shape[0]});
  check_writable(operation, {"out", out});
  core::check_disjoint(operation, "out", out, "logits", logits);
}

/// Checks the inputs that go with the logits, and turns them into columns.
struct ColumnReader {
  std::string_view operation;
  const ConstTensorView& logits;
  const TensorView& out;

  [[nodiscard]] IntegerColumn integers(std::string_view name,
                                       const std::optional<ConstTensorView>& view,
                                       std::int64_t size) const {
    if (!view) return {};
    check_indices(operation, {name, *view}, {"logits", logits});
    core::check_shape(operation, name, *view, {size});
    core::check_disjoint(operation, "out", out, name, *view);
    return IntegerColumn::of(*view);
  }

  [[nodiscard]] Column<const float> numbers(std::string_view name,
                                            const std::optional<ConstTensorView>& view) const {
    if (!view) return {};
    core::check_same_device(operation, name, *view, "logits", logits.device);
    core::check_view(operation, name, *view);
    core::check_dtype(operation, name, *view, DType::float32);
    core::check_shape(operation, name, *view, out.shape);
    core::check_disjoint(operation, "out", out, name, *view);
    return Column<const float>::of(*view);
  }
};

void check_combination(const SampleOptions& options) {
  if (!options.seeds &&
      (options.offsets || options.temperature || options.top_k || options.top_p || options.min_p)) {
    core::fail(kSample, "offsets, temperature, top_k, top_p and min_p need seeds");
  }
  const bool penalises = options.repetition_penalty.has_value();
  if (options.history.has_value() != penalises || options.history_starts.has_value() != penalises) {
    core::fail(kSample, "repetition_penalty, history and history_starts must be given together");
  }
}

/// The logits where they lie, or else a copy whose rows are aligned.
class StagedLogits {
 public:
  StagedLogits(std::string_view operation, const ConstTensorView& logits, StreamView stream)
      : matrix_{logits.data, logits.dtype, logits.shape[0], logits.shape[1], logits.strides[0]} {
    const std::int64_t pack = kVectorBytes / element_size(logits.dtype);
    const bool is_aligned = reinterpret_cast<std::intptr_t>(logits.data) % kVectorBytes == 0 &&
                            (matrix_.rows == 1 || matrix_.pitch % pack == 0);
    if (logits.strides[1] == 1 && (logits.device.is_cpu() || is_aligned)) return;
    matrix_.pitch = core::round_up(matrix_.columns, pack);
    copy_.emplace(operation, matrix_.rows * matrix_.pitch * element_size(logits.dtype),
                  logits.device, Workspace{}, stream);
    copy_strided(operation, logits,
                 {copy_->data(), logits.dtype, logits.shape, {matrix_.pitch, 1}, logits.device},
                 stream);
    matrix_.data = copy_->data();
  }

  [[nodiscard]] const ConstMatrix& matrix() const { return matrix_; }

 private:
  ConstMatrix matrix_;
  std::optional<core::Scratch> copy_;
};

}  // namespace

void sample(const ConstTensorView& logits, const TensorView& out, const SampleOptions& options,
            const Workspace& workspace, StreamView stream) {
  check_logits(kSample, logits, out, DType::int32, workspace);
  check_combination(options);
  const std::int64_t rows = logits.shape[0];
  const std::int64_t history = options.history ? options.history->numel() : 0;
  const ColumnReader read{kSample, logits, out};
  sampling::Sample job{
      .logits = {},
      .out = Column<std::int32_t>::of(out),
      .seeds = read.integers("seeds", options.seeds, rows),
      .offsets = read.integers("offsets", options.offsets, rows),
      .temperature = read.numbers("temperature", options.temperature),
      .top_k = read.integers("top_k", options.top_k, rows),
      .top_p = read.numbers("top_p", options.top_p),
      .min_p = read.numbers("min_p", options.min_p),
      .penalty = read.numbers("repetition_penalty", options.repetition_penalty),
      .history = read.integers("history", options.history, history),
      .history_starts = read.integers("history_starts", options.history_starts, rows + 1),
      .history_size = history};
  if (rows == 0) return;

  const core::Scratch seen(
      kSample, history == 0 ? 0 : sample_workspace_size(rows, logits.shape[1], logits.device),
      logits.device, workspace, stream);
  const StagedLogits staged(kSample, logits, stream);
  job.logits = staged.matrix();
  job.seen = reinterpret_cast<std::uint32_t*>(seen.data());
  run_job(kSample, logits.device, job, stream);
}

std::int64_t sample_workspace_size(std::int64_t rows, std::int64_t vocabulary, Device device) {
  if (rows < 0 || vocabulary < 0) {
    core::fail(kSample, "a size is negative: rows {}, vocabulary {}", rows, vocabulary);
  }
  return device.is_cpu() ? 0 : rows * sampling::seen_words(vocabulary) * element_size(DType::int32);
}

void log_probabilities(const ConstTensorView& logits, const ConstTensorView& tokens,
                       const TensorView& out, StreamView stream) {
  check_logits(kLogProbabilities, logits, out, DType::float32, {});
  const IntegerColumn chosen =
      ColumnReader{kLogProbabilities, logits, out}.integers("tokens", tokens, logits.shape[0]);
  if (out.numel() == 0) return;
  const StagedLogits staged(kLogProbabilities, logits, stream);
  run_job(kLogProbabilities, logits.device,
          sampling::LogProbabilities{staged.matrix(), chosen, Column<float>::of(out)}, stream);
}

}  // namespace griffin::nn
