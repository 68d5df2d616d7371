#include "models/io/quantized_tensors.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "core/fail.h"

namespace griffin::models {
namespace {

using core::ceil_div;
using Method = QuantizationConfig::Method;
using Recipe = QuantizationConfig::Recipe;
using Shape = std::vector<std::int64_t>;

/// How a matrix of [rows, columns] codes is stored. A word is an int32, filled from its low end.
enum class Packing : std::uint8_t {
  bytes,            ///< As it is.
  signed_bytes,     ///< Less half of the codes' range.
  words_of_row,     ///< [rows, words]
  words_of_column,  ///< [words, columns]
  row_words_last,   ///< [words, rows]: GPTQ's weights.
  column_words,     ///< [columns, words]: GPTQ's zero points.
  awq,              ///< As that, but a word has its four even rows first.
};

struct PackedCodes {
  [[nodiscard]] std::int64_t words(std::int64_t count) const { return ceil_div(count * bits, 32); }

  [[nodiscard]] Shape shape() const {
    if (packing <= Packing::signed_bytes) return {rows, columns};
    if (packing == Packing::words_of_row) return {rows, words(columns)};
    if (packing == Packing::words_of_column) return {words(rows), columns};
    if (packing == Packing::row_words_last) return {words(columns), rows};
    return {columns, words(rows)};
  }

  /// Where a code's lowest bit is, as the sum of these two.
  [[nodiscard]] std::int64_t row_bit(std::int64_t row) const {
    if (packing <= Packing::signed_bytes) return row * columns * 8;
    if (packing == Packing::words_of_row) return row * words(columns) * 32;
    if (packing == Packing::words_of_column) return across_words(row, columns);
    if (packing == Packing::row_words_last) return row * 32;
    if (packing == Packing::column_words) return row * bits;
    return (row / 8 * 8 + row % 8 / 2 + row % 2 * 4) * bits;
  }

  [[nodiscard]] std::int64_t column_bit(std::int64_t column) const {
    if (packing <= Packing::signed_bytes) return column * 8;
    if (packing == Packing::words_of_row) return column * bits;
    if (packing == Packing::words_of_column) return column * 32;
    if (packing == Packing::row_words_last) return across_words(column, rows);
    return column * words(rows) * 32;
  }

  [[nodiscard]] std::int64_t across_words(std::int64_t index, std::int64_t words_apart) const {
    return index * bits / 32 * words_apart * 32 + index * bits % 32;
  }

  /// Writes a byte for each code of the rows `wanted`, densely.
  void unpack(const std::vector<std::uint8_t>& bytes, core::Range wanted, std::uint8_t* out) const {
    // Where the matrix is stored transposed, so few columns keep their cache lines between rows.
    constexpr std::int64_t kTileColumns = 64;
    std::vector<std::int64_t> column_bits(columns);
    for (std::int64_t i = 0; i < columns; ++i) column_bits[i] = column_bit(i);
    const bool is_signed = packing == Packing::signed_bytes;
    const int mask = is_signed ? 0xff : (1 << bits) - 1;
    const int bias = is_signed ? 1 << (bits - 1) : 0;
    for_pieces(wanted, columns, [&](core::Range piece) {
      const std::uint8_t* const stored = bytes.data();
      const std::int64_t* const places = column_bits.data();
      for (std::int64_t first = 0; first < columns; first += kTileColumns) {
        const std::int64_t end = std::min(first + kTileColumns, columns);
        for (std::int64_t row = piece.begin; row < piece.end; ++row) {
          const std::int64_t start = row_bit(row);
          std::uint8_t* __restrict const codes = out + (row - wanted.begin) * columns;
          for (std::int64_t i = first; i < end; ++i) {
            const std::int64_t bit = start + places[i];
            codes[i] = (stored[bit >> 3] >> (bit & 7) & mask) + bias;
          }
        }
      }
    });
  }

  Packing packing = Packing::bytes;
  std::int64_t bits = 8;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  StoredTensor tensor{};
};

class QuantizedModule {
 public:
  QuantizedModule(Checkpoint& checkpoint, const QuantizationConfig& config,
                  const std::string& module, std::int64_t out, std::int64_t in)
      : method_(config.method), out_(out), in_(in) {
    if (method_ == Method::compressed_tensors) {
      find_compressed(checkpoint, config, module);
    } else {
      recipe_ = config.recipes.front();
      const bool is_awq = method_ == Method::awq;
      codes_ = find(checkpoint, module + ".qweight", "I32",
                    {is_awq ? Packing::awq : Packing::row_words_last, recipe_.bits, out, in});
      zero_points_ =
          find(checkpoint, module + ".qzeros", "I32",
               {is_awq ? Packing::awq : Packing::column_words, recipe_.bits, out, groups()});
      scales_ = checkpoint.get(module + ".scales", {groups(), out});
    }
    if (zero_points_) {
      const std::vector<std::uint8_t> points = read_zero_points();
      // Without them, the weight is smaller and its kernels are faster.
      if (std::ranges::count(points, 1 << (recipe_.bits - 1)) == std::ssize(points)) {
        zero_points_.reset();
      }
    }
  }

  [[nodiscard]] nn::Quantization format() const {
    const nn::Scheme integers = recipe_.bits == 4 ? nn::Scheme::int4 : nn::Scheme::int8;
    return {.scheme = recipe_.is_float ? nn::Scheme::fp8 : integers,
            .group = groups() > 1 ? recipe_.columns : nn::kWholeRow,
            .zero_points = zero_points_.has_value(),
            .scale_dtype = scales_.dtype.value()};
  }

  [[nodiscard]] const std::string& file_name() const { return codes_.tensor.file->name(); }

  void read(core::Range rows, HostCodes& destination, std::int64_t first) const {
    codes_.unpack(codes_.tensor.read_bytes(), rows, destination.row(first).codes);
    const std::vector<std::uint8_t> scales = scales_.read_bytes();
    const std::vector<std::uint8_t> points =
        zero_points_ ? read_zero_points() : std::vector<std::uint8_t>();
    const std::int64_t size = element_size(scales_.dtype.value());
    const std::int64_t count = groups();
    const bool is_transposed = method_ != Method::compressed_tensors;
    for (std::int64_t row = rows.begin; row < rows.end; ++row) {
      const HostCodes::Row into = destination.row(first + row - rows.begin);
      const std::int64_t block = recipe_.rows > 0 ? row / recipe_.rows : 0;
      for (std::int64_t group = 0; group < count; ++group) {
        const std::int64_t index = is_transposed ? group * out_ + row : block * count + group;
        std::memcpy(into.scales + group * size, &scales[index * size], size);
      }
      if (zero_points_) std::copy_n(&points[block * count], count, into.zero_points);
    }
  }

 private:
  static PackedCodes find(Checkpoint& checkpoint, const std::string& name, std::string_view type,
                          PackedCodes codes) {
    codes.tensor = checkpoint.get(name, codes.shape(), type);
    return codes;
  }

  [[nodiscard]] std::int64_t groups() const {
    return recipe_.columns > 0 ? ceil_div(in_, recipe_.columns) : 1;
  }

  [[nodiscard]] std::int64_t blocks() const {
    return recipe_.rows > 0 ? ceil_div(out_, recipe_.rows) : 1;
  }

  /// An axis of one may be left out.
  [[nodiscard]] bool fits_scales(Shape shape) const {
    shape.resize(std::max<std::size_t>(shape.size(), 2), 1);
    return shape == Shape{blocks(), groups()};
  }

  void find_compressed(Checkpoint& checkpoint, const QuantizationConfig& config,
                       const std::string& module) {
    const auto named = [&](const char* usual, const char* other) {
      return module + (checkpoint.has(module + other) ? other : usual);
    };
    const std::string codes_name = named(".weight", ".weight_packed");
    const std::string scales_name = named(".weight_scale", ".weight_scale_inv");
    const StoredTensor& stored = checkpoint.find(codes_name);
    const Shape& scales_shape = checkpoint.find(scales_name).shape;
    const bool is_packed = codes_name.ends_with("packed");
    for (const Recipe& recipe : config.recipes) {
      recipe_ = recipe;
      const Packing unpacked = recipe.is_float ? Packing::bytes : Packing::signed_bytes;
      const PackedCodes codes{is_packed ? Packing::words_of_row : unpacked, recipe.bits, out_, in_};
      const std::string_view type = recipe.is_float ? "F8_E4M3" : is_packed ? "I32" : "I8";
      if (stored.type_name != type || (recipe.is_float && is_packed) ||
          stored.shape != codes.shape() || !fits_scales(scales_shape)) {
        continue;
      }
      const std::string points_name = module + ".weight_zero_point";
      if (recipe.has_zero_points && !checkpoint.has(points_name)) continue;
      codes_ = find(checkpoint, codes_name, type, codes);
      scales_ = checkpoint.get(scales_name, scales_shape);
      if (checkpoint.has(points_name) && !recipe.is_float)
        find_zero_points(checkpoint, points_name);
      return;
    }
    core::fail(ErrorCode::invalid_data, kLoad,
               "{}: tensor {} is {} [{}] with scales [{}] and {} zero points, but nothing in "
               "quantization_config gives that for a weight of [{}, {}]",
               stored.file->name(), codes_name, stored.type_name, fmt::join(stored.shape, ", "),
               fmt::join(scales_shape, ", "),
               checkpoint.has(module + ".weight_zero_point") ? "its" : "no", out_, in_);
  }

  void find_zero_points(Checkpoint& checkpoint, const std::string& name) {
    PackedCodes points{Packing::words_of_column, recipe_.bits, blocks(), groups()};
    if (checkpoint.find(name).type_name == "I32") {
      points.tensor = checkpoint.get(name, points.shape(), "I32");
    } else {
      points.packing = Packing::signed_bytes;
      points.tensor = checkpoint.get(name, scales_.shape, "I8");
    }
    zero_points_ = points;
  }

  /// [blocks, groups]
  [[nodiscard]] std::vector<std::uint8_t> read_zero_points() const {
    const PackedCodes& packed = zero_points_.value();
    std::vector<std::uint8_t> bytes = packed.tensor.read_bytes();
    // GPTQ's first format stores each less one. Its writers subtract from whole words, so a zero
    // borrows from its neighbour.
    for (std::size_t i = 0; method_ == Method::gptq && i < bytes.size(); i += 4) {
      std::uint32_t word = 0;
      std::memcpy(&word, &bytes[i], sizeof word);
      word += recipe_.bits == 4 ? 0x1111'1111 : 0x0101'0101;
      std::memcpy(&bytes[i], &word, sizeof word);
    }
    std::vector<std::uint8_t> points(packed.rows * packed.columns);
    packed.unpack(bytes, {0, packed.rows}, points.data());
    return points;
  }

  Method method_;
  std::int64_t out_;
  std::int64_t in_;
  Recipe recipe_;
  PackedCodes codes_;
  StoredTensor scales_;
  std::optional<PackedCodes> zero_points_;
};

std::vector<std::int32_t> read_group_indices(Checkpoint& checkpoint, const std::string& name,
                                             std::int64_t in, std::int64_t group) {
  if (!checkpoint.has(name)) return {};
  const StoredTensor& tensor = checkpoint.get(name, {in}, "I32");
  std::vector<std::int32_t> indices(in);
  tensor.file->read(tensor.offset, tensor.bytes, indices.data());
  bool in_order = true;
  for (std::int64_t i = 0; i < in; ++i) in_order &= indices[i] == (group > 0 ? i / group : 0);
  // compressed-tensors fills it with -1 where it has no order.
  if (in_order || std::ranges::count(indices, -1) == in) return {};
  return indices;
}

}  // namespace

bool is_quantized_module(const Checkpoint& checkpoint, const std::string& module) {
  return std::ranges::any_of(
      std::array{".qweight", ".weight_packed", ".weight_scale", ".weight_scale_inv"},
      [&](const char* suffix) { return checkpoint.has(module + suffix); });
}

StoredWeight find_quantized_module(Checkpoint& checkpoint, const QuantizationConfig& config,
                                   const std::string& module, std::int64_t out, std::int64_t in) {
  const auto found = std::make_shared<const QuantizedModule>(checkpoint, config, module, out, in);
  const nn::Quantization format = found->format();
  StoredWeight weight(fmt::format("{}: layer {}", found->file_name(), module), {out, in});
  weight.format = format;
  weight.group_indices = read_group_indices(
      checkpoint,
      module + (config.method == Method::compressed_tensors ? ".weight_g_idx" : ".g_idx"), in,
      format.group);
  weight.read_codes = [found](core::Range rows, HostCodes& destination, std::int64_t first) {
    found->read(rows, destination, first);
  };
  return weight;
}

}  // namespace griffin::models
