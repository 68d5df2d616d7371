/// Columns of bytes or text, read where they lie through Arrow's C data interface. PyArrow and
/// Polars both speak it, and neither is imported.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string>

namespace griffin::python {

namespace nb = nanobind;

class ArrowColumn {
 public:
  using Value = std::span<const std::uint8_t>;

  static bool is_one(nb::handle object);

  /// Raises TypeError unless its type is binary or string.
  ArrowColumn(const char* operation, const char* name, nb::handle object);

  [[nodiscard]] std::int64_t size() const { return size_; }
  [[nodiscard]] bool is_text() const { return format_.ends_with('u') || format_ == "U"; }

  /// All the values in a row, if they have a fixed size, lie in one piece, and none is null.
  [[nodiscard]] std::optional<Value> packed() const;

  /// Calls `visit` with each value, or with nothing for a null.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (const Chunk& chunk : chunks_) {
      for (std::int64_t i = 0; i < chunk.length; ++i) visit(value(chunk, chunk.offset + i));
    }
  }

 private:
  /// The interface's ArrowArray.
  struct Chunk {
    Chunk() = default;
    Chunk(const Chunk&) = delete;
    Chunk& operator=(const Chunk&) = delete;
    ~Chunk() {
      if (release != nullptr) release(this);
    }

    std::int64_t length = 0, null_count = 0, offset = 0, n_buffers = 0, n_children = 0;
    const std::uint8_t** buffers = nullptr;
    void* children = nullptr;
    void* dictionary = nullptr;
    void (*release)(Chunk*) = nullptr;
    void* private_data = nullptr;
  };
  struct Schema;
  struct Stream;

  void read_array(nb::handle object);
  bool read_stream(nb::handle object);
  [[nodiscard]] std::optional<Value> value(const Chunk& chunk, std::int64_t index) const;

  std::string format_;
  std::int64_t fixed_size_ = -1;
  std::int64_t size_ = 0;
  std::deque<Chunk> chunks_;
};

}  // namespace griffin::python
