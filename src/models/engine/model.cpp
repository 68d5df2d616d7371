#include <algorithm>
#include <cmath>
#include <random>

#include "core/cpu.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "core/gpu.h"
#include "core/interrupt.h"
#include "core/log.h"
#include "griffin/models.h"
#include "models/arch/families.h"
#include "models/engine/decoder.h"
#include "models/engine/turns.h"
#include "models/io/configs.h"
#include "models/io/convert.h"

namespace griffin::models {
namespace {

constexpr std::string_view kLogits = "logits";
constexpr std::int64_t kDefaultContext = 4096;
constexpr std::int64_t kLongestContext = 1 << 24;

std::int64_t choose_context(const Architecture& model, std::optional<std::int64_t> wanted) {
  if (!wanted) return std::min(model.max_positions, kDefaultContext);
  if (*wanted > model.max_positions) {
    core::fail(kLoad, "max_context is {}, but the model's {} is {}", *wanted,
               model.max_positions_source, model.max_positions);
  }
  if (*wanted < 1 || *wanted > kLongestContext) {
    core::fail(kLoad, "max_context is {}, but must be from 1 to {}", *wanted, kLongestContext);
  }
  return *wanted;
}

ModelInfo model_info(const Weights& weights, std::vector<Token> end_tokens,
                     const LoadOptions& options) {
  const Architecture& model = weights.architecture;
  const DType dtype = options.dtype.value_or(weights.stored_dtype);
  core::check_dtype(kLoad, "dtype", dtype, core::kFloatTypes);
  const std::int64_t context = choose_context(model, options.max_context);
  return {.model_type = std::string(model.model_type),
          .device = options.device,
          .dtype = dtype,
          .vocabulary_size = model.vocabulary,
          .max_context = context,
          .end_tokens = std::move(end_tokens),
          .weight_bytes = weights.elements() * element_size(dtype),
          .cache_bytes = KvCache::bytes_for(model, context, dtype)};
}

/// Linux overcommits: an allocation that is too large succeeds, and the process is killed later.
void check_memory(const ModelInfo& info) {
  const std::int64_t available =
      info.device.is_cpu() ? core::free_host_memory() : core::gpu::free_memory(kLoad, info.device);
  if (info.weight_bytes + info.cache_bytes <= available) return;
  constexpr std::int64_t kMegabyte = 1'000'000;
  core::fail(ErrorCode::out_of_memory, kLoad,
             "in {} the weights take {} MB and a KV cache of {} tokens {} MB, but {} has {} MB",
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

/// Appends [rows, vocabulary] logits, whose rows may be padded, to `out` as dense floats.
void download(const ConstTensorView& logits, const Runner& runner, Buffer& staging,
              std::vector<float>& out) {
  const std::int64_t columns = logits.shape[1];
  const std::int64_t row_bytes = logits.strides[0] * element_size(logits.dtype);
  const void* rows = logits.data;
  const std::size_t start = out.size();
  out.resize(start + logits.numel());
  if (logits.device.is_cuda()) {
    const Dims bytes{logits.shape[0] * row_bytes};
    if (staging.size() < bytes[0]) staging = Buffer(bytes[0]);
    runner.wait(kLogits);  // A copy to pageable memory would wait too, but not interruptibly.
    copy({rows, DType::uint8, bytes, logits.device}, staging.view(DType::uint8, bytes),
         runner.stream());
    runner.stream().synchronize();
    rows = staging.data();
  }
  core::run_workers(static_cast<int>(logits.shape[0]), [&](int row) {
    convert(static_cast<const std::byte*>(rows) + row * row_bytes, logits.dtype, columns,
            &out[start + row * columns], DType::float32);
  });
}

/// What the config files of a folder say.
struct Configs {
  explicit Configs(const std::filesystem::path& folder) {
    const core::Json config = read_json(folder / "config.json");
    architecture = describe_architecture(config);
    end_tokens = read_end_tokens(folder, config);
  }

  Architecture architecture;
  std::vector<Token> end_tokens;
};

}  // namespace

/// A call that throws may leave work on the stream, so that Ctrl-C need not wait for a GPU. All the
/// memory that such work uses is here, and the next call or the destructor waits for it.
struct Model::State {
  State(const std::filesystem::path& folder, Configs configs, const LoadOptions& options)
      : weights(std::move(configs.architecture), Checkpoint(folder)),
        info(model_info(weights, std::move(configs.end_tokens), options)),
        stream(info.device) {
    check_memory(info);
    weights.load(info.dtype, stream);
    decoder = make_decoder(runner.emplace(weights, info.dtype, info.max_context, stream));
  }

  ~State() {
    try {
      if (may_be_busy) stream.synchronize();
    } catch (const Error& error) {
      core::warn(error.what());
    }
  }

  /// Runs `work` in this thread's turn, and waits for the device.
  template <class Work>
  void take_turn(std::string_view operation, const Work& work) {
    const Turns::Turn turn(turns, operation);
    runner->begin(operation);
    may_be_busy = true;
    work();
    runner->wait(operation);
    may_be_busy = false;
  }

  /// The next chunk of `tokens`, from `start` on.
  [[nodiscard]] std::span<const Token> chunk(std::span<const Token> tokens,
                                             std::int64_t start) const {
    return tokens.subspan(start, std::min(runner->chunk_size(), std::ssize(tokens) - start));
  }

  /// The last token's hidden state, or nothing if it was told to stop.
  std::optional<ConstTensorView> prefill(std::span<const Token> prompt,
                                         const GenerateOptions& options) {
    for (std::int64_t start = 0; !should_stop(options); start += runner->chunk_size()) {
      const std::span tokens = chunk(prompt, start);
      const bool is_last = start + std::ssize(tokens) == std::ssize(prompt);
      if (is_last) return runner->prefill(tokens, start, 1);
      runner->prefill(tokens, start, 0);
      runner->wait(kGenerate);
    }
    return std::nullopt;
  }

  [[nodiscard]] std::vector<Token> decode(std::int64_t most, const GenerateOptions& options) const {
    std::vector<Token> tokens;
    while (std::ssize(tokens) < most && !should_stop(options)) {
      core::check_interrupt();
      const Token token = decoder->next(std::ssize(tokens) + 1 < most);
      if (token == kNoToken) {
        core::fail(ErrorCode::check_failed, kGenerate,
                   "the logits are not finite: {} overflowed, or a weight is damaged",
                   to_string(info.dtype));
      }
      tokens.push_back(token);
      if (options.on_token) options.on_token(token);
      if (std::ranges::count(info.end_tokens, token) > 0 ||
          std::ranges::count(options.end_tokens, token) > 0) {
        break;
      }
    }
    return tokens;
  }

  Weights weights;
  const ModelInfo info;
  const Stream stream;
  std::optional<Runner> runner;
  std::unique_ptr<Decoder> decoder;
  Turns turns;
  bool may_be_busy = false;
};

void check_config(const std::filesystem::path& folder) { static_cast<void>(Configs(folder)); }

Model::Model(const std::filesystem::path& folder, const LoadOptions& options)
    : state_(std::make_unique<State>(folder, Configs(folder), options)) {}

Model::Model(Model&& other) noexcept = default;
Model& Model::operator=(Model&& other) noexcept = default;
Model::~Model() = default;

const ModelInfo& Model::info() const { return state_->info; }

std::vector<float> Model::logits(std::span<const Token> tokens) {
  check_tokens(kLogits, tokens, info());
  std::vector<float> result;
  // Reserved, not zeroed: it may take gigabytes, and zeroing those could not be interrupted.
  result.reserve(tokens.size() * info().vocabulary_size);
  state_->take_turn(kLogits, [&] {
    constexpr std::int64_t kRows = Activations::kMostLogitRows;
    Runner& runner = *state_->runner;
    Buffer staging;
    for (std::int64_t start = 0; start < std::ssize(tokens); start += runner.chunk_size()) {
      const std::span chunk = state_->chunk(tokens, start);
      const std::int64_t count = std::ssize(chunk);
      const ConstTensorView hidden_states = runner.prefill(chunk, start, count);
      for (std::int64_t row = 0; row < count; row += kRows) {
        core::check_interrupt();
        download(runner.logits(hidden_states, {row, std::min(count, row + kRows)}), runner, staging,
                 result);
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
  // The last token never enters the KV cache, so even a prompt that fills the context gets one.
  const std::int64_t room = std::max<std::int64_t>(info().max_context - length, 1);
  const std::int64_t most = std::min(options.max_new_tokens, room);

  std::vector<Token> tokens;
  state_->take_turn(kGenerate, [&] {
    if (most == 0) return;
    const std::optional<ConstTensorView> hidden_state = state_->prefill(prompt, options);
    if (!hidden_state) return;
    state_->decoder->start(*hidden_state, sampling, length);
    tokens = state_->decode(most, options);
  });
  return tokens;
}

}  // namespace griffin::models
