/// From exceptions to statuses, and each thread's last message.
#pragma once

#include "griffin/c/runtime.h"
#include "griffin/error.h"

namespace griffin::capi {

inline griffin_status status_of(const Error& error) {
  return static_cast<griffin_status>(error.code());
}

/// For a `catch (...)`: keeps the exception's message for `griffin_last_error`. Only the unwinding
/// of a thread that is being ended goes on, since the process aborts if that is stopped.
griffin_status report_current_exception(const char* function);

}  // namespace griffin::capi
