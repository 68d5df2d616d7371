#include "bench/nn/checked_output.h"

#include <algorithm>

#include "core/fail.h"

namespace griffin::bench {
namespace {

using reference::HostMatrix;

constexpr std::int64_t kSampledRows = 8;

}  // namespace

std::vector<std::int64_t> sample_indices(std::int64_t size, std::int64_t most) {
  std::vector<std::int64_t> sample(std::min(size, most));
  const std::int64_t last = std::ssize(sample) - 1;
  for (std::int64_t i = 1; i <= last; ++i) sample[i] = i * (size - 1) / last;
  return sample;
}

Buffer upload(std::initializer_list<std::reference_wrapper<const HostMatrix>> matrices,
              Device device) {
  std::int64_t bytes = 0;
  for (const HostMatrix& matrix : matrices) bytes += std::ssize(matrix.bytes);
  Buffer buffer(bytes, device);
  auto* next = static_cast<std::byte*>(buffer.data());
  for (const HostMatrix& matrix : matrices) {
    copy(matrix.view(), {next, matrix.dtype, matrix.view().shape, device});
    next += matrix.bytes.size();
  }
  synchronize(device);
  return buffer;
}

CheckedOutput::CheckedOutput(const HostMatrix& input, const std::function<Rows(const Rows&)>& layer,
                             Device device)
    : sampled_rows_(sample_indices(input.rows, kSampledRows)),
      expected_(layer(reference::exact_rows(input, sampled_rows_))),
      dtype_(input.dtype),
      shape_{input.rows, std::ssize(expected_.front())},
      memory_(shape_[0] * shape_[1] * element_size(dtype_), device) {}

void CheckedOutput::verify(std::string_view benchmark, std::string_view name, const Work& work) {
  HostMatrix result{dtype_, shape_[0], shape_[1]};
  std::ranges::fill(result.bytes, std::byte{0xff});
  copy(result.view(), view());
  work({});
  copy(view(), result.view());
  synchronize(device());
  const std::string mismatches = reference::find_mismatches(result, expected_, sampled_rows_);
  if (!mismatches.empty()) core::fail("bench", "{} by {}: {}", benchmark, name, mismatches);
}

std::string CheckedOutput::verified() const {
  return fmt::format("{} of {} rows against float64", sampled_rows_.size(), shape_[0]);
}

}  // namespace griffin::bench
