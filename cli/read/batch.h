#pragma once

#include <vector>

#include "cli/read/values.h"
#include "cli/secret_buffer.h"

namespace griffin::cli {

enum class Line : std::uint8_t {
  row = 0,
  invalid,        ///< A row that gets a mark in place of a result.
  empty,          ///< Skipped, though it may be a NULL.
  skipped,        ///< A comment, a footer, or the rest of a row that runs over several lines.
  commented_row,  ///< Skipped too, though it looks like a row: its # could start an ID.
};

struct Refusal {
  std::int64_t line = 0;  ///< Within the batch, from 0.
  std::string cause;
};

/// Successive lines of input. Each has a slot in every array, whether or not it holds a row, so
/// threads know where to write before they have parsed anything.
struct Batch {
  struct IdPlace {
    std::uint32_t offset = 0;
    std::uint32_t size = 0;
  };

  std::vector<Line> lines;
  SecretBuffer points;   ///< kPointSlot bytes a line, if rows have a point.
  SecretBuffer scalars;  ///< kScalarSize bytes a line, if rows have a scalar.
  SecretBuffer id_text;  ///< The kept column, if there is one.
  std::vector<IdPlace> id_places;

  std::optional<Refusal> first_invalid;   ///< Of the rows that are marked.
  std::optional<Refusal> first_risky_id;  ///< That is copied, though it could be a key.
  std::optional<Refusal> refusal;         ///< What ends the run, after the lines that are here.
  bool could_be_swapped = false;          ///< Nothing tells its x-only points from its scalars.
  bool is_last = false;                   ///< Of the input, or of the part that is being read.

  [[nodiscard]] std::int64_t size() const { return std::ssize(lines); }
  [[nodiscard]] std::uint8_t* point(std::int64_t line) { return points.data() + line * kPointSlot; }
  [[nodiscard]] std::uint8_t* scalar(std::int64_t line) {
    return scalars.data() + line * ec::kScalarSize;
  }
  [[nodiscard]] std::string_view id(std::int64_t line) const {
    return {id_text.text() + id_places[line].offset, id_places[line].size};
  }

  /// Whether every line is a valid row.
  [[nodiscard]] bool is_dense() const {
    std::uint8_t any = 0;
    for (const Line line : lines) any |= static_cast<std::uint8_t>(line);
    return any == 0;
  }
};

}  // namespace griffin::cli
