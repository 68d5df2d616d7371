/// Stopping a long call from outside, as Ctrl-C must.
#pragma once

#include <functional>

namespace griffin {

/// Runs `work`, and returns false if it was stopped. A Griffin call that `work` makes on this
/// thread asks `should_stop` about every 50 ms, and after a true leaves by an exception, which
/// `work` must let pass. Its outputs are then partly written, and its secrets wiped.
///
/// `should_stop` runs on this thread only. It must not throw, and may make calls of its own.
bool run_interruptibly(const std::function<void()>& work, const std::function<bool()>& should_stop);

}  // namespace griffin
