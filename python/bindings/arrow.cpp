#include "arrow.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "fail.h"

namespace griffin::python {
namespace {

template <class T>
T* contents_of(nb::handle capsule, const char* name) {
  void* const pointer = PyCapsule_GetPointer(capsule.ptr(), name);
  if (pointer == nullptr) throw nb::python_error();
  return static_cast<T*>(pointer);
}

template <class Integer>
std::int64_t integer_at(const std::uint8_t* buffer, std::int64_t index) {
  Integer value = 0;
  std::memcpy(&value, buffer + index * sizeof(value), sizeof(value));
  return value;
}

}  // namespace

struct ArrowColumn::Schema {
  const char *format, *name, *metadata;
  std::int64_t flags, n_children;
  void *children, *dictionary;
  void (*release)(Schema*);
  void* private_data;
};

struct ArrowColumn::Stream {
  int (*get_schema)(Stream*, Schema*);
  int (*get_next)(Stream*, Chunk*);
};

bool ArrowColumn::is_one(nb::handle object) {
  return nb::hasattr(object, "__arrow_c_array__") || nb::hasattr(object, "__arrow_c_stream__");
}

ArrowColumn::ArrowColumn(const char* operation, const char* name, nb::handle object) {
  if (nb::hasattr(object, "__arrow_c_array__")) {
    read_array(object);
  } else if (!read_stream(object)) {
    fail(operation, "{} is an Arrow stream that failed", name);
  }
  constexpr std::array kVariable{"n", "z", "Z", "vz", "u", "U", "vu"};
  if (format_.starts_with("w:")) {
    fixed_size_ = std::stoll(format_.substr(2));
  } else if (std::ranges::find(kVariable, format_) == kVariable.end()) {
    throw nb::type_error(
        fmt::format("{}: {} has the Arrow format '{}', but must be one column of binary or string",
                    operation, name, format_)
            .c_str());
  }
  for (const Chunk& chunk : chunks_) size_ += chunk.length;
}

void ArrowColumn::read_array(nb::handle object) {
  const nb::object capsules = object.attr("__arrow_c_array__")();
  format_ = contents_of<Schema>(capsules[0], "arrow_schema")->format;
  auto* const given = contents_of<Chunk>(capsules[1], "arrow_array");
  std::memcpy(static_cast<void*>(&chunks_.emplace_back()), static_cast<void*>(given),
              sizeof(Chunk));
  given->release = nullptr;  // That is how the interface moves one.
}

bool ArrowColumn::read_stream(nb::handle object) {
  const nb::object capsule = object.attr("__arrow_c_stream__")();
  auto* const stream = contents_of<Stream>(capsule, "arrow_array_stream");
  Schema schema{};
  if (stream->get_schema(stream, &schema) != 0) return false;
  format_ = schema.format;
  schema.release(&schema);
  while (stream->get_next(stream, &chunks_.emplace_back()) == 0) {
    if (chunks_.back().release != nullptr) continue;
    chunks_.pop_back();
    return true;
  }
  return false;
}

std::optional<ArrowColumn::Value> ArrowColumn::packed() const {
  if (fixed_size_ < 0 || size_ == 0 || chunks_.size() != 1) return std::nullopt;
  const Chunk& chunk = chunks_.front();
  // A count of -1 means that nobody has counted.
  for (std::int64_t i = 0; chunk.null_count != 0 && i < size_; ++i) {
    if (!value(chunk, chunk.offset + i)) return std::nullopt;
  }
  return Value(chunk.buffers[1] + chunk.offset * fixed_size_, size_ * fixed_size_);
}

std::optional<ArrowColumn::Value> ArrowColumn::value(const Chunk& chunk, std::int64_t index) const {
  if (format_[0] == 'n') return std::nullopt;
  const std::uint8_t* const validity = chunk.buffers[0];
  if (validity != nullptr && (validity[index / 8] >> index % 8 & 1) == 0) return std::nullopt;
  const std::uint8_t* const first = chunk.buffers[1];
  if (fixed_size_ >= 0) return Value(first + index * fixed_size_, fixed_size_);
  if (format_[0] == 'v') {
    // A view is its size, and then up to 12 bytes, or else a prefix, a buffer and an offset.
    const auto field = [&](int i) { return integer_at<std::int32_t>(first, 4 * index + i); };
    return Value(field(0) <= 12 ? first + 16 * index + 4 : chunk.buffers[2 + field(2)] + field(3),
                 field(0));
  }
  const auto offset =
      format_[0] == 'Z' || format_[0] == 'U' ? integer_at<std::int64_t> : integer_at<std::int32_t>;
  return Value(chunk.buffers[2] + offset(first, index),
               chunk.buffers[2] + offset(first, index + 1));
}

}  // namespace griffin::python
