#pragma once

#include <Python.h>
#include <cxxabi.h>
#include <unistd.h>

namespace griffin::python {

/// Releases the GIL for a scope. Python ends a daemon thread that asks for the GIL during exit by
/// unwinding it, which would abort the process here. Such a thread sleeps until the end instead.
class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil() { retake(); }

  /// Runs `work` with the GIL, on the thread that released it.
  template <class Work>
  void with_gil(const Work& work) const {
    retake();
    try {
      work();
    } catch (const abi::__forced_unwind&) {
      sleep_for_ever();
    } catch (...) {
      PyEval_SaveThread();
      throw;
    }
    PyEval_SaveThread();
  }

 private:
  void retake() const {
    try {
      PyEval_RestoreThread(state_);
    } catch (const abi::__forced_unwind&) {
      sleep_for_ever();
    }
  }

  [[noreturn]] static void sleep_for_ever() {
    while (true) pause();
  }

  PyThreadState* state_;
};

}  // namespace griffin::python
