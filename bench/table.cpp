#include "bench/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace griffin::bench {
namespace {

/// With at least `digits` significant digits, and no exponent.
std::string number(double value, int digits) {
  const bool has_magnitude = std::isfinite(value) && value > 0;
  const int whole_digits = has_magnitude ? static_cast<int>(std::floor(std::log10(value))) + 1 : 1;
  return fmt::format("{:.{}f}", value, std::max(digits - whole_digits, 0));
}

std::string duration(double seconds) {
  if (seconds >= 1) return number(seconds, 3) + " s";
  if (seconds >= 1e-3) return number(seconds * 1e3, 3) + " ms";
  return number(seconds * 1e6, 3) + " us";
}

std::string describe(const Times& times) {
  return fmt::format("{} a call ±{:.1f}%{}", duration(times.median), 100 * times.variation(),
                     times.noisy() ? ", noisy" : "");
}

std::string remark(std::string_view kind, const std::string& text) {
  return fmt::format("  {:<9}{}\n", kind, text);
}

std::string stage_remark(const std::vector<Stage>& stages) {
  std::string text;
  for (const Stage& stage : stages) {
    text +=
        fmt::format("{}{} {:.1f} ms", text.empty() ? "" : ", ", stage.name, 1e3 * stage.seconds);
  }
  return text.empty() ? "" : remark("stages", text);
}

std::string power_remark(const Record& record) {
  const std::optional<Power>& power = record.measured.power;
  if (!power) return "";
  return remark("power", fmt::format("{} {} a watt: {:.0f} W, {:.0f} °C, {:.0f} MHz{}",
                                     number(record.rate_per_watt(), 3), record.unit, power->watts,
                                     power->celsius, power->megahertz,
                                     power->throttled ? ", throttled" : ""));
}

}  // namespace

std::string describe(const DeviceInfo& device) {
  const std::string processors =
      device.device.is_cpu()
          ? fmt::format("{} thread{}", device.processors, device.processors == 1 ? "" : "s")
          : fmt::format("sm_{}, {} multiprocessors", device.compute_capability, device.processors);
  return fmt::format("{:<7} {}, {}, {:.1f} GiB\n", to_string(device.device), device.name,
                     processors, static_cast<double>(device.memory) / (1 << 30));
}

std::string to_table(const Record& record) {
  std::size_t width = 32;
  for (const Figure& peer : record.peers) width = std::max(width, peer.name.size());
  for (const Figure& ceiling : record.ceilings) width = std::max(width, ceiling.name.size());
  const auto row = [&](std::string_view kind, const Figure& figure, const std::string& note) {
    return fmt::format("  {:<9}{:<{}} {:>9} {}   {}\n", kind, figure.name, width,
                       number(figure.rate, 4), record.unit, note);
  };

  std::string text = fmt::format("{}: {}{}{}\n", record.benchmark, record.detail,
                                 record.settings.empty() ? "" : ", ", record.settings);
  text += row("ours", {"Griffin", record.rate}, describe(record.measured.seconds));
  for (const Figure& peer : record.peers) {
    text += row("peer", peer, "ours is " + number(record.rate / peer.rate, 3) + "x this");
  }
  for (const Figure& ceiling : record.ceilings) {
    text += row("ceiling", ceiling,
                "ours is " + number(100 * record.rate / ceiling.rate, 2) + "% of this");
  }
  return text + stage_remark(record.stages) + power_remark(record) +
         remark("checked", record.verified);
}

}  // namespace griffin::bench
