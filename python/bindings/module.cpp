#include <dlfcn.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <omp.h>
#include <pthread.h>

#include "bindings.h"
#include "call.h"

namespace griffin::python {
namespace {

/// A forked child has none of OpenMP's threads, and would wait for them for ever. So they end
/// before a fork, and start again on demand. An OpenMP too old for that, which another package may
/// have loaded, leaves the child with one thread.
void survive_fork() {
  static const auto pause = reinterpret_cast<decltype(&omp_pause_resource_all)>(
      dlsym(RTLD_DEFAULT, "omp_pause_resource_all"));
  if (pause != nullptr) {
    pthread_atfork([] { pause(omp_pause_soft); }, nullptr, nullptr);
  } else {
    pthread_atfork(nullptr, nullptr, [] { omp_set_num_threads(1); });
  }
}

std::vector<std::string> device_names() {
  std::vector<std::string> names;
  for (const DeviceInfo& info : devices()) names.push_back(to_string(info.device));
  return names;
}

void bind(nb::module_& module) {
  nb::set_leak_warnings(false);  // Python need not free what is alive at exit.
  prepare_calls();
  survive_fork();
  module.def("version", [] { return GRIFFIN_VERSION; });
  module.def("devices", device_names, nb::call_guard<WithoutGil>());
  bind_ec(module);
  bind_models(module);
  bind_nn(module);
  bind_tuning(module);
}

}  // namespace
}  // namespace griffin::python

NB_MODULE(_native, module) { griffin::python::bind(module); }
