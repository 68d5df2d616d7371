#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "call.h"
#include "griffin/threads.h"

namespace griffin::python {
namespace {

std::vector<std::string> device_names() {
  std::vector<std::string> names;
  for (const DeviceInfo& info : devices()) names.push_back(to_string(info.device));
  return names;
}

void bind(nb::module_& module) {
  nb::set_leak_warnings(false);  // Python need not free what is alive at exit.
  prepare_calls();
  module.def("version", [] { return GRIFFIN_VERSION; });
  module.def("devices", device_names, nb::call_guard<WithoutGil>());
  module.def("num_threads", num_threads);
  module.def("set_num_threads", set_num_threads);
  bind_ec(module);
  bind_models(module);
  bind_nn(module);
  bind_pytorch(module);
  bind_ragged(module);
  bind_tuning(module);
}

}  // namespace
}  // namespace griffin::python

NB_MODULE(_native, module) { griffin::python::bind(module); }
