#include "models/io/gguf.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <set>

#include "core/fail.h"
#include "core/interrupt.h"
#include "core/json_document.h"
#include "core/partition.h"
#include "models/io/gguf_blocks.h"

namespace griffin::models {
namespace {

constexpr std::int64_t kMostEntries = 1 << 16;  ///< Keys, or tensors, of one file.
constexpr std::int64_t kMostParts = 1000;
constexpr std::size_t kLongestName = 256;

enum class ValueType : std::uint8_t {
  // clang-format off
  uint8, int8, uint16, int16, uint32, int32, float32, boolean, string, array, uint64, int64, float64
  // clang-format on
};

/// Reads a header front to back, and refuses a length before it allocates that much.
class HeaderCursor {
 public:
  explicit HeaderCursor(const File& file) : file_(file) {}

  [[nodiscard]] std::int64_t position() const { return position_; }

  [[noreturn]] void refuse(std::string_view objection,
                           ErrorCode code = ErrorCode::invalid_data) const {
    core::fail(code, kLoad, "{} {}", file_.name(), objection);
  }

  /// The view lasts until the next call.
  std::string_view bytes(std::uint64_t count) {
    if (count > static_cast<std::uint64_t>(file_.size() - position_)) {
      refuse(fmt::format("is truncated or damaged: its header wants {} more bytes at byte {} of {}",
                         count, position_, file_.size()));
    }
    const std::int64_t end = position_ + static_cast<std::int64_t>(count);
    if (end > core::kMostJsonBytes) refuse("has a header that is over the limit of 100 MB");
    if (end > buffer_start_ + std::ssize(buffer_)) {
      constexpr std::int64_t kReadAhead = 1 << 16;
      core::check_interrupt();
      buffer_start_ = position_;
      buffer_.resize(std::min(end + kReadAhead, file_.size()) - position_);
      file_.read(position_, std::ssize(buffer_), buffer_.data());
    }
    return std::string_view(buffer_).substr(std::exchange(position_, end) - buffer_start_, count);
  }

  template <class Number>
  Number number() {
    Number value;
    std::memcpy(&value, bytes(sizeof value).data(), sizeof value);
    return value;
  }

  std::string_view text() { return bytes(number<std::uint64_t>()); }

  std::string name() {
    const std::string_view name = text();
    if (name.size() > kLongestName) refuse("has a name that is over the limit of 256 bytes");
    return std::string(name);
  }

  std::int64_t count(std::int64_t most, std::string_view what) {
    const auto count = number<std::uint64_t>();
    if (count > static_cast<std::uint64_t>(most)) {
      refuse(fmt::format("has {} {}, which is over the limit of {}", count, what, most));
    }
    return static_cast<std::int64_t>(count);
  }

 private:
  const File& file_;
  std::int64_t position_ = 0;
  std::int64_t buffer_start_ = 0;
  std::string buffer_;
};

/// The header of one file, up to its table of tensors. The metadata become JSON.
class GgufHeader {
 public:
  GgufHeader(const std::filesystem::path& path, bool with_vocabulary)
      : file_(std::make_shared<const File>(path)), cursor_(*file_) {
    check_version();
    tensor_count_ = cursor_.count(kMostEntries, "tensors");
    std::set<std::string> keys;
    for (std::int64_t left = cursor_.count(kMostEntries, "keys"); left > 0; --left) {
      const std::string key = cursor_.name();
      if (!keys.insert(key).second) cursor_.refuse(fmt::format("has the key {:?} twice", key));
      write((keys.size() > 1 ? "," : "") + core::json_string(key) + ":");
      read_value(key, with_vocabulary || !key.starts_with("tokenizer."));
    }
    write("}");
  }

  [[nodiscard]] core::Json metadata() const {
    return core::Json::parse(kLoad, json, file_->name());
  }

  void add_tensors_to(StoredTensors& tensors, const core::Json& metadata) {
    const core::Json option = metadata["general.alignment"];
    const std::int64_t alignment = option.integer(1, 1 << 30, 32);
    if (!std::has_single_bit<std::uint64_t>(alignment)) option.refuse("must be a power of two");

    // As in ggml, each tensor must start where the last one's padding ends.
    std::vector<StoredTensor*> listed;
    std::int64_t end = 0;
    for (std::int64_t i = 0; i < tensor_count_; ++i) {
      const std::string name = cursor_.name();
      const auto [place, is_new] = tensors.emplace(name, read_tensor(name));
      if (!is_new) cursor_.refuse(fmt::format("repeats the tensor {:?}", name));
      StoredTensor& tensor = *listed.emplace_back(&place->second);
      if (tensor.offset != core::round_up(end, alignment)) {
        cursor_.refuse(fmt::format("puts tensor {:?} at byte {} of the data, and not at {}", name,
                                   tensor.offset, core::round_up(end, alignment)));
      }
      end = tensor.offset + tensor.bytes;
      check_size(end);
    }
    const std::int64_t data_start = core::round_up(cursor_.position(), alignment);
    if (!listed.empty()) check_size(data_start + end);
    for (StoredTensor* tensor : listed) tensor->offset += data_start;
  }

  std::string json = "{";
  std::vector<std::string> tokens;

 private:
  void check_version() {
    const std::string_view start = cursor_.bytes(std::min<std::int64_t>(4, file_->size()));
    if (start == "vers") cursor_.refuse("is a Git LFS pointer: fetch the file with `git lfs pull`");
    if (start != "GGUF") {
      cursor_.refuse("is a file, but must be the folder that holds config.json, or start as GGUF");
    }
    const auto version = cursor_.number<std::uint32_t>();
    if (version == 2 || version == 3) return;
    cursor_.refuse(version > 0 && version % (1 << 24) == 0
                       ? "is big-endian, and Griffin reads only little-endian GGUF"
                       : fmt::format("has version {}, and Griffin reads only 2 and 3", version),
                   ErrorCode::unsupported);
  }

  void check_size(std::int64_t needed) const {
    if (needed <= file_->size()) return;
    cursor_.refuse(fmt::format("is truncated: it has {} bytes, but its tensors need at least {}",
                               file_->size(), needed));
  }

  void write(std::string_view text) {
    json += text;
    if (std::ssize(json) > core::kMostJsonBytes) {
      cursor_.refuse("has metadata that are over the limit of 100 MB");
    }
  }

  /// A list that is not wanted comes out empty.
  void read_value(const std::string& key, bool wants_list) {
    const auto type = cursor_.number<std::uint32_t>();
    if (type != static_cast<std::uint32_t>(ValueType::array)) return write(scalar(type, key));
    const auto item = cursor_.number<std::uint32_t>();
    const std::int64_t count = cursor_.count(core::kMostJsonValues, "values in a list");
    list_values_ += count;
    if (list_values_ > 2 * core::kMostJsonValues) {
      cursor_.refuse(fmt::format("has over {} values in its lists", 2 * core::kMostJsonValues));
    }
    const bool is_text = item == static_cast<std::uint32_t>(ValueType::string);
    const bool is_tokens = key == "tokenizer.ggml.tokens";
    write("[");
    for (std::int64_t i = 0; i < count; ++i) {
      if (wants_list) {
        write((i > 0 ? "," : "") + scalar(item, key));
      } else if (!is_text) {
        scalar(item, key);
      } else if (const std::string_view text = cursor_.text(); is_tokens) {
        tokens.emplace_back(text);
      }
    }
    write("]");
  }

  template <class Number>
  std::string number() {
    const auto value = cursor_.number<Number>();
    // JSON has no infinity. As a string it is refused by whoever wants the number.
    return std::isfinite(value) ? fmt::format("{}", +value) : fmt::format("\"{}\"", +value);
  }

  std::string scalar(std::uint32_t type, const std::string& key) {
    switch (static_cast<ValueType>(std::min<std::uint32_t>(type, UINT8_MAX))) {
      // clang-format off
      case ValueType::uint8: return number<std::uint8_t>();
      case ValueType::int8: return number<std::int8_t>();
      case ValueType::uint16: return number<std::uint16_t>();
      case ValueType::int16: return number<std::int16_t>();
      case ValueType::uint32: return number<std::uint32_t>();
      case ValueType::int32: return number<std::int32_t>();
      case ValueType::uint64: return number<std::uint64_t>();
      case ValueType::int64: return number<std::int64_t>();
      case ValueType::float32: return number<float>();
      case ValueType::float64: return number<double>();
      case ValueType::boolean: return cursor_.number<std::uint8_t>() != 0 ? "true" : "false";
      case ValueType::string: return core::json_string(cursor_.text());
      case ValueType::array: cursor_.refuse(fmt::format("has a list of lists in {:?}", key));
        // clang-format on
    }
    cursor_.refuse(fmt::format("has the unknown type {} in {:?}", type, key));
  }

  /// Its offset is as yet from the start of the data.
  StoredTensor read_tensor(const std::string& name) {
    const auto rank = cursor_.number<std::uint32_t>();
    if (rank < 1 || rank > 4) {
      cursor_.refuse(fmt::format("gives tensor {:?} {} dimensions, and not 1 to 4", name, rank));
    }
    StoredTensor tensor;
    tensor.file = file_;
    tensor.shape.resize(rank);
    for (std::uint32_t axis = rank; axis-- > 0;) {  // The file has the fastest axis first.
      tensor.shape[axis] = cursor_.count(INT32_MAX, "elements along an axis");
    }
    const auto number = cursor_.number<std::uint32_t>();
    const GgmlType type = ggml_type(number);
    if (type.block_bytes == 0) {
      core::fail(ErrorCode::unsupported, kLoad,
                 "{}: tensor {:?} has type {}, but Griffin reads only {}", file_->name(), name,
                 type.name.empty() ? std::to_string(number) : type.name, readable_ggml_types());
    }
    tensor.type_name = type.name;
    tensor.dtype = type.dtype;
    tensor.offset = cursor_.count(INT64_MAX, "as a tensor's offset");
    if (tensor.shape.back() % type.block_size != 0) {
      cursor_.refuse(fmt::format("gives tensor {:?} rows of {}, but a block of {} has {} values",
                                 name, tensor.shape.back(), type.name, type.block_size));
    }
    tensor.bytes = tensor.shape.back() / type.block_size * type.block_bytes;
    for (std::uint32_t axis = 0; axis + 1 < rank; ++axis) {
      if (__builtin_mul_overflow(tensor.bytes, tensor.shape[axis], &tensor.bytes)) {
        check_size(INT64_MAX);
      }
    }
    check_size(tensor.bytes);
    return tensor;
  }

  std::shared_ptr<const File> file_;
  HeaderCursor cursor_;
  std::int64_t tensor_count_ = 0;
  std::int64_t list_values_ = 0;
};

/// A part's name ends as in "-00002-of-00003.gguf". Any other comes back as it is.
std::filesystem::path with_part_number(const std::filesystem::path& path, std::int64_t number) {
  constexpr std::string_view kEnd = "-00000-of-00000.gguf";
  std::string name = path.string();
  const auto matches = [](char letter, char wanted) {
    return wanted == '0' ? letter >= '0' && letter <= '9' : letter == wanted;
  };
  if (name.size() < kEnd.size()) return path;
  const std::size_t start = name.size() - kEnd.size();
  if (!std::ranges::equal(name.substr(start), kEnd, matches)) return path;
  return name.replace(start + 1, 5, fmt::format("{:05}", number));
}

}  // namespace

std::optional<std::filesystem::path> find_gguf(const std::filesystem::path& path) {
  std::error_code error;
  if (is_regular_file(path, error)) {
    const std::filesystem::path first = with_part_number(path, 1);
    return is_listed(first) ? first : path;
  }
  if (is_listed(path / "config.json")) return std::nullopt;
  std::set<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(path, error)) {
    const std::filesystem::path name = entry.path().filename();
    // macOS leaves a hidden twin beside each file that it copies.
    if (name.extension() != ".gguf" || name.string().starts_with('.')) continue;
    names.insert(with_part_number(name, 1));
  }
  if (names.empty()) return std::nullopt;
  // A model that takes images comes with its encoder.
  const auto is_encoder = [](std::string_view name) {
    return name.find("mmproj") != std::string_view::npos;
  };
  if (!std::ranges::all_of(names, is_encoder)) std::erase_if(names, is_encoder);
  if (names.size() == 1) return path / *names.begin();
  core::fail(kLoad, "{} has several GGUF files, so name one of them: {:?}", path.string(),
             fmt::join(names, ", "));
}

Gguf open_gguf(const std::filesystem::path& path) {
  GgufHeader header(path, false);
  Gguf gguf{path.string(), header.metadata(), std::move(header.tokens), {}};
  header.add_tensors_to(gguf.tensors, gguf.metadata);

  const core::Json count = gguf.metadata["split.count"];
  const std::int64_t parts = count.integer(0, kMostParts, 1);
  if (parts <= 1) return gguf;
  if (gguf.metadata["split.no"].integer(0, parts - 1) != 0) {
    gguf.metadata["split.no"].refuse("the first part of a split model is needed too");
  }
  if (with_part_number(path, 2) == path) {
    count.refuse(fmt::format("then its name must end in -00001-of-{:05}.gguf", parts));
  }
  for (std::int64_t part = 1; part < parts; ++part) {
    GgufHeader next(with_part_number(path, part + 1), false);
    const core::Json metadata = next.metadata();
    static_cast<void>(metadata["split.no"].integer(part, part));
    next.add_tensors_to(gguf.tensors, metadata);
    if (std::ssize(gguf.tensors) > kMostEntries) {
      count.refuse(fmt::format("the parts may have only {} tensors in all", kMostEntries));
    }
  }
  return gguf;
}

std::string read_gguf_metadata(const std::filesystem::path& path) {
  return std::move(GgufHeader(path, true).json);
}

}  // namespace griffin::models
