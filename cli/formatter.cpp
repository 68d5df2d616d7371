#include "cli/formatter.h"

#include "cli/hex.h"
#include "core/cpu.h"
#include "core/partition.h"

namespace griffin::cli {

std::string_view Formatter::format(std::span<const std::uint8_t> values) {
  constexpr std::int64_t kLeastRowsAThread = 4096;
  const std::int64_t rows = std::ssize(values) / value_size_;
  const std::int64_t line_size = 2 * value_size_ + 1;
  text_.reserve(rows * line_size);

  const int workers = core::workers_for(rows, kLeastRowsAThread, core::cpu_threads());
  core::run_workers(workers, [&](int worker) {
    const core::Range share = core::share_of(rows, workers, worker);
    for (std::int64_t row = share.begin; row < share.end; ++row) {
      char* const line = text_.text() + row * line_size;
      encode_hex(values.subspan(row * value_size_, value_size_), line);
      line[line_size - 1] = '\n';
    }
  });
  return {text_.text(), static_cast<std::size_t>(rows * line_size)};
}

}  // namespace griffin::cli
