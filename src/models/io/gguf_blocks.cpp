// Each block's layout is ggml's. Its fields are in the order that their comment gives.
#include "models/io/gguf_blocks.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/float16.h"
#include "models/io/convert.h"

namespace griffin::models {
namespace {

using Bytes = const std::uint8_t*;
using Row = HostCodes::Row;

constexpr std::int64_t kHalf = 2;  ///< The bytes of a float16.

/// The low nibbles of `count` bytes, and then their high ones.
void split_nibbles(Bytes bytes, int count, std::uint8_t* __restrict codes) {
  for (int i = 0; i < count; ++i) {
    codes[i] = bytes[i] & 15;
    codes[count + i] = bytes[i] >> 4;
  }
}

/// 32 fifth bits, and 32 nibbles.
void split_five_bits(Bytes bytes, std::uint8_t* codes) {
  std::uint32_t fifths = 0;
  std::memcpy(&fifths, bytes, sizeof fifths);
  split_nibbles(bytes + 4, 16, codes);
  for (int i = 0; i < 32; ++i) codes[i] |= (fifths >> i & 1) << 4;
}

/// A scale, and 32 signed bytes.
void unpack_q8_0(Bytes block, const Row& row, std::int64_t index) {
  std::memcpy(row.scales + index * kHalf, block, kHalf);
  std::transform(block + 2, block + 34, row.codes + index * 32,
                 [](std::uint8_t code) { return code ^ 0x80; });
}

/// A scale, and 32 nibbles.
void unpack_q4_0(Bytes block, const Row& row, std::int64_t index) {
  std::memcpy(row.scales + index * kHalf, block, kHalf);
  split_nibbles(block + 2, 16, row.codes + index * 32);
}

/// A scale, and 32 codes of five bits, in which 16 stands for zero. They are kept as int8.
void unpack_q5_0(Bytes block, const Row& row, std::int64_t index) {
  std::memcpy(row.scales + index * kHalf, block, kHalf);
  std::uint8_t* const codes = row.codes + index * 32;
  split_five_bits(block + 2, codes);
  for (int i = 0; i < 32; ++i) codes[i] += 128 - 16;
}

/// A scale, a minimum, and 12 bytes with six bits for each group's two multipliers.
void unpack_k_scales(Bytes block, const Row& row, std::int64_t index) {
  std::memcpy(row.scales + index * kHalf, block, kHalf);
  std::memcpy(row.minimums + index * kHalf, block + 2, kHalf);
  const Bytes packed = block + 4;
  std::uint8_t* const scales = row.group_scales + index * 8;
  std::uint8_t* const minimums = row.group_minimums + index * 8;
  for (int i = 0; i < 4; ++i) {
    scales[i] = packed[i] & 63;
    minimums[i] = packed[4 + i] & 63;
    scales[4 + i] = (packed[8 + i] & 15) | (packed[i] >> 6 << 4);
    minimums[4 + i] = (packed[8 + i] >> 4) | (packed[4 + i] >> 6 << 4);
  }
}

void split_k_nibbles(Bytes bytes, std::uint8_t* codes) {
  for (std::int64_t pair = 0; pair < 4; ++pair) {
    split_nibbles(bytes + pair * 32, 32, codes + pair * 64);
  }
}

/// Those scales, and 32 bytes for each two groups.
void unpack_q4_k(Bytes block, const Row& row, std::int64_t index) {
  unpack_k_scales(block, row, index);
  split_k_nibbles(block + 16, row.codes + index * 256);
}

/// Those scales, 32 bytes in which bit g is group g's fifth, and the nibbles.
void unpack_q5_k(Bytes block, const Row& row, std::int64_t index) {
  unpack_k_scales(block, row, index);
  std::uint8_t* __restrict const codes = row.codes + index * 256;
  split_k_nibbles(block + 48, codes);
  for (int group = 0; group < 8; ++group) {
    for (int i = 0; i < 32; ++i) codes[group * 32 + i] |= (block[16 + i] >> group & 1) << 4;
  }
}

/// 64 bytes of nibbles for each half, 32 bytes of top bits for each, 16 multipliers, and a scale.
void unpack_q6_k(Bytes block, const Row& row, std::int64_t index) {
  for (std::int64_t half = 0; half < 2; ++half) {
    std::uint8_t* __restrict const codes = row.codes + index * 256 + half * 128;
    split_nibbles(block + half * 64, 64, codes);
    const Bytes tops = block + 128 + half * 32;
    for (int quarter = 0; quarter < 4; ++quarter) {
      for (int i = 0; i < 32; ++i) codes[quarter * 32 + i] |= (tops[i] >> 2 * quarter & 3) << 4;
    }
  }
  std::memcpy(row.group_scales + index * 16, block + 192, 16);
  std::memcpy(row.scales + index * kHalf, block + 208, kHalf);
}

/// Q4_1 or Q5_1: a scale, an offset, and 32 codes. No scheme has such an offset.
void expand_with_offset(Bytes block, bool has_five_bits, float* values) {
  std::array<core::Float16, 2> halves{};
  std::memcpy(halves.data(), block, sizeof halves);
  std::array<std::uint8_t, 32> codes{};
  if (has_five_bits) {
    split_five_bits(block + 4, codes.data());
  } else {
    split_nibbles(block + 4, 16, codes.data());
  }
  const float scale = core::widen(halves[0]);
  const float offset = core::widen(halves[1]);
  for (int i = 0; i < 32; ++i) values[i] = scale * static_cast<float>(codes[i]) + offset;
}

struct BlockType {
  GgmlType type;
  nn::Scheme scheme{};
  std::int64_t group = 0;
  void (*unpack)(Bytes block, const Row& row, std::int64_t index) = nullptr;
};

constexpr std::array kBlockTypes{
    BlockType{{0, "F32", 1, 4, DType::float32}},
    BlockType{{1, "F16", 1, 2, DType::float16}},
    BlockType{{30, "BF16", 1, 2, DType::bfloat16}},
    BlockType{{8, "Q8_0", 32, 34}, nn::Scheme::int8, 32, unpack_q8_0},
    BlockType{{2, "Q4_0", 32, 18}, nn::Scheme::int4, 32, unpack_q4_0},
    BlockType{{3, "Q4_1", 32, 20}},
    BlockType{{6, "Q5_0", 32, 22}, nn::Scheme::int8, 32, unpack_q5_0},
    BlockType{{7, "Q5_1", 32, 24}},
    BlockType{{12, "Q4_K", 256, 144}, nn::Scheme::q4_k, 32, unpack_q4_k},
    BlockType{{13, "Q5_K", 256, 176}, nn::Scheme::q5_k, 32, unpack_q5_k},
    BlockType{{14, "Q6_K", 256, 210}, nn::Scheme::q6_k, 16, unpack_q6_k},
};

// clang-format off
constexpr GgmlType kRefusedTypes[] = {
    {9, "Q8_1"}, {10, "Q2_K"}, {11, "Q3_K"}, {15, "Q8_K"}, {16, "IQ2_XXS"}, {17, "IQ2_XS"},
    {18, "IQ3_XXS"}, {19, "IQ1_S"}, {20, "IQ4_NL"}, {21, "IQ3_S"}, {22, "IQ2_S"}, {23, "IQ4_XS"},
    {24, "I8"}, {25, "I16"}, {26, "I32"}, {27, "I64"}, {28, "F64"}, {29, "IQ1_M"}, {34, "TQ1_0"},
    {35, "TQ2_0"}, {39, "MXFP4"}, {40, "NVFP4"}, {41, "Q1_0"}};
// clang-format on

/// Calls `work` with each row and its blocks.
void for_block_rows(const StoredTensor& tensor, core::Range rows,
                    const std::function<void(std::int64_t, Bytes)>& work) {
  for_pieces(rows, tensor.shape[1], [&](core::Range piece) {
    const std::vector<std::uint8_t> bytes = tensor.slice(piece).read_bytes();
    const std::int64_t row_bytes = std::ssize(bytes) / piece.size();
    for (std::int64_t i = 0; i < piece.size(); ++i) {
      work(piece.begin + i, bytes.data() + i * row_bytes);
    }
  });
}

}  // namespace

GgmlType ggml_type(std::uint32_t number) {
  for (const BlockType& known : kBlockTypes) {
    if (known.type.number == number) return known.type;
  }
  const auto* refused = std::ranges::find(kRefusedTypes, number, &GgmlType::number);
  return refused != std::end(kRefusedTypes) ? *refused : GgmlType{number};
}

std::string readable_ggml_types() {
  std::string names;
  for (const BlockType& known : kBlockTypes) {
    names.append(names.empty() ? "" : ", ").append(known.type.name);
  }
  return names;
}

StoredWeight ggml_blocks(std::string name, const StoredTensor& tensor) {
  const BlockType* const kind = std::ranges::find(
      kBlockTypes, tensor.type_name, [](const BlockType& known) { return known.type.name; });
  const std::int64_t columns = tensor.shape[1];
  const std::int64_t blocks = columns / kind->type.block_size;
  const std::int64_t block_bytes = kind->type.block_bytes;
  StoredWeight weight(std::move(name), tensor.shape);
  if (kind->unpack != nullptr) {
    weight.format = {.scheme = kind->scheme, .group = kind->group};
    weight.read_codes = [=](core::Range rows, HostCodes& destination, std::int64_t first) {
      for_block_rows(tensor, rows, [&](std::int64_t row, Bytes bytes) {
        const Row into = destination.row(first + row - rows.begin);
        for (std::int64_t i = 0; i < blocks; ++i) kind->unpack(bytes + i * block_bytes, into, i);
      });
    };
    return weight;
  }
  const bool has_five_bits = tensor.type_name == "Q5_1";
  weight.read_floats = [=](core::Range rows, DType as, void* destination) {
    for_block_rows(tensor, rows, [&](std::int64_t row, Bytes bytes) {
      std::vector<float> values(columns);
      for (std::int64_t i = 0; i < blocks; ++i) {
        expand_with_offset(bytes + i * block_bytes, has_five_bits, &values[i * 32]);
      }
      const std::int64_t offset = (row - rows.begin) * columns * element_size(as);
      convert(values.data(), DType::float32, columns, static_cast<std::byte*>(destination) + offset,
              as);
    });
  };
  return weight;
}

}  // namespace griffin::models
