// griffin scan. A row holds a tweak and any number of outputs, and successive rows with one tweak
// are one transaction. It writes a line for each payment.
#include "cli/jobs/scan.h"

#include <algorithm>
#include <unordered_map>

#include "cli/simd.h"
#include "core/fail.h"
#include "core/wipe_guard.h"

namespace griffin::cli {
namespace {

constexpr std::int64_t kOutputSize = point_size(ec::Format::xonly);

/// The first row that holds one output of a transaction whose other outputs came earlier, with
/// other rows between them. Scanned apart, a second payment in it would be missed.
std::optional<std::int64_t> find_stray_row(const TableBatch& batch,
                                           const std::vector<std::int64_t>& first_rows) {
  const Field& outputs = batch.fields[1];
  std::unordered_map<std::string_view, std::int64_t> seen;
  for (const std::int64_t row : std::span(first_rows).first(first_rows.size() - 1)) {
    if (outputs[row].size() != kOutputSize) continue;
    const std::span<const std::uint8_t> tweak = batch.fields[0][row];
    const std::string_view key(reinterpret_cast<const char*>(tweak.data()), tweak.size());
    const std::int64_t earlier = seen.try_emplace(key, row).first->second;
    if (!std::ranges::equal(outputs[earlier], outputs[row])) return row;
  }
  return std::nullopt;
}

class ScanWork : public TableWork {
 public:
  ScanWork(const CurveCommand& command, const SharedOperands& shared, Plan& plan)
      : TableWork(command, plan, {{"tweak", "", {33, 65}}, {"output", "", {kOutputSize}, true}},
                  /*has_groups=*/true),
        scan_key_(shared.scalar(), DType::uint8, {ec::kScalarSize}),
        spend_key_(shared.point(), DType::uint8, {point_size(format_of(shared.point()))}) {
    offsets_ = {0};
    scan({nullptr, DType::uint8, {0, kPointSlot}}, {}, {});  // It checks the keys.
  }

  void calculate(Item& item) override {
    TableBatch& batch = item.batch;
    const std::int64_t width = unify_points(batch.fields[0]);
    gather_transactions(batch);
    ec::Payments payments =
        scan({tweaks_.data(), DType::uint8, {std::ssize(tweaks_) / width, width}},
             command_.job.labels, plan_.options(), batch.fields[1].bytes);
    const core::WipeGuard guard(payments.tweaks.data(),
                                std::ssize(payments.tweaks) * ec::kScalarSize);
    judge(batch);
    spell(payments, item);
  }

  Formatted format(const Item& item) override {
    Tally tally = formatter_.measure(item.batch, {0, item.batch.size()});
    tally.bytes = item.result_bytes;
    return {{item.results.text(), static_cast<std::size_t>(item.result_bytes)}, tally};
  }

 private:
  ec::Payments scan(const ConstTensorView& tweaks, std::span<const std::uint32_t> labels,
                    const ec::Options& options, std::span<const std::uint8_t> outputs = {}) {
    return ec::scan_silent_payments(
        tweaks, {outputs.data(), DType::uint8, {offsets_.back(), kOutputSize}},
        {offsets_.data(), DType::int64, {std::ssize(offsets_)}}, scan_key_, spend_key_, labels,
        statuses(tweaks.shape[0]), options);
  }

  void gather_transactions(const TableBatch& batch) {
    const Field& tweaks = batch.fields[0];
    tweaks_.clear();
    first_rows_.clear();
    offsets_.clear();
    for (std::int64_t row = 0; row <= batch.rows(); ++row) {
      const bool is_end = row == batch.rows();
      if (!is_end && row > 0 && std::ranges::equal(tweaks[row], tweaks[row - 1])) continue;
      if (!is_end) std::ranges::copy(tweaks[row], std::back_inserter(tweaks_));
      first_rows_.push_back(row);
      offsets_.push_back(batch.fields[1].offsets[row] / kOutputSize);
    }
  }

  void judge(TableBatch& batch) const {
    const std::optional<std::int64_t> stray = find_stray_row(batch, first_rows_);
    for (std::size_t i = 0; i < status_.size(); ++i) {
      if (first_rows_[i] == stray) {
        batch.lines.resize(batch.row_lines[*stray]);
        batch.refusal = {
            batch.size(),
            "this tweak came before, with other rows between; sort the rows by transaction"};
        return;
      }
      for (std::int64_t row = first_rows_[i];
           status_[i] != ec::Status::ok && row < first_rows_[i + 1]; ++row) {
        if (!reject(batch, row, status_[i], spec_.options.marks_invalid)) return;
      }
    }
  }

  /// Each as the ID if one is kept, the output, the label if it has one, and the spending tweak.
  void spell(const ec::Payments& payments, Item& item) const {
    constexpr std::int64_t kLongestWithoutId = 2 * (2 * kOutputSize + 1) + 11;
    const TableBatch& batch = item.batch;
    const Field& outputs = batch.fields[1];
    for (std::size_t i = 0; i < payments.outputs.size(); ++i) {
      const std::int64_t start = payments.outputs[i] * kOutputSize;
      const auto row =
          std::ranges::upper_bound(outputs.offsets, start) - outputs.offsets.begin() - 1;
      if (batch.row_lines[row] >= batch.size()) return;  // It is past a refusal.
      const std::string_view id = command_.keep_column ? batch.id(batch.row_lines[row]) : "";
      item.results.reserve(item.result_bytes + quoted_size(id) + kLongestWithoutId, Device::cpu(),
                           item.result_bytes);
      char* out = item.results.text() + item.result_bytes;
      if (command_.keep_column) out = quote(id, out);
      simd::encode_hex_lines(std::span(outputs.bytes).subspan(start, kOutputSize), kOutputSize,
                             out);
      const std::int64_t label = payments.labels[i];
      out = fmt::format_to(out + 2 * kOutputSize, ",{},",
                           label == ec::kNoLabel ? "" : std::to_string(label));
      simd::encode_hex_lines(payments.tweaks[i], ec::kScalarSize, out);
      item.result_bytes = out + kScalarDigits + 1 - item.results.text();
    }
  }

  ConstTensorView scan_key_;
  ConstTensorView spend_key_;
  // A transaction each. The last two also have an end.
  std::vector<std::uint8_t> tweaks_;
  std::vector<std::int64_t> first_rows_;
  std::vector<std::int64_t> offsets_;
};

}  // namespace

std::unique_ptr<Work> make_scan_work(const CurveCommand& command, const SharedOperands& shared,
                                     Plan& plan) {
  return std::make_unique<ScanWork>(command, shared, plan);
}

}  // namespace griffin::cli
