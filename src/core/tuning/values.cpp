#include "core/tuning/values.h"

#include <fmt/core.h>

#include <algorithm>

namespace griffin::tuning {

Values::Values(std::initializer_list<Setting> settings) {
  settings_.reserve(settings.size());
  for (const auto& [knob, value] : settings) set(*knob, value);
}

void Values::set(const Knob& knob, int value) {
  std::erase_if(settings_, [&](const Setting& setting) { return setting.knob == &knob; });
  if (value == 0) return;
  const auto is_later = [&](const Setting& setting) { return setting.knob->name > knob.name; };
  settings_.emplace(std::ranges::find_if(settings_, is_later), knob, value);
}

std::string describe(const Values& values) {
  std::string text;
  for (const auto& [knob, value] : values) {
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", knob->name, value);
  }
  return text;
}

}  // namespace griffin::tuning
