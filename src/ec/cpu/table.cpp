// Builds the table of multiples of G by batched affine additions. Threads take runs of a window's
// entries: the first of a run is computed by double-and-add, and the others by adding a stride.
#include <algorithm>
#include <atomic>
#include <vector>

#include "core/cpu.h"
#include "core/interrupt.h"
#include "ec/cpu/backend.h"
#include "ec/cpu/batch.h"
#include "ec/cpu/field64.h"
#include "ec/cpu/lanes/kernels.h"
#include "griffin/buffer.h"

namespace griffin::ec::cpu {
namespace {

/// Entries that a thread fills at a time. A run's inversions cost as much as a thousand entries.
constexpr Word kRunEntries = 1 << 14;

template <class Field>
struct Run {
  Affine<Field> base;  ///< Of the window.
  Word first;          ///< Within the window.
  std::span<TableEntry> entries;
};

/// factor·point, for a factor from 1 to far below n, so that every addition is distinct.
template <class Field>
[[gnu::noinline]] Affine<Field> small_multiple(const Affine<Field>& point, Word factor) {
  if (factor == 1) return point;
  Jacobian<Field> sum{point.x, point.y, one<Field>()};
  for (Word bit = std::bit_floor(factor) >> 1; bit != 0; bit >>= 1) {
    sum = twice(sum);
    if ((factor & bit) != 0) sum = add_distinct(sum, point);
  }
  return normalize(sum);
}

/// Each pass adds one stride to the latest entries, and doubles their number until they fill a
/// batch. An odd multiple of the base plus an even one is always a distinct addition.
template <class Field>
void fill(const Run<Field>& run, std::span<Row<Field>> rows, void* lanes_scratch) {
  const lanes::Kernels* const kernels = lanes::kernels();
  rows[0].point = small_multiple(run.base, 2 * run.first + 1);
  run.entries[0] = to_entry(rows[0].point);
  Affine<Field> stride = run.base;
  for (std::size_t done = 1, batch = 0; done < run.entries.size(); done += batch) {
    if (batch < rows.size()) {
      batch = done;
      stride = small_multiple(stride, 2);
    }
    const std::span<const TableEntry> latest = run.entries.subspan(done - batch, batch);
    if (kernels != nullptr && batch >= lanes::kPackRows) {
      kernels->add_to_each(latest, to_entry(stride), &run.entries[done], lanes_scratch);
      continue;
    }
    if (batch == done) {
      for (std::size_t i = 0; i < batch; ++i) rows[i].point = to_point<Field>(latest[i]);
    }
    add_together(
        rows.first(batch), [&stride](std::size_t) { return stride; },
        [next = &run.entries[done], rows](std::size_t i) { next[i] = to_entry(rows[i].point); });
  }
}

template <class Field>
void build(const WindowLayout& layout, TableEntry* entries) {
  std::vector<Run<Field>> runs;
  Affine<Field> base = generator<Field>();
  for (int window = 0; window < layout.count(); ++window) {
    const Word count = Word{1} << (layout.width(window) - 1);
    const Word length = std::min(count, kRunEntries);
    for (Word first = 0; first < count; first += length) {
      runs.push_back({base, first, {entries + layout.first_entry(window) + first, length}});
    }
    base = small_multiple(base, 2 * count);
  }

  std::atomic<std::size_t> next_run = 0;
  const int workers = core::workers_for(layout.entries(), kRunEntries / 4, core::cpu_threads());
  core::run_workers(workers, [&](int /*worker*/) {
    std::vector<Row<Field>> rows(std::min<std::size_t>(kBatchRows, runs[0].entries.size()));
    Buffer scratch(lanes::kernels() == nullptr ? 0 : std::ssize(rows) * lanes::kRowBytes);
    for (std::size_t run = 0; (run = next_run++) < runs.size();) {
      core::check_interrupt();
      fill<Field>(runs[run], rows, scratch.data());
    }
  });
}

}  // namespace

void build_table(const WindowLayout& layout, TableEntry* entries) {
  with_best_chains(
      [&](auto chains) { build<Field64<decltype(chains), Timing::variable>>(layout, entries); });
}

}  // namespace griffin::ec::cpu
