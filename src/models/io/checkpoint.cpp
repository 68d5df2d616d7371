#include "models/io/checkpoint.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/fail.h"
#include "core/interrupt.h"
#include "core/log.h"
#include "models/io/configs.h"
#include "models/io/gguf_blocks.h"
#include "models/io/quantized_tensors.h"

namespace griffin::models {
namespace {

constexpr std::string_view kSingleFile = "model.safetensors";
constexpr std::string_view kIndex = "model.safetensors.index.json";

/// It does not resolve links, since those in the hub's cache rightly lead out of the folder.
bool is_plain_file_name(std::string_view name) {
  return name.ends_with(".safetensors") &&
         std::ranges::none_of(name, [](unsigned char byte) { return byte == '/' || byte < ' '; });
}

/// Older checkpoints store causal masks, positions and RoPE's frequencies, which follow from the
/// config. An encoder's often keeps the heads that it was trained with. Griffin rounds neither
/// activations nor the KV cache, and so needs no scales for them.
bool is_spare(std::string_view name) {
  for (const char* end : {".attn.bias", ".attn.masked_bias", "rotary_emb.inv_freq", ".position_ids",
                          "rope_factors_long.weight", ".weight_shape", ".weight_zero_point",
                          ".input_scale", ".input_zero_point", ".output_scale",
                          ".output_zero_point", ".k_scale", ".v_scale", ".kv_scale"}) {
    if (name.ends_with(end)) return true;
  }
  return name.starts_with("cls.") || (name.starts_with("lm_head.") && name != "lm_head.weight") ||
         name.find("pooler.") != std::string_view::npos;
}

/// AutoGPTQ gave every layer a bias.
bool is_zero_bias(std::string_view name, const StoredTensor& tensor) {
  return name.ends_with(".bias") && std::ranges::count(tensor.read_bytes(), 0) == tensor.bytes;
}

/// The first BERT checkpoints have TensorFlow's names.
void rename_old_norms(StoredTensors& tensors) {
  StoredTensors renamed;
  while (!tensors.empty()) {
    auto node = tensors.extract(tensors.begin());
    std::string& name = node.key();
    if (name.ends_with("LayerNorm.gamma")) name.replace(name.rfind('.'), name.size(), ".weight");
    if (name.ends_with("LayerNorm.beta")) name.replace(name.rfind('.'), name.size(), ".bias");
    renamed.insert(std::move(node));
  }
  tensors.swap(renamed);
}

StoredTensors open_shards(const std::filesystem::path& folder) {
  const core::Json places = read_json(folder / kIndex)["weight_map"];
  std::map<std::string, StoredTensors> shards;
  StoredTensors tensors;
  for (const std::string& name : places.keys()) {
    core::check_interrupt();
    const core::Json place = places[name];
    const std::string file = place.text();
    if (!is_plain_file_name(file)) place.refuse("must name a safetensors file in the same folder");
    const auto [shard, is_new] = shards.try_emplace(file);
    if (is_new) shard->second = open_safetensors(folder / file);
    if (!tensors.insert(shard->second.extract(name)).inserted) {
      place.refuse("that file has no such tensor");
    }
  }
  return tensors;
}

}  // namespace

Checkpoint::Checkpoint(const std::filesystem::path& folder,
                       std::optional<QuantizationConfig> quantization)
    : quantization_(std::move(quantization)) {
  if (is_listed(folder / kSingleFile)) {
    source_ = folder / kSingleFile;
    tensors_ = open_safetensors(source_);
  } else if (is_listed(folder / kIndex)) {
    source_ = folder / kIndex;
    tensors_ = open_shards(folder);
  } else {
    core::fail(ErrorCode::io, kLoad,
               "{} has neither {} nor {}. Griffin's one other format is GGUF, whose file must be "
               "named if there is a config.json beside it",
               folder.string(), kSingleFile, kIndex);
  }
  rename_old_norms(tensors_);
}

bool Checkpoint::has_module(const std::string& module) const {
  return has(module + ".weight") || is_quantized_module(*this, module);
}

const StoredTensor& Checkpoint::find(const std::string& name) const {
  const auto found = tensors_.find(name);
  if (found != tensors_.end()) return found->second;
  core::fail(ErrorCode::invalid_data, kLoad, "{}: tensor {} is missing", source_, name);
}

void Checkpoint::check_shape(const std::string& name,
                             const std::vector<std::int64_t>& shape) const {
  const StoredTensor& tensor = find(name);
  if (tensor.shape == shape) return;
  core::fail(ErrorCode::invalid_data, kLoad, "{}: tensor {} has shape [{}], but {} [{}]",
             tensor.file->name(), name, fmt::join(tensor.shape, ", "),
             is_gguf_ ? "the metadata imply" : "config.json implies", fmt::join(shape, ", "));
}

const StoredTensor& Checkpoint::get(const std::string& name, const std::vector<std::int64_t>& shape,
                                    std::string_view type) {
  const StoredTensor& tensor = find(name);
  if (type.empty() ? !tensor.dtype : tensor.type_name != type) {
    core::fail(ErrorCode::unsupported, kLoad, "{}: tensor {} has type {}, but must be {}",
               tensor.file->name(), name, tensor.type_name,
               type.empty() ? "F32, F16 or BF16" : type);
  }
  check_shape(name, shape);
  used_.insert(name);
  return tensor;
}

StoredWeight Checkpoint::floats(const std::string& name, const std::vector<std::int64_t>& shape) {
  const StoredTensor& tensor = get(name, shape);
  return {fmt::format("{}: tensor {}", tensor.file->name(), name), tensor};
}

StoredWeight Checkpoint::matrix(const std::string& module, std::int64_t out, std::int64_t in,
                                bool transposed) {
  if (is_quantized_module(*this, module)) {
    if (quantization_) return find_quantized_module(*this, *quantization_, module, out, in);
    core::fail(ErrorCode::invalid_data, kLoad,
               "{}: layer {} is quantised, but config.json has no quantization_config", source_,
               module);
  }
  const std::string name = module + ".weight";
  const StoredTensor& tensor = find(name);
  if (tensor.dtype || !is_gguf_) {
    return floats(name, transposed ? std::vector{in, out} : std::vector{out, in});
  }
  check_shape(name, {out, in});
  used_.insert(name);
  return ggml_blocks(fmt::format("{}: tensor {}", tensor.file->name(), name), tensor);
}

bool Checkpoint::have_same_weight(const std::string& first, const std::string& second) const {
  if (first == second) return true;
  if (is_quantized_module(*this, first) || is_quantized_module(*this, second)) return false;
  return have_same_values(find(first + ".weight"), find(second + ".weight"));
}

void Checkpoint::check_unused() const {
  constexpr std::size_t kLongestName = 200;
  std::vector<std::string_view> unused;
  for (const auto& [name, tensor] : tensors_) {
    if (used_.contains(name) || is_spare(name)) continue;
    if (!quantization_ || !is_zero_bias(name, tensor)) unused.emplace_back(name);
  }
  if (unused.empty()) return;
  const std::string message = fmt::format("{}: {} has no use for {} of its tensors, such as {:?}",
                                          source_, is_gguf_ ? "Griffin" : "config.json",
                                          unused.size(), unused.front().substr(0, kLongestName));
  if (is_gguf_) core::throw_error(kLoad, message, ErrorCode::unsupported);
  core::warn(message);
}

}  // namespace griffin::models
