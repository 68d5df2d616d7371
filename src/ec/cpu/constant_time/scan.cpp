#include "ec/cpu/constant_time/scan.h"

#include <array>
#include <cstring>

#include "core/settings.h"

namespace griffin::ec::cpu::constant_time {
namespace {

using Words4 = Word __attribute__((vector_size(16)));
using Words8 = Word __attribute__((vector_size(32)));

template <class Vector>
[[gnu::always_inline]] inline void scan_by(const void* entries, Word count, Word index,
                                           void* found) {
  constexpr int kParts = sizeof(TableEntry) / sizeof(Vector);
  Vector distance = Vector{} + index;
  asm("" : "+m"(distance));  // A compiler that knew its lanes were equal could branch on one.
  Vector kept[kParts]{};     // NOLINT(*-avoid-c-arrays): std::array would drop the attribute.
  const auto* next = static_cast<const std::byte*>(entries);
#pragma GCC unroll 4
  for (Word i = 0; i < count; ++i, distance -= 1) {
    const auto mask = reinterpret_cast<Vector>(distance == 0);
    for (Vector& part : kept) {
      Vector loaded;
      std::memcpy(&loaded, next, sizeof(loaded));
      part |= loaded & mask;
      next += sizeof(loaded);
    }
  }
  for (int i = 0; i < kParts; ++i) {
    std::memcpy(static_cast<std::byte*>(found) + i * sizeof(Vector), &kept[i], sizeof(Vector));
  }
}

#ifdef __x86_64__
[[gnu::target("avx2")]] void scan_by_avx2(const void* entries, Word count, Word index,
                                          void* found) {
  scan_by<Words8>(entries, count, index, found);
}
#endif

}  // namespace

void scan_entries(const void* entries, Word count, Word index, void* found) {
  assert(index < count);
#ifdef __x86_64__
  static const bool has_avx2 = __builtin_cpu_supports("avx2") && !core::settings().portable;
  if (has_avx2) return scan_by_avx2(entries, count, index, found);
#endif
  scan_by<Words4>(entries, count, index, found);
}

}  // namespace griffin::ec::cpu::constant_time
