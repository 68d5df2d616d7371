#include "cli/curve/shared_operands.h"

#include "cli/messages.h"
#include "cli/read/reader.h"
#include "core/fail.h"

namespace griffin::cli {

SharedOperands::SharedOperands(const CurveCommand& command, const Ranks& ranks) {
  if (command.point) decode_point(digits_of(*command.point), point_.emplace().data());
  if (command.scalar_file == "-" && !ranks.is_alone()) {
    core::fail(command.is_job() ? "--scan-key-file" : "--scalar-file",
               "only one MPI rank gets standard input; give a file that all can reach");
  }
  const bool is_binary = command.input_format == Spelling::bin;
  if (command.scalar_file)
    read_scalar(*command.scalar_file, is_binary ? Spelling::hex64 : command.input_format);
}

void SharedOperands::read_scalar(const std::string& path, Spelling spelling) {
  Input input(path);
  const ReadOptions options{.scalar_name = "scalar", .spelling = spelling};
  const Portion portion{.bytes = 64 << 10};
  const std::unique_ptr<Reader> reader = open_reader(input, options, portion);
  Batch batch;
  for (std::int64_t first = reader->preamble().lines; !batch.is_last; first += batch.size()) {
    reader->read(batch, portion);
    for (std::int64_t line = 0; line < batch.size(); ++line) {
      if (batch.lines[line] != Line::row) continue;
      const std::string source = name_line(input, options, first + line);
      if (scalar() != nullptr) core::fail(source, "a second scalar, but the file must hold one");
      scalar_.reserve(ec::kScalarSize);
      std::copy_n(batch.scalar(line), ec::kScalarSize, scalar_.data());
      scalar_source_ = source;
    }
    if (batch.refusal) fail_at(input, options, {first + batch.refusal->line, batch.refusal->cause});
  }
  if (scalar() == nullptr) core::fail(input.name(), "there is no scalar in it");
  if (const std::string& note = reader->preamble().note; !note.empty())
    print_message(input.name() + ": " + note);
}

std::string SharedOperands::public_bytes() const {
  std::string bytes = point_ ? std::string(point_->begin(), point_->end()) : "";
  if (scalar() == nullptr) return bytes;
  std::array<std::uint8_t, ec::point_size(ec::Format::compressed)> key{};
  std::uint8_t status = 0;
  ec::public_keys(ConstTensorView(scalar(), DType::uint8, {1, ec::kScalarSize}),
                  TensorView(key.data(), DType::uint8, {1, std::ssize(key)}),
                  TensorView(&status, DType::uint8, {1}));
  return bytes.append(key.begin(), key.end());
}

ReadOptions read_options(const CurveCommand& command) {
  ReadOptions options{.has_point = command.operation != Operation::pubkeys && !command.point,
                      .has_scalar = !command.scalar_file,
                      .scalar_name = command.operation == Operation::pubkeys ? "key" : "scalar",
                      .spelling = command.input_format,
                      .point_format = command.point_format,
                      .point_column = command.point_column,
                      .scalar_column = command.scalar_column,
                      .kept_column = command.keep_column,
                      .delimiter = command.delimiter,
                      .has_header = command.has_header,
                      .marks_invalid = command.on_invalid == OnInvalid::mark};
  if (command.column)
    (options.has_scalar ? options.scalar_column : options.point_column) = command.column;
  return options;
}

}  // namespace griffin::cli
