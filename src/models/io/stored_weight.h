/// One of a model's tensors as a checkpoint stores it, whatever the format.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/partition.h"
#include "griffin/buffer.h"
#include "griffin/nn/quantization.h"
#include "models/io/safetensors.h"

namespace griffin::models {

/// The arrays of an nn::QuantizedValues, in host memory.
class HostCodes {
 public:
  /// Those that the format lacks are empty.
  struct Row {
    std::uint8_t* codes;
    std::uint8_t* scales;
    std::uint8_t* zero_points;
    std::uint8_t* group_scales;
    std::uint8_t* minimums;
    std::uint8_t* group_minimums;
  };

  HostCodes(const nn::Quantization& format, std::int64_t rows, std::int64_t columns);

  [[nodiscard]] Row row(std::int64_t index);
  void set_to_zero(core::Range rows);
  void deinterleave(core::Range rows, std::int64_t head_dim);
  [[nodiscard]] nn::QuantizedValues values() const;

 private:
  struct Array {
    DType dtype = DType::uint8;
    std::int64_t columns = 0;

    [[nodiscard]] std::int64_t row_bytes() const { return columns * element_size(dtype); }
  };
  static constexpr int kArrays = 6;

  /// In the order of `Row`.
  static std::array<Array, kArrays> arrays_of(const nn::Quantization& format, std::int64_t columns);
  std::uint8_t* start(int array, std::int64_t row);

  nn::Quantization format_;
  std::int64_t rows_;
  std::array<Array, kArrays> arrays_;
  std::array<Buffer, kArrays> memory_;
};

/// It is read either as floats or, if it has a `format`, as codes. A quantised one is [out, in].
struct StoredWeight {
  /// Of plain floats.
  StoredWeight(std::string name, const StoredTensor& tensor);
  StoredWeight(std::string name, std::vector<std::int64_t> shape)
      : name(std::move(name)), shape(std::move(shape)) {}

  /// Some of it, along the first dimension.
  [[nodiscard]] StoredWeight slice(core::Range rows) const;

  /// Whether one matrix can hold the rows of both.
  [[nodiscard]] bool stacks_with(const StoredWeight& other) const {
    return format == other.format && group_indices == other.group_indices;
  }

  void read(DType as, void* destination) const;
  void read(HostCodes& destination, std::int64_t first) const;

  std::string name;  ///< With its file, for errors.
  std::vector<std::int64_t> shape;
  std::optional<DType> dtype;  ///< Empty if it is quantised.
  std::optional<nn::Quantization> format;
  std::vector<std::int32_t> group_indices;  ///< Each column's group, unless they are in order.
  /// If it is not zero, the two halves of each head of this size are stored in turns.
  std::int64_t interleaved_head = 0;

  // Each takes rows of the tensor in the file.
  std::function<void(core::Range rows, DType as, void* destination)> read_floats;
  std::function<void(core::Range rows, HostCodes& destination, std::int64_t first)> read_codes;
  std::int64_t first_row = 0;
};

/// Shares the rows out among the threads, a few at a time.
void for_pieces(core::Range rows, std::int64_t columns,
                const std::function<void(core::Range)>& work);

}  // namespace griffin::models
