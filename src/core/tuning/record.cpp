#include "core/tuning/record.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/cpu.h"
#include "core/gpu.h"

namespace griffin::tuning {
namespace {

std::optional<std::int64_t> read_trait(const Record& record, const Trait& trait) {
  if (trait.words.empty()) {
    const auto size = record.sizes.find(trait.name);
    if (size == record.sizes.end() || size->second == 0) return std::nullopt;
    return size->second;
  }
  const auto word = record.words.find(trait.name);
  if (word == record.words.end()) return std::nullopt;
  const auto known = std::ranges::find(trait.words, word->second);
  if (known == trait.words.end()) return std::nullopt;
  return known - trait.words.begin();
}

/// Takes all of the values, or else returns why it takes none.
std::string read_values(const Record& record, const Kernel& kernel, Values& values) {
  if (!record.values) return "they are missing";
  Values read;
  for (const auto& [name, value] : *record.values) {
    const auto found = std::ranges::find(kernel.knobs, name, &Knob::name);
    if (found == kernel.knobs.end()) return "one has an unknown name";
    const Knob& knob = **found;
    if (!knob.allows(value)) {
      return fmt::format("{} must be a {} from {} to {}", knob.name,
                         knob.step == 1 ? "whole number" : fmt::format("multiple of {}", knob.step),
                         knob.least, knob.most);
    }
    read.set(knob, static_cast<int>(value));
  }
  values = read;
  return {};
}

}  // namespace

bool Measurement::is_for(Device device) const {
  if (device.is_cuda()) {
    const core::GpuInfo& gpu = core::require_gpu("tuning", device);
    return processors == gpu.processors && device_name == gpu.name;
  }
  if (processors != core::cpu_threads()) return false;
  static const std::string cpu_name = core::cpu_info().name;
  return device_name == cpu_name;
}

Entry make_entry(Device device, const Case& measured, const Values& values) {
  const DeviceInfo info = device_info(device);
  return {{info.name, info.processors}, measured, values};
}

Record to_record(const Entry& entry) {
  const Case& measured = entry.measured;
  Record record{entry, std::string(measured.kernel.name), measured.rows};
  for (std::size_t i = 0; const Trait& trait : measured.kernel.traits) {
    const std::int64_t value = measured.traits.at(i++);
    if (trait.words.empty()) {
      record.sizes.emplace(trait.name, value);
    } else {
      record.words.emplace(trait.name, trait.words[value]);
    }
  }
  record.values = Record::ByName<std::int64_t>();
  for (const auto& [knob, value] : entry.values) record.values->emplace(knob->name, value);
  return record;
}

std::optional<Entry> to_entry(const Record& record, const Kernel& kernel) {
  if (record.kernel != kernel.name) return std::nullopt;
  Entry entry{record, {kernel, record.rows}};
  for (std::size_t i = 0; const Trait& trait : kernel.traits) {
    const std::optional<std::int64_t> value = read_trait(record, trait);
    if (!value) return std::nullopt;
    entry.measured.traits.at(i++) = *value;
  }
  entry.fault = read_values(record, kernel, entry.values);
  return entry;
}

}  // namespace griffin::tuning
