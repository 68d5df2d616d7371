#include "griffin/tuning.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"

namespace griffin::python {
namespace {

using Fields = std::tuple<std::string, std::map<std::string, int>, bool, std::string>;

std::vector<Fields> fields_of(const std::vector<TuningAdvice>& advice) {
  std::vector<Fields> all;
  for (const auto& [part, settings, tuned, reason] : advice) {
    all.emplace_back(part, settings, tuned, reason);
  }
  return all;
}

std::vector<Fields> curve_advice(const std::string& operation, std::int64_t rows,
                                 const std::string& device, bool host_operands) {
  const Device compute = Device::parse(device);
  return fields_of(ec::tuning_advice(operation, rows, host_operands ? Device::cpu() : compute,
                                     {.devices = {compute}}));
}

std::vector<Fields> dense_advice(const std::string& operation, std::int64_t rows,
                                 std::int64_t depth, std::int64_t columns, const std::string& dtype,
                                 const std::string& device) {
  using enum DType;
  const auto type =
      choose<DType>("tuning_advice", "dtype", dtype,
                    {{"float32", float32}, {"float16", float16}, {"bfloat16", bfloat16}});
  return fields_of(nn::tuning_advice(operation, rows, depth, columns, type, Device::parse(device)));
}

}  // namespace

void bind_tuning(nanobind::module_& module) {
  const nanobind::call_guard<WithoutGil> released;  // CUDA may have to start.
  module.def("curve_advice", curve_advice, released);
  module.def("dense_advice", dense_advice, released);
}

}  // namespace griffin::python
