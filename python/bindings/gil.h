/// Running the library without the GIL, so that other threads go on and Ctrl-C still works.
#pragma once

#include <cxxabi.h>
#include <nanobind/nanobind.h>
#include <unistd.h>

#include <exception>

#include "griffin/interrupt.h"

namespace griffin::python {

/// Releases the GIL for a scope. Work that may be long takes `run_interruptibly` instead.
///
/// Python ends a daemon thread that asks for the GIL during exit by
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

/// Runs Python's handlers for the signals that have come, and throws what they raise. It needs the
/// GIL.
inline void check_signals() {
  if (PyErr_CheckSignals() != 0) throw nanobind::python_error();
}

/// Runs `work(released)` without the GIL. Signal handlers run whenever the library polls, and an
/// exception from one, such as KeyboardInterrupt, stops the work and is thrown here.
template <class Work>
void run_interruptibly(const Work& work) {
  std::exception_ptr raised;
  try {
    const WithoutGil released;
    const auto handler_raised = [&] {
      if (gettid() != getpid()) return false;  // Only the main thread runs handlers.
      try {
        released.with_gil(check_signals);
      } catch (...) {
        raised = std::current_exception();
      }
      return raised != nullptr;
    };
    griffin::run_interruptibly([&] { work(released); }, handler_raised);
  } catch (...) {
    if (!raised) throw;
  }
  if (raised) std::rethrow_exception(raised);
}

}  // namespace griffin::python
