/// A measurement as the file has it, and as its kernel reads it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "core/tuning/case.h"

namespace griffin::tuning {

/// Where and when something was measured, and what it gained.
struct Measurement {
  /// With `processors`, it tells hardware apart. A device's index does not.
  std::string device_name;
  int processors = 0;
  double speedup = 1;
  std::string date{};

  [[nodiscard]] bool is_for(Device device) const;
};

/// Names and numbers that nobody has checked yet. Whatever is no positive whole number is zero.
struct Record : Measurement {
  template <class Value>
  using ByName = std::map<std::string, Value, std::less<>>;

  std::string kernel{};
  std::int64_t rows = 0;
  ByName<std::int64_t> sizes{};
  ByName<std::string> words{};
  std::optional<ByName<std::int64_t>> values{};
};

struct Entry : Measurement {
  Case measured;
  Values values{};      ///< Empty where nothing beat the defaults.
  std::string fault{};  ///< Why the record's values were dropped.
};

Entry make_entry(Device device, const Case& measured, const Values& values);

Record to_record(const Entry& entry);

/// Nothing if the record is another kernel's, or lacks one of this one's traits.
std::optional<Entry> to_entry(const Record& record, const Kernel& kernel);

}  // namespace griffin::tuning
