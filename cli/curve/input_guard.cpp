#include "cli/curve/input_guard.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <optional>

#include "cli/curve/shared_operands.h"
#include "cli/read/formats.h"
#include "cli/read/looks.h"
#include "cli/read/masked.h"
#include "cli/read/reader.h"
#include "core/atomic_file.h"
#include "core/fail.h"
#include "core/secret.h"

namespace griffin::cli {
namespace {

/// Scalars and x coordinates, of 32 bytes each.
using Values = std::vector<const std::uint8_t*>;

std::optional<struct stat> regular_file(const std::string& path, int stream) {
  struct stat status {};
  const bool exists = (path == "-" ? fstat(stream, &status) : stat(path.c_str(), &status)) == 0;
  // A shell keeps a here-document in a file with no name.
  return exists && S_ISREG(status.st_mode) && status.st_nlink > 0 ? std::optional(status)
                                                                  : std::nullopt;
}

/// Points count only from a pipe: a chain of tweaks may well replace a copy of its input.
template <class Visit>
void for_each_value(const Batch& batch, std::int64_t line, const ReadOptions& options,
                    bool with_points, const Visit& visit) {
  if (batch.lines[line] != Line::row) return;
  if (options.has_scalar) visit(batch.scalars.data() + line * ec::kScalarSize);
  if (options.has_point && with_points) visit(batch.points.data() + line * kPointSlot + 1);
}

bool holds_any(const Batch& batch, const ReadOptions& options, bool with_points,
               const Values& wanted) {
  int matches = 0;
  for (std::int64_t line = 0; line < batch.size() && !wanted.empty(); ++line) {
    for_each_value(batch, line, options, with_points, [&](const std::uint8_t* value) {
      for (const std::uint8_t* const other : wanted) {
        std::uint8_t difference = 0;
        for (std::int64_t i = 0; i < ec::kScalarSize; ++i) difference |= value[i] ^ other[i];
        matches |= int{difference == 0};
      }
    });
  }
  return core::declassified(matches) != 0;
}

}  // namespace

bool could_have_fed_a_pipe(const CurveCommand& command) {
  const std::string& path = command.output;
  const std::optional<struct stat> old = regular_file(path, STDOUT_FILENO);
  if (!old) return false;
  std::vector<std::string> inputs = command.inputs;
  if (command.scalar_file) inputs.push_back(*command.scalar_file);
  bool is_piped = false;
  for (const std::string& input : inputs) {
    const std::optional<struct stat> file = regular_file(input, STDIN_FILENO);
    is_piped = is_piped || !file;
    if (file && file->st_dev == old->st_dev && file->st_ino == old->st_ino) {
      core::fail(path == "-" ? "standard output" : path,
                 "this file is also an input, which would be lost");
    }
  }
  return is_piped;
}

InputGuard::InputGuard(const CurveCommand& command)
    : command_(command), input_(read_options(command)), is_piped_(could_have_fed_a_pipe(command)) {
  const std::string& path = command.output;
  const std::optional<struct stat> old = regular_file(path, STDOUT_FILENO);
  if (!old) return;
  if (path == "-" || !core::AtomicFile::can_replace(path) || access(path.c_str(), R_OK) != 0)
    return;

  SecretBuffer buffer;
  buffer.reserve(kSampleSize);
  const std::string_view start(buffer.text(), Input(path).read({buffer.text(), kSampleSize}));
  const bool is_short = std::ssize(start) < ec::kScalarSize;
  const bool is_understood =
      !identify_format(start, /*is_text=*/false) &&
      (is_short || looks_like_text(start) ? plan_text(start) : plan_binary(start, old->st_size));
  if (is_piped_ && !is_understood) {
    core::fail(path,
               "this file could hold the piped input, and is no earlier result; to replace it, "
               "remove it first");
  }
}

bool InputGuard::plan_binary(std::string_view start, std::int64_t size) {
  const bool has_rows = input_.spelling == Spelling::bin;
  readings_.push_back(has_rows ? input_ : ReadOptions{.spelling = Spelling::bin});
  const auto fits = [&](ec::Format format) { return size % ec::point_size(format) == 0; };
  // X-only results look like any other bytes, so they are expected only from the same options.
  return (fits(ec::Format::compressed) && has_at(start, 0, "\2", /*ignored_bits=*/1)) ||
         (fits(ec::Format::uncompressed) && has_at(start, 0, "\4")) ||
         (command_.output_format == OutputFormat::bin && fits(command_.options.format));
}

bool InputGuard::plan_text(std::string_view start) {
  Masked masked;
  std::string_view lines = masked.assign(start, Spelling::hex);
  if (lines.size() == kSampleSize) lines = lines.substr(0, lines.rfind('\n'));
  bool has_other_values = false;
  std::optional<ReadOptions> results;
  while (!lines.empty()) {
    const std::string_view line = lines.substr(0, lines.find('\n'));
    lines.remove_prefix(std::min(line.size() + 1, lines.size()));
    const std::size_t id_end = line.rfind("\",");
    const std::string_view value = line.substr(id_end == std::string_view::npos ? 0 : id_end + 2);
    if (is_hex(value) && is_point(value)) {
      const bool could_be_scalar = value.size() == kScalarDigits;
      results = {.has_point = !could_be_scalar, .has_scalar = could_be_scalar};
      if (value.size() < line.size()) results->point_column = results->scalar_column = "2";
      (could_be_scalar ? results->point_column : results->scalar_column).reset();
    } else if (value != "invalid") {
      has_other_values = has_other_values || holds_long_value(line);
    }
  }
  if (results && (results->has_scalar || (is_piped_ && input_.has_point)))
    readings_.push_back(*results);
  if (results && !has_other_values) return true;
  // A filter may have changed the columns on the way.
  const bool is_text = input_.spelling != Spelling::bin;
  if (is_text) readings_.push_back(input_);
  readings_.push_back({.spelling = is_text ? input_.spelling : Spelling::hex64});
  return !has_other_values;
}

void InputGuard::check(const Batch& batch, const std::uint8_t* shared_scalar) {
  if (!readings_.empty()) {
    Values values;
    for (std::int64_t line = 0; line < batch.size() && values.empty(); ++line) {
      for_each_value(batch, line, input_, is_piped_, [&](auto* value) { values.push_back(value); });
    }
    if (values.empty()) return;
    if (shared_scalar != nullptr) values.push_back(shared_scalar);
    search_old_file(values);
  }
  refuse_if(holds_any(batch, input_, is_piped_, end_values_));
}

void InputGuard::search_old_file(const Values& values) {
  constexpr std::int64_t kMostEndValues = 4;
  ends_.reserve(kMostEndValues * ec::kScalarSize);
  for (ReadOptions& options : std::exchange(readings_, {})) {
    options.marks_invalid = true;
    options.kept_column.reset();
    Input old(command_.output);
    std::unique_ptr<Reader> reader;
    try {
      reader = open_reader(old, options);
    } catch (const Error&) {
      continue;  // It has no rows of this kind.
    }
    // The first row's values stay, and each later row's replace those after them.
    std::size_t kept = 0;
    for (Batch batch; !batch.is_last && !batch.refusal;) {
      reader->read(batch, {});
      refuse_if(holds_any(batch, options, is_piped_, values));
      for (std::int64_t line = 0; line < batch.size(); ++line) {
        if (batch.lines[line] == Line::row) end_values_.resize(kept);
        for_each_value(batch, line, options, is_piped_, [&](const std::uint8_t* value) {
          std::uint8_t* const copy = ends_.data() + end_values_.size() * ec::kScalarSize;
          std::copy_n(value, ec::kScalarSize, copy);
          end_values_.push_back(copy);
        });
        if (kept == 0 && batch.lines[line] == Line::row) kept = end_values_.size();
      }
    }
    if (kept > 0) return;
  }
}

void InputGuard::refuse_if(bool holds_input) const {
  if (holds_input) core::fail(command_.output, "this file holds the input, which would be lost");
}

}  // namespace griffin::cli
