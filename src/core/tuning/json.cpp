#include "core/tuning/json.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>

#include "core/json_document.h"

namespace griffin::tuning {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kFormat = "griffin-tuning";
constexpr int kVersion = 1;

/// Writing recurses, so nesting must have a limit. The format itself has six levels.
constexpr int kDeepest = 16;

/// Null if there is no such member, or no object.
const Json& member(const Json& object, const char* name) {
  static const Json absent;
  const auto found = object.find(name);
  return found != object.end() ? *found : absent;
}

std::string_view text_of(const Json& value) {
  if (!value.is_string()) return {};
  return value.get_ref<const std::string&>();
}

/// A whole number from 1 to `most`, or else zero.
std::int64_t count_of(const Json& value, std::int64_t most = kLargestSize) {
  const double number = value.is_number() ? value.get<double>() : 0;
  const bool valid =
      number >= 1 && number <= static_cast<double>(most) && number == std::floor(number);
  return valid ? static_cast<std::int64_t>(number) : 0;
}

Json read_document(std::string_view text) {
  if (text.find_first_not_of(" \t\r\n") == std::string_view::npos) {
    return {{"format", kFormat}, {"version", kVersion}, {"devices", Json::array()}};
  }
  Json document;
  try {
    document = core::parse_json(text, kDeepest);
  } catch (const core::BadJson& fault) {
    throw DamagedFile(fault.what());
  }
  const std::int64_t version = count_of(member(document, "version"));
  if (text_of(member(document, "format")) != kFormat) throw BadFile("is not in Griffin's format");
  if (version > kVersion) {
    throw BadFile(fmt::format("has version {}, but this Griffin knows only {}", version, kVersion));
  }
  if (version == 0) throw DamagedFile("has no version number");
  if (!member(document, "devices").is_array()) throw DamagedFile("has no list of devices");
  return document;
}

/// Any member may be a trait: only the kernel knows.
std::optional<Record> read_record(const Json& stored, const Measurement& device) {
  Record record{device, std::string(text_of(member(stored, "kernel"))),
                count_of(member(stored, "rows"))};
  if (record.kernel.empty() || record.rows == 0) return std::nullopt;
  for (auto item = stored.begin(); item != stored.end(); ++item) {
    if (item->is_number()) record.sizes.emplace(item.key(), count_of(*item));
    if (item->is_string()) record.words.emplace(item.key(), text_of(*item));
  }
  if (const Json& values = member(stored, "values"); values.is_object()) {
    record.values = Record::ByName<std::int64_t>();
    for (auto item = values.begin(); item != values.end(); ++item) {
      record.values->emplace(item.key(), count_of(*item));
    }
  }
  const Json& speedup = member(stored, "speedup");
  if (speedup.is_number()) record.speedup = speedup.get<double>();
  const std::string_view date = text_of(member(stored, "date"));
  if (date.size() == 10 && date.find_first_not_of("0123456789-") == std::string_view::npos) {
    record.date = date;
  }
  return record;
}

bool is_of_case(const Json& stored, const Case& measured) {
  const std::optional<Record> record = read_record(stored, {});
  const std::optional<Entry> entry = record ? to_entry(*record, measured.kernel) : std::nullopt;
  return entry && entry->measured == measured;
}

Json to_json(const Record& record) {
  Json stored;
  stored["kernel"] = record.kernel;
  stored["rows"] = record.rows;
  for (const auto& [name, size] : record.sizes) stored[name] = size;
  for (const auto& [name, word] : record.words) stored[name] = word;
  Json& values = stored["values"] = Json::object();
  for (const auto& [name, value] : *record.values) values[name] = value;
  stored["speedup"] = std::round(record.speedup * 1000) / 1000;
  stored["date"] = record.date;
  return stored;
}

Json& entries_of_device(Json& devices, const Entry& entry) {
  for (Json& device : devices) {
    if (text_of(member(device, "name")) == entry.device_name &&
        count_of(member(device, "processors")) == entry.processors &&
        member(device, "entries").is_array()) {
      return device["entries"];
    }
  }
  Json& added = devices.emplace_back();
  added["name"] = entry.device_name;
  added["processors"] = entry.processors;
  return added["entries"] = Json::array();
}

}  // namespace

Parsed parse(std::string_view text) {
  constexpr int kMostProcessors = 1 << 20;
  const Json document = read_document(text);
  Parsed parsed;
  for (const Json& device : member(document, "devices")) {
    const std::string_view name = text_of(member(device, "name"));
    const auto processors =
        static_cast<int>(count_of(member(device, "processors"), kMostProcessors));
    if (name.empty() || name.size() > 256 || processors == 0 ||
        !member(device, "entries").is_array()) {
      parsed.fault = "has a device that can't be read";
      continue;
    }
    for (const Json& stored : member(device, "entries")) {
      if (std::optional<Record> record = read_record(stored, {std::string(name), processors})) {
        parsed.records.push_back(std::move(*record));
      } else {
        parsed.fault = "has an entry that can't be read";
      }
    }
  }
  return parsed;
}

std::string with_entry(std::string_view text, const Entry& entry) {
  Json document = read_document(text);
  auto& entries = entries_of_device(document["devices"], entry).get_ref<Json::array_t&>();
  std::erase_if(entries, [&](const Json& stored) { return is_of_case(stored, entry.measured); });
  entries.push_back(to_json(to_record(entry)));
  return document.dump(1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace griffin::tuning
