#include "cli/curve/formatter.h"

#include <algorithm>
#include <vector>

#include "cli/shares.h"
#include "cli/simd.h"

namespace griffin::cli {
namespace {

constexpr std::string_view kMark = "invalid\n";

/// A spreadsheet runs such a cell even from within quotes, unless an apostrophe comes first.
bool is_formula(std::string_view id) {
  return !id.empty() && std::string_view("=+-@\t\r\n").find(id.front()) != std::string_view::npos;
}

}  // namespace

std::int64_t quoted_size(std::string_view id) {
  return std::ssize(id) + std::count(id.begin(), id.end(), '"') + (is_formula(id) ? 4 : 3);
}

char* quote(std::string_view id, char* out) {
  *out++ = '"';
  if (is_formula(id)) *out++ = '\'';
  for (const char character : id) out = std::fill_n(out, character == '"' ? 2 : 1, character);
  return std::copy_n("\",", 2, out);
}

Formatted Formatter::format(const Batch& batch, const SecretBuffer& results) {
  const auto view = [](const SecretBuffer& buffer, std::int64_t size) {
    return std::string_view(buffer.text(), size);
  };
  if (!has_ids_ && batch.is_dense()) {
    const Tally tally{
        .lines = batch.size(), .rows = batch.size(), .bytes = batch.size() * row_size()};
    if (is_binary_) return {view(results, tally.bytes), tally};
    text_.reserve(tally.bytes);
    for_each_share(batch.size(), kLeastRowsAThread, [&](core::Range lines) {
      spell_results(results, lines, text_.text() + lines.begin * row_size());
    });
    return {view(text_, tally.bytes), tally};
  }

  const int workers = core::workers_for(batch.size(), kLeastRowsAThread, core::cpu_threads());
  const auto share = [&](int worker) { return core::share_of(batch.size(), workers, worker); };
  std::vector<Tally> before(workers + 1);
  core::run_workers(workers,
                    [&](int worker) { before[worker + 1] = measure(batch, share(worker)); });
  for (int worker = 0; worker < workers; ++worker) before[worker + 1] += before[worker];
  text_.reserve(before.back().bytes);
  core::run_workers(workers, [&](int worker) {
    spell(batch, results, share(worker), text_.text() + before[worker].bytes);
  });
  return {view(text_, before.back().bytes), before.back()};
}

Tally Formatter::measure(const Batch& batch, core::Range lines) const {
  Tally tally{.lines = lines.size()};
  for (std::int64_t line = lines.begin; line < lines.end; ++line) {
    const Line kind = batch.lines[line];
    if (kind == Line::commented_row) ++tally.commented_rows;
    if (kind == Line::empty) ++tally.trailing_empty_lines;
    if (kind != Line::row && kind != Line::invalid) continue;
    tally.empty_lines += std::exchange(tally.trailing_empty_lines, 0);
    ++tally.rows;
    if (kind == Line::invalid) ++tally.invalid;
    tally.bytes += kind == Line::invalid && !is_binary_ ? std::ssize(kMark) : row_size();
    if (has_ids_) tally.bytes += quoted_size(batch.id(line));
  }
  return tally;
}

void Formatter::spell(const Batch& batch, const SecretBuffer& results, core::Range lines,
                      char* out) const {
  for (std::int64_t line = lines.begin; line < lines.end; ++line) {
    const Line kind = batch.lines[line];
    if (kind != Line::row && kind != Line::invalid) continue;
    if (has_ids_) out = quote(batch.id(line), out);
    if (kind == Line::row) {
      out = spell_results(results, {line, line + 1}, out);
    } else {
      out = is_binary_ ? std::fill_n(out, result_size_, 0)
                       : std::copy(kMark.begin(), kMark.end(), out);
    }
  }
}

char* Formatter::spell_results(const SecretBuffer& results, core::Range lines, char* out) const {
  if (result_size_ == 0) {
    for (std::int64_t i = 0; i < lines.size(); ++i) out = std::ranges::copy(kVerdict, out).out;
    return out;
  }
  const std::span bytes(results.data() + lines.begin * result_size_, lines.size() * result_size_);
  if (is_binary_) return std::copy(bytes.begin(), bytes.end(), out);
  simd::encode_hex_lines(bytes, result_size_, out);
  return out + lines.size() * row_size();
}

}  // namespace griffin::cli
