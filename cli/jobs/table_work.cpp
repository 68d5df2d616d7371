#include "cli/jobs/table_work.h"

#include <algorithm>

#include "cli/jobs/old_output.h"
#include "cli/jobs/scan.h"
#include "cli/jobs/table_reader.h"

namespace griffin::cli {
namespace {

constexpr std::int64_t kCompressedSize = point_size(ec::Format::compressed);

/// A wrong signature is a result and no fault of the file, so it never stops the run.
class VerifyWork : public TableWork {
 public:
  VerifyWork(const CurveCommand& command, Plan& plan)
      : TableWork(command, plan,
                  {{"key", "", {33, 65, 32}},
                   command.job.scheme == Scheme::schnorr ? FieldSpec{"message", ""}
                                                         : FieldSpec{"digest", "", {32}},
                   {"signature", "", {ec::kSignatureSize}}}) {}

  void calculate(Item& item) override {
    TableBatch& batch = item.batch;
    auto& [keys, messages, signatures] = batch.fields;
    const bool is_schnorr = command_.job.scheme == Scheme::schnorr;
    // libsecp256k1 takes hybrid keys for ECDSA, and compressing would refuse them.
    for (std::int64_t row = 0; !is_schnorr && row < keys.rows(); ++row) {
      std::uint8_t& prefix = keys.bytes[keys.offsets[row]];
      if (keys[row].size() == kPointSlot && prefix == 6 + keys[row].back() % 2)
        prefix = kUncompressedPrefix;
    }
    const ConstTensorView key_view = view_of(keys, unify_points(keys));
    const ConstTensorView signature_view = view_of(signatures, ec::kSignatureSize);
    if (is_schnorr) {
      ec::verify_schnorr(key_view,
                         {messages.bytes.data(), DType::uint8, {std::ssize(messages.bytes)}},
                         {messages.offsets.data(), DType::int64, {std::ssize(messages.offsets)}},
                         signature_view, statuses(batch.rows()), plan_.options());
    } else {
      ec::verify_ecdsa(key_view, view_of(messages, ec::kHashSize), signature_view,
                       statuses(batch.rows()), plan_.options());
    }
    for (std::int64_t row = 0; row < batch.rows(); ++row) {
      if (status_[row] != ec::Status::ok) reject(batch, row, status_[row], /*marks=*/true);
    }
  }
};

class RecoverWork : public TableWork {
 public:
  RecoverWork(const CurveCommand& command, Plan& plan)
      : TableWork(
            command, plan,
            {{"digest", "", {ec::kHashSize}}, {"signature", "", {ec::kRecoverableSignatureSize}}}) {
  }

  void calculate(Item& item) override {
    TableBatch& batch = item.batch;
    const std::int64_t size = point_size(command_.options.format);
    keys_.resize(batch.rows() * size);
    ec::recover(view_of(batch.fields[0], ec::kHashSize),
                view_of(batch.fields[1], ec::kRecoverableSignatureSize),
                {keys_.data(), DType::uint8, {batch.rows(), size}}, statuses(batch.rows()),
                plan_.options());
    item.results.reserve(batch.size() * size);
    for (std::int64_t row = 0; row < batch.rows(); ++row) {
      if (status_[row] != ec::Status::ok &&
          !reject(batch, row, status_[row], spec_.options.marks_invalid))
        return;
      std::copy_n(&keys_[row * size], size, item.results.data() + batch.row_lines[row] * size);
    }
  }

 private:
  std::vector<std::uint8_t> keys_;
};

}  // namespace

std::unique_ptr<Work> make_table_work(const CurveCommand& command, const SharedOperands& shared,
                                      Plan& plan) {
  protect_inputs(command);
  if (command.operation == Operation::scan) return make_scan_work(command, shared, plan);
  if (command.operation == Operation::verify) return std::make_unique<VerifyWork>(command, plan);
  return std::make_unique<RecoverWork>(command, plan);
}

TableWork::TableWork(const CurveCommand& command, Plan& plan, std::vector<FieldSpec> fields,
                     bool has_groups)
    : command_(command),
      plan_(plan),
      spec_{std::move(fields), has_groups, read_options(command)},
      formatter_(command) {
  for (std::size_t i = 0; i < spec_.fields.size(); ++i)
    spec_.fields[i].column = command.job.columns[i].value();
}

std::unique_ptr<Reader> TableWork::open(Input& input) { return open_table(input, spec_); }

std::int64_t TableWork::unify_points(Field& points) {
  const std::int64_t width = std::ssize(points[0]);
  const auto differs = [width](std::int64_t begin, std::int64_t end) {
    return end - begin != width;
  };
  if (std::ranges::adjacent_find(points.offsets, differs) == points.offsets.end()) return width;

  std::vector<std::uint8_t> full;
  for (std::int64_t row = 0; row < points.rows(); ++row) {
    if (points[row].size() == kPointSlot) std::ranges::copy(points[row], std::back_inserter(full));
  }
  // A y must be checked before it is dropped. A wrong one leaves zeros, which are no point.
  const std::int64_t count = std::ssize(full) / kPointSlot;
  std::vector<std::uint8_t> compressed(count * kCompressedSize);
  std::vector<ec::Status> unused(count);
  ec::convert({full.data(), DType::uint8, {count, kPointSlot}}, ec::Format::compressed,
              {compressed.data(), DType::uint8, {count, kCompressedSize}},
              {unused.data(), DType::uint8, {count}});
  Field unified;
  for (std::int64_t row = 0, next = 0; row < points.rows(); ++row) {
    std::span<const std::uint8_t> point = points[row];
    if (point.size() == kPointSlot)
      point = std::span(compressed).subspan(next++ * kCompressedSize, kCompressedSize);
    if (point.size() < kCompressedSize) unified.bytes.push_back(kEvenPrefix);
    std::ranges::copy(point, std::back_inserter(unified.bytes));
    unified.offsets.push_back(std::ssize(unified.bytes));
  }
  points = std::move(unified);
  return kCompressedSize;
}

TensorView TableWork::statuses(std::int64_t rows) {
  status_.resize(rows);
  return {status_.data(), DType::uint8, {rows}};
}

bool TableWork::reject(TableBatch& batch, std::int64_t row, ec::Status status, bool marks) {
  const std::int64_t line = batch.row_lines[row];
  if (!marks) {
    batch.lines.resize(line);
    batch.refusal = {line, to_string(status)};
    return false;
  }
  batch.lines[line] = Line::invalid;
  if (!batch.first_invalid || line < batch.first_invalid->line)
    batch.first_invalid = {line, to_string(status)};
  return true;
}

}  // namespace griffin::cli
