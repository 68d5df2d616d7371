/// Knobs, and settings of them.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace griffin::tuning {

/// A planner declares each of its knobs once, as an `inline constexpr`, since its address tells it
/// from others. It may rely on the bounds: nothing outside them gets past the store.
struct Knob {
  std::string_view name;  ///< In the file.
  int least = 1;
  int most = 1;
  int step = 1;              ///< Values are multiples of it.
  bool counts_rows = false;  ///< Then a value beyond a call's rows means all of them.

  [[nodiscard]] constexpr bool allows(std::int64_t wanted) const {
    return wanted >= least && wanted <= most && wanted % step == 0;
  }
};

struct Setting {
  Setting(const Knob& which, int to) : knob(&which), value(to) {}

  const Knob* knob;
  int value;

  friend bool operator==(const Setting&, const Setting&) = default;
};

/// Settings in the order of their names. A knob at zero is not set, and is left to its planner.
class Values {
 public:
  Values() = default;
  Values(std::initializer_list<Setting> settings);

  [[nodiscard]] int value_or(const Knob& knob, int planned) const {
    for (const Setting& setting : settings_) {
      if (setting.knob == &knob) return setting.value;
    }
    return planned;
  }
  int operator[](const Knob& knob) const { return value_or(knob, 0); }

  void set(const Knob& knob, int value);

  [[nodiscard]] bool empty() const { return settings_.empty(); }
  [[nodiscard]] auto begin() const { return settings_.begin(); }
  [[nodiscard]] auto end() const { return settings_.end(); }
  friend bool operator==(const Values&, const Values&) = default;

 private:
  std::vector<Setting> settings_;
};

/// As in "cluster 2, stages 3".
std::string describe(const Values& values);

}  // namespace griffin::tuning
