#pragma once

#include <nanobind/nanobind.h>

namespace griffin::python {

/// An attribute of a module that Griffin does not import itself, such as `numpy.ndarray`. Nothing
/// can be that object, or of that type, before the program has imported it.
class Imported {
 public:
  constexpr Imported(const char* module, const char* name) : module_(module), name_(name) {}

  bool is(nanobind::handle object) {
    if (found_ == nullptr) look_up();
    return object.ptr() == found_;
  }

 private:
  void look_up() {
    PyObject* const module = PyDict_GetItemString(PyImport_GetModuleDict(), module_);
    if (module != nullptr) found_ = nanobind::getattr(module, name_, nullptr).release().ptr();
  }

  const char* module_;
  const char* name_;
  PyObject* found_ = nullptr;
};

}  // namespace griffin::python
