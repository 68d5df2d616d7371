#include "cli/curve/stages.h"

#include <fmt/core.h>

#include <algorithm>
#include <string_view>
#include <vector>

namespace griffin::cli {

std::string describe(const Stages& stages, std::int64_t rows) {
  struct Stage {
    std::string_view name;
    double seconds;
  };
  const ec::Stats& library = stages.library;
  const std::vector<Stage> all{
      {"start-up", stages.start_up}, {"read", stages.read},          {"parse", stages.parse},
      {"table", library.table},      {"prepare", library.prepare},   {"upload", library.upload},
      {"compute", library.compute},  {"download", library.download}, {"verify", library.verify},
      {"format", stages.format},     {"write", stages.write}};

  std::string text;
  for (const Stage& stage : all) {
    if (stage.seconds == 0) continue;
    text += fmt::format("  {:<9}{:>9.3f} s{:>5.0f}%\n", stage.name, stage.seconds,
                        100 * stage.seconds / stages.total);
  }
  const auto slowest = std::max_element(
      all.begin(), all.end(), [](const Stage& a, const Stage& b) { return a.seconds < b.seconds; });
  const auto add_rate = [&](std::string_view name, double seconds) {
    text += fmt::format("  {:<9}{:>9.3f} s, {:.0f} rows/s", name, seconds,
                        static_cast<double>(rows) / seconds);
  };
  if (stages.start_up > 0) {
    add_rate("running", stages.total - stages.start_up);
    text += " without the start-up\n";
  }
  add_rate("total", stages.total);
  return text +
         fmt::format(", {} verified\nbottleneck: {}\n", library.verified_rows, slowest->name);
}

}  // namespace griffin::cli
