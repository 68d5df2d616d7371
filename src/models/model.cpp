#include <algorithm>
#include <cmath>
#include <random>

#include "core/cpu.h"
#include "core/fail.h"
#include "core/gpu.h"
#include "griffin/models.h"
#include "models/convert.h"
#include "models/decoder.h"
#include "models/turns.h"

namespace griffin::models {
namespace {

constexpr std::string_view kLogits = "logits";
constexpr std::int64_t kDefaultContext = 4096;
constexpr std::int64_t kLongestContext = 1 << 24;

std::int64_t choose_context(const Config& config, std::optional<std::int64_t> wanted) {
  if (!wanted) return std::min(config.most_positions, kDefaultContext);
  if (*wanted > config.most_positions) {
    core::fail(kLoad, "max_context is {}, but the model's {} is {}", *wanted,
               config.most_positions_key, config.most_positions);
  }
  if (*wanted < 1 || *wanted > kLongestContext) {
    core::fail(kLoad, "max_context is {}, but must be from 1 to {}", *wanted, kLongestContext);
  }
  return *wanted;
}

ModelInfo describe(const Config& config, const Weights& weights, const LoadOptions& options) {
  const DType dtype = options.dtype.value_or(weights.stored_dtype);
  if (dtype != DType::float32 && dtype != DType::float16 && dtype != DType::bfloat16) {
    core::fail(kLoad, "dtype is {}, but must be float32, float16 or bfloat16", to_string(dtype));
  }
  const std::int64_t context = choose_context(config, options.max_context);
  return {.model_type = config.model_type,
          .device = options.device,
          .dtype = dtype,
          .vocabulary_size = config.vocabulary,
          .max_context = context,
          .end_tokens = config.end_tokens,
          .weight_bytes = weights.elements() * element_size(dtype),
          .cache_bytes = Transformer::cache_bytes(config, dtype, context)};
}

/// Linux grants memory that it lacks, and kills the process when that is touched.
void check_memory(const ModelInfo& info) {
  const std::int64_t available =
      info.device.is_cpu() ? core::free_host_memory() : core::gpu::free_memory(kLoad, info.device);
  if (info.weight_bytes + info.cache_bytes <= available) return;
  constexpr std::int64_t kMegabyte = 1'000'000;
  core::fail(kLoad, "in {} the weights take {} MB and a cache of {} tokens {} MB, but {} has {} MB",
             to_string(info.dtype), info.weight_bytes / kMegabyte, info.max_context,
             info.cache_bytes / kMegabyte, to_string(info.device), available / kMegabyte);
}

void check_tokens(std::string_view operation, std::span<const Token> tokens,
                  const ModelInfo& info) {
  if (std::ssize(tokens) > info.max_context) {
    core::fail(operation, "the prompt has {} tokens, but max_context is {}", tokens.size(),
               info.max_context);
  }
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    if (tokens[i] >= 0 && tokens[i] < info.vocabulary_size) continue;
    core::fail(operation, "token {} at index {} is outside the vocabulary of {}", tokens[i], i,
               info.vocabulary_size);
  }
}

Sampling sampling_from(const GenerateOptions& options) {
  Sampling sampling{.temperature = options.temperature.value_or(options.top_p ? 1 : 0),
                    .top_p = options.top_p.value_or(1)};
  if (sampling.temperature < 0 || !std::isfinite(sampling.temperature)) {
    core::fail(kGenerate, "temperature is {}, but must be finite and not negative",
               sampling.temperature);
  }
  if (!(sampling.top_p > 0 && sampling.top_p <= 1)) {
    core::fail(kGenerate, "top_p is {}, but must be above 0 and at most 1", sampling.top_p);
  }
  if (options.seed) {
    sampling.seed = *options.seed;
  } else if (sampling.temperature > 0) {
    std::random_device source;
    sampling.seed = std::uniform_int_distribution<std::uint64_t>{}(source);
  }
  return sampling;
}

bool should_stop(const GenerateOptions& options) {
  return options.should_stop && options.should_stop();
}

/// Writes [rows, vocabulary] logits, whose rows may be padded, to the host as dense floats.
void download(const ConstTensorView& logits, const Stream& stream, Buffer& staging, float* out) {
  const std::int64_t columns = logits.shape[1];
  const std::int64_t row_bytes = logits.strides[0] * element_size(logits.dtype);
  const void* rows = logits.data;
  if (logits.device.is_cuda()) {
    const Dims bytes{logits.shape[0] * row_bytes};
    if (staging.size() < bytes[0]) staging = Buffer(bytes[0]);
    copy({rows, DType::uint8, bytes, logits.device}, staging.view(DType::uint8, bytes), stream);
    stream.synchronize();
    rows = staging.data();
  }
  core::run_workers(static_cast<int>(logits.shape[0]), [&](int row) {
    convert(static_cast<const std::byte*>(rows) + row * row_bytes, logits.dtype, columns,
            out + row * columns, DType::float32);
  });
}

}  // namespace

struct Model::State {
  State(const std::filesystem::path& folder, const LoadOptions& options)
      : config(read_config(folder)),
        weights(config, Checkpoint(folder)),
        info(describe(config, weights, options)),
        stream(info.device) {
    check_memory(info);
    weights.load(info.dtype, stream);
    decoder =
        make_decoder(transformer.emplace(config, weights, info.dtype, info.max_context, stream));
  }

  /// Runs `work` in this thread's turn, and leaves the device idle.
  template <class Work>
  void take_turn(std::string_view operation, const Work& work) {
    const Turns::Turn turn(turns, operation);
    try {
      transformer->fit_workspace();
      work();
    } catch (...) {
      stream.synchronize();
      throw;
    }
    stream.synchronize();
  }

  /// The next chunk of `tokens`, from `start` on.
  [[nodiscard]] std::span<const Token> chunk(std::span<const Token> tokens,
                                             std::int64_t start) const {
    return tokens.subspan(start, std::min(transformer->chunk_size(), std::ssize(tokens) - start));
  }

  /// Returns whether it reached the end.
  bool feed_prompt(std::span<const Token> prompt, const GenerateOptions& options) {
    for (std::int64_t start = 0; start < std::ssize(prompt); start += transformer->chunk_size()) {
      if (start > 0) stream.synchronize();  // Or a stop would wait for all that is queued.
      if (should_stop(options)) return false;
      const std::span tokens = chunk(prompt, start);
      transformer->feed(tokens, start, start + std::ssize(tokens) == std::ssize(prompt) ? 1 : 0);
    }
    return true;
  }

  [[nodiscard]] std::vector<Token> decode(std::int64_t most, const GenerateOptions& options) const {
    std::vector<Token> tokens;
    while (std::ssize(tokens) < most && !should_stop(options)) {
      const Token token = decoder->next(std::ssize(tokens) + 1 < most);
      if (token == kNoToken) {
        core::fail(kGenerate, "the logits are not finite: {} overflowed, or a weight is damaged",
                   to_string(info.dtype));
      }
      tokens.push_back(token);
      if (options.on_token) options.on_token(token);
      if (std::ranges::count(info.end_tokens, token) > 0) break;
    }
    return tokens;
  }

  const Config config;
  Weights weights;
  const ModelInfo info;
  const Stream stream;
  std::optional<Transformer> transformer;
  std::unique_ptr<Decoder> decoder;
  Turns turns;
};

Model::Model(const std::filesystem::path& folder, const LoadOptions& options)
    : state_(std::make_unique<State>(folder, options)) {}

Model::Model(Model&& other) noexcept = default;
Model& Model::operator=(Model&& other) noexcept = default;
Model::~Model() = default;

const ModelInfo& Model::info() const { return state_->info; }

std::vector<float> Model::logits(std::span<const Token> tokens) {
  check_tokens(kLogits, tokens, info());
  const std::int64_t vocabulary = info().vocabulary_size;
  std::vector<float> result(tokens.size() * vocabulary);
  state_->take_turn(kLogits, [&] {
    Transformer& transformer = *state_->transformer;
    Buffer staging;
    for (std::int64_t start = 0; start < std::ssize(tokens); start += transformer.chunk_size()) {
      const std::span chunk = state_->chunk(tokens, start);
      const std::int64_t count = std::ssize(chunk);
      transformer.feed(chunk, start, count);
      for (std::int64_t row = 0; row < count; row += Transformer::kMostLogitRows) {
        download(transformer.project({row, std::min(count, row + Transformer::kMostLogitRows)}),
                 state_->stream, staging, &result[(start + row) * vocabulary]);
      }
    }
  });
  return result;
}

std::vector<Token> Model::generate(std::span<const Token> prompt, const GenerateOptions& options) {
  if (prompt.empty()) core::fail(kGenerate, "the prompt has no tokens");
  check_tokens(kGenerate, prompt, info());
  if (options.max_new_tokens < 0) {
    core::fail(kGenerate, "max_new_tokens is {}, which is negative", options.max_new_tokens);
  }
  const Sampling sampling = sampling_from(options);
  const std::int64_t length = std::ssize(prompt);
  // The last token is never fed back, so even a prompt that fills the context gets one.
  const std::int64_t room = std::max<std::int64_t>(info().max_context - length, 1);
  const std::int64_t most = std::min(options.max_new_tokens, room);

  std::vector<Token> tokens;
  state_->take_turn(kGenerate, [&] {
    if (most == 0 || !state_->feed_prompt(prompt, options)) return;
    state_->decoder->start(sampling, length);
    tokens = state_->decode(most, options);
  });
  return tokens;
}

}  // namespace griffin::models
