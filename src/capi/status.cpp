#include "capi/status.h"

#include <cxxabi.h>
#include <linux/limits.h>

#include <cstdio>
#include <new>

namespace griffin::capi {
namespace {

/// Not a string, so that reporting cannot fail, even when memory has run out or the thread is
/// ending. It has room for the longest path, and the cause after it.
thread_local char last_message[2 * PATH_MAX];

griffin_status report(griffin_status status, const char* function, const char* cause) {
  std::snprintf(last_message, sizeof last_message, "%s: %s", function, cause);
  return status;
}

}  // namespace

griffin_status report_current_exception(const char* function) {
  try {
    throw;
  } catch (const abi::__forced_unwind&) {
    throw;
  } catch (const Error& error) {
    std::snprintf(last_message, sizeof last_message, "%s", error.what());
    return status_of(error);
  } catch (const std::bad_alloc&) {
    return report(GRIFFIN_ERROR_OUT_OF_MEMORY, function, "out of memory on cpu");
  } catch (const std::exception& error) {
    return report(GRIFFIN_ERROR_UNEXPECTED, function, error.what());
  } catch (...) {
    return report(GRIFFIN_ERROR_UNEXPECTED, function, "an exception of an unknown type");
  }
}

}  // namespace griffin::capi

const char* griffin_last_error() { return griffin::capi::last_message; }
