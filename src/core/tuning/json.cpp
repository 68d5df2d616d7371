// The library's only use of nlohmann/json, which is slow to compile.
#include "core/tuning/json.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>

namespace griffin::tuning {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kFormat = "griffin-tuning";
constexpr int kVersion = 1;

/// Writing recurses, so nesting must have a limit. The format itself has six levels.
constexpr int kDeepest = 16;

bool is_deeper_than(const Json& value, int levels) {
  if (!value.is_structured()) return false;
  return levels == 0 || std::any_of(value.begin(), value.end(), [=](const Json& inner) {
           return is_deeper_than(inner, levels - 1);
         });
}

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
    document = Json::parse(text);
  } catch (const Json::parse_error& error) {
    throw DamagedFile(fmt::format("is not valid JSON in UTF-8, from byte {}", error.byte));
  } catch (const Json::out_of_range&) {
    throw DamagedFile("has a number that is too large");
  }
  const std::int64_t version = count_of(member(document, "version"));
  if (text_of(member(document, "format")) != kFormat) throw BadFile("is not in Griffin's format");
  if (version > kVersion) {
    throw BadFile(fmt::format("has version {}, but this Griffin knows only {}", version, kVersion));
  }
  if (version == 0) throw DamagedFile("has no version number");
  if (!member(document, "devices").is_array()) throw DamagedFile("has no list of devices");
  if (is_deeper_than(document, kDeepest)) throw DamagedFile("is nested too deeply");
  return document;
}

template <class Enum, std::size_t kCount>
std::optional<Enum> named(const Json& name, const std::array<std::string_view, kCount>& names) {
  const auto found = std::ranges::find(names, text_of(name));
  if (found == names.end()) return std::nullopt;
  return static_cast<Enum>(found - names.begin());
}

std::optional<Case> read_case(const Json& entry) {
  const auto kernel = named<Kernel>(member(entry, "kernel"), kKernelNames);
  const auto operands = named<Operands>(member(entry, "operands"), kOperandsNames);
  const std::int64_t rows = count_of(member(entry, "rows"));
  if (!kernel || !operands || rows == 0) return std::nullopt;
  Case measured{*kernel, rows, *operands};
  if (!measured.is_gemm()) return measured;

  measured.depth = count_of(member(entry, "depth"));
  measured.columns = count_of(member(entry, "columns"));
  if (measured.depth == 0 || measured.columns == 0) return std::nullopt;
  for (const DType dtype : {DType::float32, DType::float16, DType::bfloat16}) {
    measured.dtype = dtype;
    if (text_of(member(entry, "dtype")) == to_string(dtype)) return measured;
  }
  return std::nullopt;
}

/// Takes all of the values, or else returns why it takes none.
std::string read_values(const Json& object, Values& values) {
  if (!object.is_object()) return "they are missing";
  Values read;
  for (auto item = object.begin(); item != object.end(); ++item) {
    const auto* const knob = std::ranges::find(kKnobs, item.key(), &Knob::name);
    if (knob == kKnobs.end()) return "one has an unknown name";
    const std::int64_t value = count_of(*item);
    if (!knob->allows(value)) {
      return fmt::format(
          "{} must be a {} from {} to {}", knob->name,
          knob->step == 1 ? "whole number" : fmt::format("multiple of {}", knob->step), knob->least,
          knob->most);
    }
    read.*knob->value = static_cast<int>(value);
  }
  values = read;
  return {};
}

void read_findings(const Json& stored, Entry& entry) {
  entry.fault = read_values(member(stored, "values"), entry.values);
  const Json& speedup = member(stored, "speedup");
  if (speedup.is_number()) entry.speedup = speedup.get<double>();
  const std::string_view date = text_of(member(stored, "date"));
  if (date.size() == 10 && date.find_first_not_of("0123456789-") == std::string_view::npos) {
    entry.date = date;
  }
}

Json to_json(const Entry& entry) {
  const Case& measured = entry.measured;
  Json stored;
  stored["kernel"] = kKernelNames[static_cast<int>(measured.kernel)];
  stored["operands"] = kOperandsNames[static_cast<int>(measured.operands)];
  stored["rows"] = measured.rows;
  if (measured.is_gemm()) {
    stored["depth"] = measured.depth;
    stored["columns"] = measured.columns;
    stored["dtype"] = to_string(measured.dtype);
  }
  Json& values = stored["values"] = Json::object();
  for (const Knob& knob : kKnobs) {
    if (entry.values.*knob.value != 0) values[std::string(knob.name)] = entry.values.*knob.value;
  }
  stored["speedup"] = std::round(entry.speedup * 1000) / 1000;
  stored["date"] = entry.date;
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
      if (const std::optional<Case> measured = read_case(stored)) {
        parsed.entries.push_back({std::string(name), processors, *measured});
        read_findings(stored, parsed.entries.back());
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
  std::erase_if(entries, [&](const Json& stored) { return read_case(stored) == entry.measured; });
  entries.push_back(to_json(entry));
  return document.dump(1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace griffin::tuning
