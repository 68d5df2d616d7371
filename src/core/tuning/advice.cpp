#include "core/tuning/advice.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/tuning/store.h"

namespace griffin::tuning {
namespace {

std::string explain_absence(Device device, const Kernel& kernel) {
  const Store& store = current_store();
  if (store.path().empty()) return "tuning is off";
  if (!store.fault().empty()) return fmt::format("{} {}", store.path(), store.fault());
  if (store.shelf(kernel).has_unreadable) return store.path() + " has an entry that can't be read";
  const auto is_ours = [&](const Record& record) { return record.is_for(device); };
  if (std::ranges::any_of(store.records(), is_ours)) return "nothing like this size has been tuned";
  return store.records().empty() ? "`griffin tune` has not been run"
                                 : "only other devices or numbers of threads have been tuned";
}

}  // namespace

TuningAdvice explain(Device device, const Choice& choice) {
  TuningAdvice advice;
  advice.part = describe(choice.part);
  const Entry* const entry = find_entry(device, choice.part);
  Values unused = entry != nullptr ? entry->values : Values{};
  for (const auto& [knob, used] : choice.values) {
    advice.settings.emplace(knob->name, used);
    const std::int64_t wanted = unused[*knob];
    if (used != (knob->counts_rows ? std::min(wanted, choice.part.rows) : wanted)) continue;
    unused.set(*knob, 0);
    advice.tuned = true;
  }
  if (choice.shown_at_zero != nullptr) advice.settings.emplace(choice.shown_at_zero->name, 0);

  if (entry == nullptr) {
    advice.reason = "defaults: " + explain_absence(device, choice.part.kernel);
    return advice;
  }
  const std::string measurement = fmt::format("for {}{}{}", describe(entry->measured),
                                              entry->date.empty() ? "" : ", on ", entry->date);
  if (!entry->fault.empty()) {
    advice.reason = fmt::format("defaults: the file's values can't run: {}", entry->fault);
  } else if (entry->values.empty()) {
    advice.reason = "defaults: nothing was faster " + measurement;
  } else if (advice.tuned) {
    advice.reason = fmt::format("tuned: {:.2f} times as fast as the defaults {}{}", entry->speedup,
                                measurement, unused.empty() ? "" : "; but ");
  } else {
    advice.reason = "not tuned: ";
  }
  if (!unused.empty()) {
    advice.reason += fmt::format(
        "this call's options, size, memory or device rule out the file's {}", describe(unused));
  }
  return advice;
}

}  // namespace griffin::tuning
