/// The parts of griffin._native. Each takes its arguments by position: their names, defaults and
/// documentation are in the Python file that calls it.
#pragma once

#include <nanobind/nanobind.h>

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

#include "fail.h"
#include "gil.h"

namespace griffin::python {

void bind_ec(nanobind::module_& module);
void bind_models(nanobind::module_& module);
void bind_nn(nanobind::module_& module);
void bind_ragged(nanobind::module_& module);
void bind_tuning(nanobind::module_& module);

/// The value that `text` names, for an option that Python gives as a string.
template <class Value>
Value choose(std::string_view operation, std::string_view option, std::string_view text,
             std::initializer_list<std::pair<std::string_view, Value>> choices) {
  for (const auto& [name, value] : choices) {
    if (name == text) return value;
  }
  std::string names;
  for (const auto& choice : choices) names.append(names.empty() ? "" : ", ").append(choice.first);
  constexpr std::size_t kLongestShown = 16;  // More might be a key in the wrong place.
  if (text.size() > kLongestShown) fail(operation, "{} must be one of: {}", option, names);
  fail(operation, "{} is '{}', but must be one of: {}", option, text, names);
}

}  // namespace griffin::python
