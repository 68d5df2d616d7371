#pragma once

#include <vector>

#include "core/tuning/store.h"

namespace griffin::test {

/// For its lifetime, as if the tuning file held these values.
class Tuned {
 public:
  Tuned(Device device, const std::vector<tuning::Choice>& choices)
      : store_(records_of(device, choices), "test.json") {}

  [[nodiscard]] bool has_warned() const { return store_.warned; }

 private:
  static std::vector<tuning::Record> records_of(Device device,
                                                const std::vector<tuning::Choice>& choices) {
    std::vector<tuning::Record> records;
    for (const tuning::Choice& choice : choices) {
      records.push_back(to_record(make_entry(device, choice.part, choice.values)));
    }
    return records;
  }

  tuning::Store store_;
  tuning::StoreScope scope_{store_};
};

}  // namespace griffin::test
