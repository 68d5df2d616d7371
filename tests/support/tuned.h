#pragma once

#include <vector>

#include "core/tuning/store.h"

namespace griffin::test {

/// For its lifetime, as if the tuning file held these values.
class Tuned {
 public:
  Tuned(Device device, const std::vector<tuning::Choice>& choices) {
    for (const auto& [part, values] : choices) {
      store_.entries.push_back(tuning::make_entry(device, part, values));
    }
  }

  [[nodiscard]] bool has_warned() const { return store_.warned; }

 private:
  tuning::Store store_{.path = "test.json"};
  tuning::StoreScope scope_{store_};
};

}  // namespace griffin::test
