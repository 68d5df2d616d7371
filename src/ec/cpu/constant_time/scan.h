/// Reading a table at a secret index, by reading all of it.
#pragma once

#include <span>

#include "ec/math/windows.h"

namespace griffin::ec::cpu::constant_time {

/// Copies entry `index` of `count`, each the size of a TableEntry, at any alignment.
void scan_entries(const void* entries, Word count, Word index, void* found);

template <class Field, class Entry>
void scan(std::span<const Entry> entries, Word index, Affine<Field>& found) {
  static_assert(sizeof(Entry) == sizeof(TableEntry) && sizeof(found) == sizeof(TableEntry));
  scan_entries(entries.data(), static_cast<Word>(entries.size()), index, &found);
}

}  // namespace griffin::ec::cpu::constant_time
