#include "models/io/safetensors.h"

#include <algorithm>
#include <bit>

#include "core/cpu.h"
#include "core/fail.h"
#include "core/interrupt.h"
#include "core/json.h"
#include "core/partition.h"
#include "models/io/convert.h"

namespace griffin::models {
namespace {

using core::Json;

static_assert(std::endian::native == std::endian::little, "The format is little-endian.");

constexpr std::int64_t kLengthBytes = 8;

/// What a thread reads at a time stays in its cache until it is converted.
constexpr std::int64_t kPieceElements = 1 << 16;

std::string read_header(const File& file) {
  std::uint64_t length = 0;
  file.read(0, kLengthBytes, &length);
  if (length == std::bit_cast<std::uint64_t>(std::array{'v', 'e', 'r', 's', 'i', 'o', 'n', ' '})) {
    core::fail(ErrorCode::invalid_data, kLoad,
               "{} is a Git LFS pointer: fetch the file with `git lfs pull`", file.name());
  }
  if (length > core::kMostJsonBytes) {
    core::fail(ErrorCode::invalid_data, kLoad,
               "{} has a header of {} bytes, which is over the limit of 100 MB", file.name(),
               length);
  }
  const auto bytes = static_cast<std::int64_t>(length);
  if (bytes > file.size() - kLengthBytes) {
    core::fail(ErrorCode::invalid_data, kLoad,
               "{} is truncated: it has {} bytes, but its header alone takes {}", file.name(),
               file.size(), kLengthBytes + bytes);
  }
  std::string header(bytes, '\0');
  file.read(kLengthBytes, bytes, header.data());
  return header;
}

std::optional<DType> dtype_named(std::string_view name) {
  if (name == "F32") return DType::float32;
  if (name == "F16") return DType::float16;
  if (name == "BF16") return DType::bfloat16;
  return std::nullopt;
}

/// Zero for a type that is never read.
std::int64_t element_bytes(const StoredTensor& tensor) {
  if (tensor.dtype) return element_size(*tensor.dtype);
  if (tensor.type_name == "I32") return 4;
  return tensor.type_name == "I8" || tensor.type_name == "F8_E4M3" ? 1 : 0;
}

bool fills_its_bytes(const StoredTensor& tensor) {
  if (std::ranges::count(tensor.shape, 0) > 0) return tensor.bytes == 0;
  std::int64_t bytes = element_bytes(tensor);
  for (const std::int64_t extent : tensor.shape) {
    if (__builtin_mul_overflow(bytes, extent, &bytes)) return false;
  }
  return bytes == tensor.bytes;
}

StoredTensor describe(const Json& entry, const std::shared_ptr<const File>& file,
                      std::int64_t data_start) {
  StoredTensor tensor;
  tensor.file = file;
  tensor.type_name = entry["dtype"].text();
  tensor.dtype = dtype_named(tensor.type_name);
  for (const Json& extent : entry["shape"].items()) {
    tensor.shape.push_back(extent.integer(0, INT64_MAX));
  }
  const std::vector<Json> offsets = entry["data_offsets"].items();
  if (offsets.size() != 2) entry["data_offsets"].refuse("must hold a start and an end");
  const std::int64_t begin = offsets[0].integer(0, INT64_MAX);
  const std::int64_t end = offsets[1].integer(begin, INT64_MAX);
  if (end > file->size() - data_start) {
    offsets[1].refuse(
        fmt::format("the data has {} bytes: the file is truncated, or the offsets are outside it",
                    file->size() - data_start));
  }
  tensor.offset = data_start + begin;
  tensor.bytes = end - begin;
  if (element_bytes(tensor) > 0 && !fills_its_bytes(tensor)) {
    offsets[1].refuse(fmt::format("{} bytes do not fit the tensor's type and shape", tensor.bytes));
  }
  return tensor;
}

/// The format demands it, and it catches a damaged offset that still lies within the file.
void check_tensors_cover_data(const StoredTensors& tensors, const File& file,
                              std::int64_t data_start) {
  std::vector<std::pair<std::int64_t, std::int64_t>> spans{{file.size(), 0}};
  for (const auto& [name, tensor] : tensors) spans.emplace_back(tensor.offset, tensor.bytes);
  std::ranges::sort(spans);
  std::int64_t covered = data_start;
  for (const auto& [offset, bytes] : spans) {
    if (offset != covered) {
      core::fail(ErrorCode::invalid_data, kLoad,
                 "{}: the tensors' offsets {} at byte {} of the data", file.name(),
                 offset < covered ? "overlap" : "leave a gap",
                 std::min(offset, covered) - data_start);
    }
    covered += bytes;
  }
}

}  // namespace

StoredTensors open_safetensors(const std::filesystem::path& path) {
  const auto file = std::make_shared<const File>(path);
  const std::string text = read_header(*file);
  const Json header = Json::parse(kLoad, text, "the header of " + file->name());
  const std::int64_t data_start = kLengthBytes + std::ssize(text);
  StoredTensors tensors;
  for (const std::string& name : header.keys()) {
    core::check_interrupt();
    if (name != "__metadata__") tensors.emplace(name, describe(header[name], file, data_start));
  }
  check_tensors_cover_data(tensors, *file, data_start);
  return tensors;
}

StoredTensor StoredTensor::slice(core::Range rows) const {
  const std::int64_t row_bytes = bytes / shape[0];
  StoredTensor part = *this;
  part.shape[0] = rows.size();
  part.bytes = rows.size() * row_bytes;
  part.offset += rows.begin * row_bytes;
  return part;
}

std::vector<std::uint8_t> StoredTensor::read_bytes() const {
  std::vector<std::uint8_t> contents(bytes);
  file->read(offset, bytes, contents.data());
  return contents;
}

void StoredTensor::read(DType as, void* destination) const {
  const std::int64_t stored_size = element_size(dtype.value());
  const std::int64_t count = bytes / stored_size;
  const int threads = core::workers_for(count, kPieceElements, core::cpu_threads());
  core::run_workers(threads, [&](int thread) {
    const core::Range share = core::share_of(count, threads, thread);
    std::vector<std::byte> piece(
        as == dtype ? 0 : std::min(share.size(), kPieceElements) * stored_size);
    for (std::int64_t first = share.begin; first < share.end; first += kPieceElements) {
      core::check_interrupt();
      const std::int64_t elements = std::min(kPieceElements, share.end - first);
      void* const place = static_cast<std::byte*>(destination) + first * element_size(as);
      file->read(offset + first * stored_size, elements * stored_size,
                 as == dtype ? place : piece.data());
      if (as != dtype) convert(piece.data(), *dtype, elements, place, as);
    }
  });
}

bool have_same_values(const StoredTensor& first, const StoredTensor& second) {
  if (first.type_name != second.type_name || first.bytes != second.bytes) return false;
  const auto piece_of = [](const StoredTensor& tensor, std::int64_t start) {
    std::string piece(std::min(kPieceElements, tensor.bytes - start), '\0');
    tensor.file->read(tensor.offset + start, std::ssize(piece), piece.data());
    return piece;
  };
  for (std::int64_t start = 0; start < first.bytes; start += kPieceElements) {
    core::check_interrupt();
    if (piece_of(first, start) != piece_of(second, start)) return false;
  }
  return true;
}

}  // namespace griffin::models
