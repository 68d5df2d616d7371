#include "models/io/checkpoint.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/fail.h"
#include "core/interrupt.h"
#include "core/log.h"
#include "models/io/configs.h"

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
/// config. An encoder's often keeps the heads that it was trained with.
bool is_spare(std::string_view name) {
  return name.ends_with(".attn.bias") || name.ends_with(".attn.masked_bias") ||
         name.ends_with("rotary_emb.inv_freq") || name.ends_with(".position_ids") ||
         name.starts_with("cls.") || (name.starts_with("lm_head.") && name != "lm_head.weight") ||
         name.find("pooler.") != std::string_view::npos;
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

Checkpoint::Checkpoint(const std::filesystem::path& folder) {
  if (is_listed(folder / kSingleFile)) {
    source_ = folder / kSingleFile;
    tensors_ = open_safetensors(source_);
  } else if (is_listed(folder / kIndex)) {
    source_ = folder / kIndex;
    tensors_ = open_shards(folder);
  } else {
    core::fail(ErrorCode::io, kLoad,
               "{} has neither {} nor {}, and Griffin reads weights in no other format",
               folder.string(), kSingleFile, kIndex);
  }
  rename_old_norms(tensors_);
}

const StoredTensor& Checkpoint::get(const std::string& name,
                                    const std::vector<std::int64_t>& shape) const {
  const auto found = tensors_.find(name);
  if (found == tensors_.end()) {
    core::fail(ErrorCode::invalid_data, kLoad, "{}: tensor {} is missing", source_, name);
  }
  const StoredTensor& tensor = found->second;
  if (!tensor.dtype) {
    core::fail(ErrorCode::unsupported, kLoad,
               "{}: tensor {} has type {}, but must be F32, F16 or BF16", tensor.file->name(), name,
               tensor.type_name);
  }
  if (tensor.shape != shape) {
    core::fail(ErrorCode::invalid_data, kLoad,
               "{}: tensor {} has shape [{}], but config.json implies [{}]", tensor.file->name(),
               name, fmt::join(tensor.shape, ", "), fmt::join(shape, ", "));
  }
  return tensor;
}

void Checkpoint::warn_of_unused(const std::set<std::string>& used) const {
  constexpr std::size_t kLongestName = 200;
  std::vector<std::string_view> unused;
  for (const auto& [name, tensor] : tensors_) {
    if (!used.contains(name) && !is_spare(name)) unused.emplace_back(name);
  }
  if (unused.empty()) return;
  core::warn(fmt::format("{}: config.json has no use for {} of its tensors, such as {:?}", source_,
                         unused.size(), unused.front().substr(0, kLongestName)));
}

}  // namespace griffin::models
