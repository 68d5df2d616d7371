#include "models/engine/state.h"

#include <algorithm>

#include "core/dtype.h"
#include "core/fail.h"
#include "core/log.h"
#include "models/arch/families.h"
#include "models/arch/gguf_model.h"
#include "models/engine/device.h"
#include "models/io/configs.h"

namespace griffin::models {
namespace {

constexpr std::int64_t kLongestContext = 1 << 24;
constexpr std::int64_t kMostCacheTokens = 1 << 30;
constexpr std::int64_t kFirstCacheTokens = 4096;
constexpr std::int64_t kLargestBatch = 4096;

void check_limit(std::string_view name, std::optional<std::int64_t> value, std::int64_t most) {
  if (!value || (*value >= 1 && *value <= most)) return;
  core::fail(kLoad, "{} is {}, but must be from 1 to {}", name, *value, most);
}

void check_options(const Architecture& model, const LoadOptions& options) {
  if (options.max_context > model.max_positions) {
    core::fail(kLoad, "max_context is {}, but the model's {} is {}", *options.max_context,
               model.max_positions_source, model.max_positions);
  }
  check_limit("max_context", options.max_context, kLongestContext);
  check_limit("max_cache_tokens", options.max_cache_tokens, kMostCacheTokens);
  check_limit("max_batch", options.max_batch, kLargestBatch);
  if (options.max_cache_tokens && options.max_context > options.max_cache_tokens) {
    core::fail(kLoad, "max_context is {}, but max_cache_tokens is {}", *options.max_context,
               *options.max_cache_tokens);
  }
  if (!(options.cache_share > 0 && options.cache_share <= 1)) {
    core::fail(kLoad, "cache_share is {}, but must be above 0 and at most 1", options.cache_share);
  }
}

Types choose_types(const Weights& weights, const LoadOptions& options) {
  const DType dtype = options.dtype.value_or(weights.own_dtype(options.device));
  core::check_dtype(kLoad, "dtype", dtype, core::kFloatTypes);
  return {dtype, options.device.is_cpu() ? DType::float32 : dtype};
}

/// Returns the bytes that the weights leave free. Linux overcommits: an allocation that is too
/// large succeeds, and the process is killed later.
std::int64_t check_memory(const ModelInfo& info, std::int64_t tokens, std::int64_t token_bytes) {
  const std::int64_t available = free_memory_on(kLoad, info.device);
  if (info.weight_bytes + tokens * token_bytes <= available) return available - info.weight_bytes;
  constexpr std::int64_t kMegabyte = 1'000'000;
  core::fail(ErrorCode::out_of_memory, kLoad,
             "in {} the weights take {} MB and a KV cache of {} tokens {} MB, but {} has {} MB",
             to_string(info.dtype) + (info.quantization.empty() ? "" : ", quantised,"),
             info.weight_bytes / kMegabyte, tokens, tokens * token_bytes / kMegabyte,
             to_string(info.device), available / kMegabyte);
}

/// The cache can always hold one whole context.
void size_cache(ModelInfo& info, const LoadOptions& options, std::int64_t token_bytes) {
  const std::int64_t block = block_size_on(info.device);
  const std::int64_t least = options.max_context.value_or(block);
  const auto spare = static_cast<double>(check_memory(info, least, token_bytes));
  const std::int64_t share = static_cast<std::int64_t>(spare * options.cache_share) / token_bytes;
  const std::int64_t tokens =
      options.max_cache_tokens.value_or(std::clamp(share, least, kMostCacheTokens));
  info.max_context = std::min(info.max_context, tokens);
  info.max_cache_tokens = core::round_up(tokens, block);
  info.cache_bytes =
      core::round_up(std::min(info.max_context, kFirstCacheTokens), block) * token_bytes;
}

ModelInfo model_info(const Weights& weights, Types types, const Configs& configs,
                     const LoadOptions& options) {
  const Architecture& model = weights.architecture;
  check_options(model, options);
  const std::int64_t own_limit =
      std::min(model.max_positions, configs.sentence_modules.max_length.value_or(kLongestContext));
  ModelInfo info{.model_type = std::string(model.model_type),
                 .device = options.device,
                 .dtype = types.weights,
                 .vocabulary_size = model.vocabulary,
                 .max_context = options.max_context.value_or(own_limit),
                 .end_tokens = configs.end_tokens,
                 .weight_bytes = weights.bytes(types, options.device),
                 .quantization = weights.schemes()};
  if (model.is_encoder) {
    check_memory(info, 0, 0);
    const SentenceModules& modules = configs.sentence_modules;
    info.embedding_size = std::min(std::ssize(modules.poolings) * model.hidden, modules.max_size);
  } else {
    size_cache(info, options, KvCache::bytes_for(model, 1, types.activations));
  }
  return info;
}

}  // namespace

Configs::Configs(const std::filesystem::path& path) {
  if (const std::optional<std::filesystem::path> file = find_gguf(path)) {
    Gguf header = open_gguf(*file);
    architecture = describe_gguf(header, gguf.emplace(header.name, std::move(header.tensors)));
    end_tokens = gguf_end_tokens(header);
    return;
  }
  const core::Json config = read_json(path / "config.json");
  architecture = describe_architecture(config);
  quantization = read_quantization_config(config);
  if (architecture.is_encoder) {
    sentence_modules = read_sentence_modules(path);
  } else {
    end_tokens = read_end_tokens(path, config);
  }
}

ModelState::ModelState(const std::filesystem::path& folder, Configs configs,
                       const LoadOptions& options)
    : weights_(std::move(configs.architecture),
               configs.gguf ? std::move(*configs.gguf) : Checkpoint(folder, configs.quantization),
               options.quantize),
      types_(choose_types(weights_, options)),
      info_(model_info(weights_, types_, configs, options)),
      stream_(info_.device) {
  weights_.load(types_, stream_);
  if (architecture().is_encoder) {
    embedder_.emplace(weights_, types_, std::move(configs.sentence_modules), info_.max_context,
                      stream_);
  } else {
    runner_.emplace(weights_, types_, info_, options, stream_);
  }
}

ModelState::~ModelState() {
  try {
    stream_.synchronize();
  } catch (const Error& error) {
    core::warn(error.what());
  }
}

Runner& ModelState::runner(std::string_view operation) {
  if (runner_) return *runner_;
  core::fail(operation, "this {} model is an encoder, which has only embed and rank",
             info_.model_type);
}

Embedder& ModelState::embedder(std::string_view operation) {
  if (embedder_) return *embedder_;
  core::fail(ErrorCode::unsupported, operation,
             "it needs an encoder, but this {} model generates text", info_.model_type);
}

}  // namespace griffin::models
