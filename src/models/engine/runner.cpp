#include "models/engine/runner.h"

#include <algorithm>

#include "core/cpu.h"
#include "core/interrupt.h"
#include "models/engine/device.h"
#include "models/io/convert.h"
#include "models/run/modules.h"

namespace griffin::models {
namespace {

/// Chunked prefill: enough tokens for the GEMMs to reach full speed. More would only take memory,
/// and keep the sequences that are decoding waiting.
constexpr std::int64_t kCpuChunk = 576;
constexpr std::int64_t kGpuChunk = 2048;

std::int64_t step_tokens(const LoadOptions& options) {
  return std::max(options.device.is_cpu() ? kCpuChunk : kGpuChunk,
                  core::round_up(options.max_batch, 16));
}

/// A step's arrays on the device.
struct StepViews {
  const StepArrays& arrays;
  const std::int32_t* words;
  Device device;

  [[nodiscard]] ConstTensorView of(core::Range array, DType dtype = DType::int32) const {
    return {words + array.begin,
            dtype,
            {array.size() * element_size(DType::int32) / element_size(dtype)},
            device};
  }

  [[nodiscard]] Batch batch() const {
    const StepShape& shape = arrays.shape;
    return {.tokens = of(arrays.tokens),
            .positions = of(arrays.positions),
            .slots = of(arrays.slots),
            .queries = {of(arrays.query_starts), shape.max_queries},
            .key_lengths = of(arrays.key_lengths),
            .block_table = {of(arrays.block_table).data,
                            DType::int32,
                            {shape.sequences, shape.max_blocks},
                            device},
            .output_rows = of(arrays.output_rows),
            .outputs = {of(arrays.output_starts), shape.max_outputs},
            .is_lone_start = shape.is_lone_start};
  }

  [[nodiscard]] nn::SampleOptions sampling(core::Range rows) const {
    nn::SampleOptions options;
    if (arrays.shape.draws) {
      options = {.seeds = slice(of(arrays.seeds, DType::int64), rows),
                 .offsets = slice(of(arrays.offsets), rows),
                 .temperature = slice(of(arrays.temperature, DType::float32), rows),
                 .top_k = slice(of(arrays.top_k), rows),
                 .top_p = slice(of(arrays.top_p, DType::float32), rows),
                 .min_p = slice(of(arrays.min_p, DType::float32), rows)};
    }
    if (arrays.shape.history > 0) {
      options.repetition_penalty = slice(of(arrays.repetition_penalty, DType::float32), rows);
      options.history = of(arrays.history);
      options.history_starts = slice(of(arrays.history_starts), {rows.begin, rows.end + 1});
    }
    return options;
  }
};

}  // namespace

Runner::Runner(const Weights& weights, Types types, const ModelInfo& info,
               const LoadOptions& options, const Stream& stream)
    : weights_(weights),
      info_(info),
      stream_(stream),
      activations_(weights.architecture, step_tokens(options), types, info.device),
      cache_(weights.architecture, block_size_on(info.device), types.activations, info.device),
      block_bytes_(
          KvCache::bytes_for(weights.architecture, cache_.block_size(), types.activations)),
      queue_(make_step_queue(stream, activations_.max_tokens)),
      scheduler_(
          {cache_.block_size(), activations_.max_tokens, options.max_batch, options.reuse_prefixes},
          [this](std::int64_t blocks) { return grow_cache(blocks); }) {}

CacheUsage Runner::usage() {
  CacheUsage usage = scheduler_.usage();
  usage.bytes = cache_.blocks() * block_bytes_;
  return usage;
}

void Runner::step() {
  core::check_interrupt();
  if (info_.device.is_cpu()) activations_.fit_workspace(weights_.architecture);
  try {
    while (in_flight_.size() < queue_->depth() && submit_next()) scheduler_.confirm();
  } catch (...) {
    scheduler_.roll_back();
    queue_->abandon();
    in_flight_.clear();
    throw;
  }
  if (in_flight_.empty()) return;
  const std::int32_t* const words = queue_->collect();
  const InFlight done = std::move(in_flight_.front());
  in_flight_.pop_front();
  const auto count = static_cast<std::size_t>(done.outputs);
  const auto* const numbers = reinterpret_cast<const float*>(words);
  scheduler_.deliver(done.step,
                     {{words, count}, {numbers + count, count}, {numbers + 2 * count, count}});
}

bool Runner::submit_next() {
  Step step = scheduler_.schedule();
  if (step.empty()) return false;
  const StepShape shape = StepShape::of(step);
  const StepArrays arrays(info_.device.is_cuda() && shape.only_decodes() ? shape.padded() : shape);
  arrays.fill(step, cache_.block_size(), queue_->stage(arrays.size));
  queue_->submit(arrays, [&](const std::int32_t* inputs, std::int32_t* results) {
    run(step, arrays, inputs, results);
  });
  in_flight_.push_back({std::move(step), arrays.shape.outputs});
  return true;
}

void Runner::run(const Step& step, const StepArrays& arrays, const std::int32_t* inputs,
                 std::int32_t* results) {
  const StepShape& shape = arrays.shape;
  const StepViews views{arrays, inputs, info_.device};
  const ConstTensorView hidden_states =
      forward(weights_, views.batch(), cache_, activations_, stream_);
  for (std::int64_t first = 0; first < shape.outputs; first += activations_.max_logit_rows) {
    const core::Range rows{first, std::min(first + activations_.max_logit_rows, shape.outputs)};
    const auto result = [&](int array, DType dtype) {
      return TensorView(results + array * shape.outputs + first, dtype, {rows.size()},
                        info_.device);
    };
    const ConstTensorView logits =
        compute_logits(weights_, slice(hidden_states, rows), activations_, stream_);
    const TensorView tokens = result(0, DType::int32);
    nn::sample(logits, tokens, views.sampling(rows), activations_.workspace, stream_);
    if (shape.wants_log_probabilities)
      nn::log_probabilities(logits, tokens, result(1, DType::float32), stream_);
    if (shape.scores) {
      nn::log_probabilities(logits, slice(views.of(arrays.targets), rows),
                            result(2, DType::float32), stream_);
    }
    if (shape.keeps_logits) keep_logits(step, rows, logits);
  }
}

void Runner::keep_logits(const Step& step, core::Range rows, const ConstTensorView& logits) {
  const std::int64_t columns = logits.shape[1];
  const std::int64_t row_bytes = logits.strides[0] * element_size(logits.dtype);
  const auto* on_host = static_cast<const std::byte*>(logits.data);
  if (logits.device.is_cuda()) {
    const Dims bytes{rows.size() * row_bytes};
    wait_for(kStep, stream_);  // A copy to pageable memory would wait too, but not interruptibly.
    if (downloaded_.size() < bytes[0]) downloaded_ = Buffer(bytes[0]);
    copy({logits.data, DType::uint8, bytes, logits.device}, downloaded_.view(DType::uint8, bytes),
         stream_);
    stream_.synchronize();
    on_host = static_cast<const std::byte*>(downloaded_.data());
  }
  std::int64_t end = 0;
  for (const Piece& piece : step) {
    end += piece.outputs;
    const core::Range own{std::max(end - piece.outputs, rows.begin), std::min(end, rows.end)};
    if (piece.sequence->task != Task::logits || own.size() <= 0) continue;
    std::vector<float>& out = piece.sequence->inbox.lock()->logits;
    const std::size_t start = out.size();
    out.resize(start + own.size() * columns);
    core::run_workers(static_cast<int>(own.size()), [&](int row) {
      convert(on_host + (own.begin - rows.begin + row) * row_bytes, logits.dtype, columns,
              &out[start + row * columns], DType::float32);
    });
  }
}

/// It doubles, so that blocks seldom move. Memory that others have taken since the model was loaded
/// lowers its limit.
std::int64_t Runner::grow_cache(std::int64_t least_blocks) {
  const std::int64_t blocks = cache_.blocks();
  if (blocks == 0) {
    cache_.grow(info_.cache_bytes / block_bytes_, stream_);
    return cache_.blocks();
  }
  std::int64_t wanted =
      std::min(std::max(least_blocks, 2 * blocks), info_.max_cache_tokens / cache_.block_size());
  if (wanted < least_blocks) return blocks;
  wanted = std::min(wanted, blocks + free_memory_on(kStep, info_.device) / block_bytes_ * 9 / 10);
  if (wanted < least_blocks) return blocks;
  wait_for(kStep, stream_);
  queue_->forget_work();
  try {
    cache_.grow(wanted, stream_);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::out_of_memory) throw;
  }
  return cache_.blocks();
}

}  // namespace griffin::models
