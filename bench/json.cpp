#include "bench/json.h"

#include <nlohmann/json.hpp>

namespace griffin::bench {
namespace {

using Json = nlohmann::ordered_json;

/// Rises when a field changes its meaning or goes. New fields leave it alone.
constexpr int kFormatVersion = 1;

/// Null for a zero or an empty string, which stand for what is not known.
template <class Value>
Json if_known(const Value& value) {
  return value == Value{} ? Json() : Json(value);
}

Json figures_json(const std::vector<Figure>& figures, double our_rate) {
  Json list = Json::array();
  for (const Figure& figure : figures) {
    list.push_back({{"name", figure.name},
                    {"rate", figure.rate},
                    {"ratio", our_rate / figure.rate},
                    {"took_turns", figure.took_turns}});
  }
  return list;
}

Json kernels_json(const std::vector<Kernel>& kernels) {
  Json list = Json::array();
  for (const Kernel& kernel : kernels) {
    list.push_back({{"name", kernel.name},
                    {"launches", kernel.launches},
                    {"seconds", kernel.seconds},
                    {"grid", kernel.grid},
                    {"block", kernel.block},
                    {"registers", kernel.registers},
                    {"shared_bytes", kernel.shared_bytes},
                    {"occupancy", kernel.occupancy}});
  }
  return list;
}

Json power_json(const Record& record) {
  const std::optional<Power>& power = record.measured.power;
  if (!power) return {};
  return {{"watts", power->watts},
          {"celsius", power->celsius},
          {"megahertz", power->megahertz},
          {"throttled", power->throttled},
          {"rate_per_watt", record.rate_per_watt()}};
}

Json record_json(const Record& record) {
  const Times& times = record.measured.seconds;
  Json stages = Json::object();
  for (const Stage& stage : record.stages) stages[stage.name] = stage.seconds;
  return {{"benchmark", record.benchmark},
          {"detail", record.detail},
          {"settings", record.settings},
          {"size", record.size},
          {"window", if_known(record.window)},
          {"unit", record.unit},
          {"rate", record.rate},
          {"seconds", times.median},
          {"mean_seconds", times.mean},
          {"deviation_seconds", times.deviation},
          {"runs", times.runs},
          {"attempts", times.attempts},
          {"noisy", times.noisy()},
          {"peers", figures_json(record.peers, record.rate)},
          {"ceilings", figures_json(record.ceilings, record.rate)},
          {"operations", if_known(record.operations)},
          {"bytes", if_known(record.bytes)},
          {"stages", stages},
          {"kernels", kernels_json(record.measured.kernels)},
          {"power", power_json(record)},
          {"verified", record.verified}};
}

}  // namespace

std::string to_json(const Machine& machine, const std::vector<Record>& records) {
  const DeviceInfo& device = machine.device;
  Json document{{"version", kFormatVersion},
                {"device",
                 {{"id", to_string(device.device)},
                  {"name", device.name},
                  {"processors", device.processors},
                  {"memory", device.memory},
                  {"compute_capability", if_known(device.compute_capability)},
                  {"driver", if_known(machine.driver)},
                  {"toolkit", if_known(machine.toolkit)}}},
                {"records", Json::array()}};
  for (const Record& record : records) document["records"].push_back(record_json(record));
  return document.dump(2) + "\n";
}

}  // namespace griffin::bench
