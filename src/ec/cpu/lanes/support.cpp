// What the lanes need from code that runs on any processor.
#include <array>
#include <atomic>
#include <bit>

#include "core/settings.h"
#include "ec/cpu/backend.h"
#include "ec/cpu/batch.h"
#include "ec/cpu/field64.h"
#include "ec/cpu/lanes/kernels.h"
#include "ec/math/recoding.h"

namespace griffin::ec::cpu::lanes {
namespace {

std::atomic<const Kernels*> substituted = nullptr;

const Kernels* native_kernels() {
#ifdef __x86_64__
  static const bool supported =
      __builtin_cpu_supports("avx512ifma") && __builtin_cpu_supports("avx512vbmi2") &&
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl");
  if (supported) return &ifma::kKernels;
#endif
  return nullptr;
}

std::uint64_t limb_of(const Uint256& value, int index) {
  const auto words = std::bit_cast<Limbs>(value);
  const int word = 52 * index / 64;
  const auto pair = static_cast<unsigned __int128>(word < 3 ? words[word + 1] : 0) << 64;
  return static_cast<std::uint64_t>((pair | words[word]) >> (52 * index % 64)) << 12 >> 12;
}

}  // namespace

const Kernels* kernels() {
  if (const Kernels* const chosen = substituted.load()) return chosen;
  return core::settings().portable ? nullptr : native_kernels();
}

void substitute(const Kernels* kernels) { substituted = kernels; }

Windows constant_time_windows() {
  constexpr WindowLayout kLayout(SlicedWindow::kBits);
  static std::array<SlicedWindow, kLayout.count()> sliced;
  static const Windows windows = [&] {
    const TableView table = resident_table<SlicedWindow::kBits>();
    for (int window = 0; window < kLayout.count(); ++window) {
      const Word first = kLayout.first_entry(window);
      for (Word i = first; i < kLayout.first_entry(window + 1); ++i) {
        for (int limb = 0; limb < 10; ++limb) {
          sliced[window].limbs[limb][i - first] =
              limb_of(limb < 5 ? table.entries[i].x : table.entries[i].y, limb % 5);
        }
      }
    }
    return Windows{table, sliced.data()};
  }();
  return windows;
}

SplitScalars split_scalars(InputColumn scalars, core::Range rows) {
  SplitScalars halves{};
  Words<RegularRecoding<Word*>::kContainerWords> words;
  for (int lane = 0; lane < kPackRows; ++lane) {
    if (lane == 0 || (lane < rows.size() && !scalars.is_shared())) {
      const RegularRecoding fills_words(load_big_endian(scalars[rows.begin + lane]),
                                        {.glv = true, .window = kPointWindow}, words);
    }
    for (int i = 0; i < 2 * kShortWords; ++i) {
      const int word = i % kShortWords;
      halves[i / kShortWords][word / 2][lane] |= std::uint64_t{words[i]} << (word % 2 * 32);
    }
  }
  return halves;
}

void invert_each(std::array<Uint256, kPackRows>& values) {
  with_best_chains([&](auto chains) {
    using Field = Field64<decltype(chains), Timing::constant>;
    std::array<Row<Field>, kPackRows> rows;
    invert_together(std::span<Row<Field>>(rows),
                    [&](std::size_t i) { return Field::from(values[i]); });
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = canonical(rows[i].quotient);
  });
}

}  // namespace griffin::ec::cpu::lanes
