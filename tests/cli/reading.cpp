#include "reading.h"

#include <sys/mman.h>

#include <stdexcept>

#include "cli/read/record.h"
#include "griffin/error.h"

namespace griffin::test {
namespace {

using cli::Line;

std::string hex(const std::uint8_t* data, std::int64_t size) {
  std::string digits;
  for (std::int64_t i = 0; i < 2 * size; ++i) {
    digits += "0123456789abcdef"[data[i / 2] >> (i % 2 == 0 ? 4 : 0) & 0xf];
  }
  return digits;
}

std::string describe_row(cli::Batch& batch, std::int64_t line, const cli::ReadOptions& options) {
  if (batch.lines[line] == Line::commented_row) return "commented";
  std::string row = options.kept_column ? std::string(batch.id(line)) + "|" : "";
  if (batch.lines[line] == Line::invalid) return row + "invalid";
  if (options.has_point)
    row += hex(batch.point(line), point_size(cli::format_of(batch.point(line))));
  if (options.operands() == 2) row += '|';
  return options.has_scalar ? row + hex(batch.scalar(line), ec::kScalarSize) : row;
}

/// Returns false after a refusal.
bool read_part(cli::Reader& reader, const cli::ReadOptions& options, const cli::Portion& portion,
               std::int64_t& first_line, Reading& reading) {
  for (cli::Batch batch; !batch.is_last; first_line += batch.size()) {
    reader.read(batch, portion);
    for (std::int64_t line = 0; line < batch.size(); ++line) {
      if (batch.lines[line] == Line::skipped || batch.lines[line] == Line::empty) continue;
      reading.rows.push_back(describe_row(batch, line, options));
      reading.lines.push_back(first_line + line + 1);
    }
    if (!batch.refusal) continue;
    reading.error = "line " + std::to_string(first_line + batch.refusal->line + 1) + ": " +
                    batch.refusal->cause;
    // When the layout is in doubt, the rows of the batch are withheld, however many it has.
    if (reading.error.find("--") != std::string::npos &&
        reading.error.find("--input-format") == std::string::npos) {
      reading.rows.clear();
      reading.lines.clear();
    }
    return false;
  }
  return true;
}

}  // namespace

Reading read_file(std::string_view contents, const cli::ReadOptions& options,
                  const cli::Portion& portion, std::int64_t part_size) {
  const core::Descriptor file(memfd_create("keys", 0));
  const std::int64_t size = std::ssize(contents);
  if (write(file.number(), contents.data(), size) != size)
    throw std::runtime_error("no memory file");
  cli::Input input("/proc/self/fd/" + std::to_string(file.number()));
  Reading reading;
  try {
    const std::unique_ptr<cli::Reader> reader = open_reader(input, options, portion);
    reading.notes = reader->preamble().note;
    std::int64_t line = reader->preamble().lines;
    if (part_size == 0) read_part(*reader, options, portion, line, reading);
    for (std::int64_t start = reader->preamble().size; part_size > 0 && start < size;
         start += part_size) {
      reader->select({start, std::min(start + part_size, size)});
      if (!read_part(*reader, options, portion, line, reading)) break;
    }
  } catch (const Error& error) {
    reading.error = std::string(error.what()).substr(input.name().size() + 2);
  }
  return reading;
}

cli::Portion tiny_portion(std::int64_t bytes, std::size_t piece) {
  return {.lines = cli::kMostLinesInARow + 1, .bytes = bytes, .piece = piece};
}

std::string utf16(std::string_view utf8, bool is_big_endian) {
  std::string text;
  for (std::size_t i = 0; i < utf8.size();) {
    const auto lead = static_cast<unsigned char>(utf8[i++]);
    const int more = lead < 0x80 ? 0 : lead < 0xe0 ? 1 : 2;
    unsigned unit = more == 0 ? lead : lead & 0x3f >> more;
    for (int k = 0; k < more; ++k) unit = unit << 6 | (utf8[i++] & 0x3f);
    text += static_cast<char>(is_big_endian ? unit >> 8 : unit);
    text += static_cast<char>(is_big_endian ? unit : unit >> 8);
  }
  return text;
}

std::string bytes(std::string_view hex) {
  std::string packed;
  for (std::size_t i = 0; i < hex.size(); i += 2) {
    packed += static_cast<char>(std::stoi(std::string(hex.substr(i, 2)), nullptr, 16));
  }
  return packed;
}

}  // namespace griffin::test
