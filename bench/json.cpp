#include "bench/json.h"

#include <nlohmann/json.hpp>

namespace griffin::bench {
namespace {

using Json = nlohmann::ordered_json;

/// Rises when a field changes its meaning or goes. New fields leave it alone.
constexpr int kFormatVersion = 1;

Json figures_json(const std::vector<Figure>& figures, double our_rate) {
  Json list = Json::array();
  for (const Figure& figure : figures) {
    list.push_back(
        {{"name", figure.name}, {"rate", figure.rate}, {"ratio", our_rate / figure.rate}});
  }
  return list;
}

Json record_json(const Record& record) {
  return {{"benchmark", record.benchmark},
          {"detail", record.detail},
          {"unit", record.unit},
          {"seconds", record.seconds},
          {"rate", record.rate},
          {"peers", figures_json(record.peers, record.rate)},
          {"ceilings", figures_json(record.ceilings, record.rate)},
          {"verified", record.verified}};
}

}  // namespace

std::string to_json(const DeviceInfo& device, const std::vector<Record>& records) {
  Json document{{"version", kFormatVersion},
                {"device",
                 {{"id", to_string(device.device)},
                  {"name", device.name},
                  {"processors", device.processors},
                  {"memory", device.memory}}},
                {"records", Json::array()}};
  for (const Record& record : records) document["records"].push_back(record_json(record));
  return document.dump(2) + "\n";
}

}  // namespace griffin::bench
