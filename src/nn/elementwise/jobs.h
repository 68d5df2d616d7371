/// What the element-wise operators ask of a back end. Arguments have been checked, and outputs are
/// not empty. A GPU's jobs run on the current device.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "core/host_device.h"
#include "nn/common/broadcast.h"
#include "nn/common/matrix.h"
#include "nn/elementwise/indices.h"

namespace griffin::nn::elementwise {

enum class Function : std::uint8_t { relu, silu, gelu, gelu_tanh, add, silu_mul, gelu_tanh_mul };

constexpr bool is_binary(Function function) { return function >= Function::add; }

constexpr std::string_view name_of(Function function) {
  constexpr std::string_view kNames[] = {"relu", "silu",     "gelu",         "gelu_tanh",
                                         "add",  "silu_mul", "gelu_tanh_mul"};
  return kNames[static_cast<int>(function)];
}

/// out = function(x), or function(x, y). `out` may be either input.
struct Map {
  Function function;
  ConstMatrix x;
  ConstMatrix y;  ///< A pitch of 0 repeats one row. It is `x` for a function of one argument.
  Matrix out;
};

/// out = x + y, with any strides. `out` may be an input that does not repeat.
struct BroadcastAdd {
  DType dtype;
  const void* x;
  const void* y;
  void* out;
  LoopNest loops;
};

struct HeadsShape {
  std::int64_t batch;
  std::int64_t heads;
  std::int64_t length;
  std::int64_t head_dim;
};

/// A [batch, heads, length, head_dim] tensor, with strides in bytes.
template <class Byte>
struct BasicHeads {
  Byte* data;
  std::int64_t batch_stride;
  std::int64_t head_stride;
  std::int64_t token_stride;
  std::int64_t element_stride;

  template <class Void>
  static BasicHeads of(const BasicTensorView<Void>& view) {
    const auto stride = [&](int axis) {
      return view.shape[axis] == 1 ? 0 : view.strides[axis] * element_size(view.dtype);
    };
    return {static_cast<Byte*>(view.data), stride(0), stride(1), stride(2), stride(3)};
  }

  [[nodiscard]] GRIFFIN_HOST_DEVICE Byte* at(std::int64_t sequence, std::int64_t head,
                                             std::int64_t token, std::int64_t element = 0) const {
    return data + sequence * batch_stride + head * head_stride + token * token_stride +
           element * element_stride;
  }
};

using Heads = BasicHeads<std::byte>;
using ConstHeads = BasicHeads<const std::byte>;

/// The elements of a head are adjacent. `out` may be `x`.
struct Rope {
  DType dtype;
  HeadsShape shape;
  ConstHeads x;
  Heads out;
  Indices positions;
  const float* frequencies;
  std::int64_t pairs = shape.head_dim / 2;  ///< That turn, at least one. The rest is copied.
  bool interleaved = false;
  float scale = 1;
};

/// A token whose slot is not below the capacity is left out.
struct Append {
  DType dtype;
  HeadsShape shape;
  std::int64_t capacity;
  ConstHeads sources[2];
  Heads caches[2];
  Indices positions;
  /// Of paged caches, which are [blocks, heads, block_size, head_dim] and serve every sequence.
  std::int64_t block_size = 0;

  /// The bytes from `caches[index].at(0, head, 0)` to a slot of the sequence.
  [[nodiscard]] GRIFFIN_HOST_DEVICE std::int64_t offset_of(int index, std::int64_t sequence,
                                                           std::int64_t slot) const {
    const std::int64_t block = block_size == 0 ? sequence : slot / block_size;
    return block * caches[index].batch_stride +
           (slot - block * block_size) * caches[index].token_stride;
  }
};

/// On the CPU every id is a row of the table.
struct Lookup {
  Indices ids;
  const std::byte* table;
  std::int64_t table_rows;
  std::int64_t row_stride;  ///< In bytes, as is the next.
  std::int64_t element_stride;
  Matrix out;
};

void run_on_cpu(std::string_view operation, const Map& job);
void run_on_cpu(std::string_view operation, const BroadcastAdd& job);
void run_on_cpu(std::string_view operation, const Rope& job);
void run_on_cpu(std::string_view operation, const Append& job);
void run_on_cpu(std::string_view operation, const Lookup& job);

void run_on_gpu(std::string_view operation, const Map& job, StreamView stream);
void run_on_gpu(std::string_view operation, const BroadcastAdd& job, StreamView stream);
void run_on_gpu(std::string_view operation, const Rope& job, StreamView stream);
void run_on_gpu(std::string_view operation, const Append& job, StreamView stream);
void run_on_gpu(std::string_view operation, const Lookup& job, StreamView stream);

}  // namespace griffin::nn::elementwise
