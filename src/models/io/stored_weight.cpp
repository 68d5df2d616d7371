#include "models/io/stored_weight.h"

#include <algorithm>
#include <cstring>

#include "core/cpu.h"
#include "core/interrupt.h"

namespace griffin::models {
namespace {

using nn::Scheme;

/// Row 2i + j of a head becomes row i of its half j.
void deinterleave_heads(void* data, std::int64_t rows, std::int64_t row_bytes,
                        std::int64_t head_dim) {
  if (head_dim == 0 || row_bytes == 0) return;
  std::vector<std::byte> stored(head_dim * row_bytes);
  for (std::int64_t first = 0; first < rows; first += head_dim) {
    std::byte* const head = static_cast<std::byte*>(data) + first * row_bytes;
    std::memcpy(stored.data(), head, stored.size());
    for (std::int64_t row = 0; row < head_dim; ++row) {
      std::memcpy(head + (row / 2 + row % 2 * (head_dim / 2)) * row_bytes,
                  stored.data() + row * row_bytes, row_bytes);
    }
  }
}

}  // namespace

std::array<HostCodes::Array, HostCodes::kArrays> HostCodes::arrays_of(
    const nn::Quantization& format, std::int64_t columns) {
  const bool has_minimums = format.scheme == Scheme::q4_k || format.scheme == Scheme::q5_k;
  const bool is_k_quant = has_minimums || format.scheme == Scheme::q6_k;
  const std::int64_t groups =
      format.group == nn::kWholeRow ? 1 : core::ceil_div(columns, format.group);
  const std::int64_t scales = is_k_quant ? columns / 256 : groups;
  return {{{DType::uint8, columns},
           {format.scale_dtype, scales},
           {DType::uint8, format.zero_points ? groups : 0},
           {DType::uint8, is_k_quant ? groups : 0},
           {DType::float16, has_minimums ? scales : 0},
           {DType::uint8, has_minimums ? groups : 0}}};
}

HostCodes::HostCodes(const nn::Quantization& format, std::int64_t rows, std::int64_t columns)
    : format_(format), rows_(rows), arrays_(arrays_of(format, columns)) {
  for (int i = 0; i < kArrays; ++i) memory_[i] = Buffer(rows * arrays_[i].row_bytes());
}

std::uint8_t* HostCodes::start(int array, std::int64_t row) {
  return static_cast<std::uint8_t*>(memory_[array].data()) + row * arrays_[array].row_bytes();
}

HostCodes::Row HostCodes::row(std::int64_t index) {
  return {start(0, index), start(1, index), start(2, index),
          start(3, index), start(4, index), start(5, index)};
}

void HostCodes::set_to_zero(core::Range rows) {
  for (int i = 0; i < kArrays; ++i) std::fill(start(i, rows.begin), start(i, rows.end), 0);
}

void HostCodes::deinterleave(core::Range rows, std::int64_t head_dim) {
  for (int i = 0; i < kArrays; ++i) {
    deinterleave_heads(start(i, rows.begin), rows.size(), arrays_[i].row_bytes(), head_dim);
  }
}

nn::QuantizedValues HostCodes::values() const {
  const auto view = [&](int i) {
    return memory_[i].view(arrays_[i].dtype, {rows_, arrays_[i].columns});
  };
  const auto view_if_present = [&](int i) {
    return arrays_[i].columns > 0 ? std::optional(view(i)) : std::nullopt;
  };
  return {.scheme = format_.scheme,
          .group = format_.group,
          .codes = view(0),
          .scales = view(1),
          .zero_points = view_if_present(2),
          .group_scales = view_if_present(3),
          .minimums = view_if_present(4),
          .group_minimums = view_if_present(5)};
}

StoredWeight::StoredWeight(std::string name, const StoredTensor& tensor)
    : name(std::move(name)),
      shape(tensor.shape),
      dtype(tensor.dtype),
      read_floats([tensor](core::Range rows, DType as, void* destination) {
        tensor.slice(rows).read(as, destination);
      }) {}

StoredWeight StoredWeight::slice(core::Range rows) const {
  StoredWeight part = *this;
  part.first_row += rows.begin;
  part.shape[0] = rows.size();
  return part;
}

void StoredWeight::read(DType as, void* destination) const {
  read_floats({first_row, first_row + shape[0]}, as, destination);
  const std::int64_t columns = shape.size() > 1 ? shape[1] : 1;
  deinterleave_heads(destination, shape[0], columns * element_size(as), interleaved_head);
}

void StoredWeight::read(HostCodes& destination, std::int64_t first) const {
  read_codes({first_row, first_row + shape[0]}, destination, first);
  destination.deinterleave({first, first + shape[0]}, interleaved_head);
}

void for_pieces(core::Range rows, std::int64_t columns,
                const std::function<void(core::Range)>& work) {
  constexpr std::int64_t kPieceCodes = 1 << 18;
  const std::int64_t step = core::ceil_div(kPieceCodes, std::max<std::int64_t>(columns, 1));
  const int threads = core::workers_for(rows.size(), step, core::cpu_threads());
  core::run_workers(threads, [&](int thread) {
    const core::Range share = core::share_of(rows.size(), threads, thread);
    for (std::int64_t first = share.begin; first < share.end; first += step) {
      core::check_interrupt();
      work({rows.begin + first, rows.begin + std::min(first + step, share.end)});
    }
  });
}

}  // namespace griffin::models
