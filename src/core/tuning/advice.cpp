#include "core/tuning/advice.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/tuning/store.h"

namespace griffin::tuning {
namespace {

std::string explain_absence(Device device) {
  const Store& store = current_store();
  if (store.path.empty()) return "tuning is off";
  if (!store.fault.empty()) return fmt::format("{} {}", store.path, store.fault);
  const auto is_ours = [&](const Entry& entry) { return entry.is_for(device); };
  if (std::ranges::any_of(store.entries, is_ours)) return "nothing like this size has been tuned";
  return store.entries.empty() ? "`griffin tune` has not been run"
                               : "only other devices or numbers of threads have been tuned";
}

}  // namespace

TuningAdvice explain(Device device, const Choice& choice) {
  TuningAdvice advice;
  advice.part = describe(choice.part);
  const Entry* const entry = find_entry(device, choice.part);
  Values unused = entry != nullptr ? entry->values : Values{};
  // A chunk that is longer than the call asks for all of it at once.
  unused.chunk_rows = static_cast<int>(std::min<std::int64_t>(unused.chunk_rows, choice.part.rows));
  for (const Knob& knob : kKnobs) {
    const int used = choice.values.*knob.value;
    if (used == 0) continue;
    advice.settings.emplace(knob.name, used);
    if (used != unused.*knob.value) continue;
    unused.*knob.value = 0;
    advice.tuned = true;
  }
  // Here zero is a choice: Griffin's own kernel.
  if (choice.part.is_gemm() && device.is_cuda()) advice.settings.emplace("cublaslt", 0);

  if (entry == nullptr) {
    advice.reason = "defaults: " + explain_absence(device);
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
