#include "core/interrupt.h"

#include <utility>

#include "griffin/interrupt.h"

namespace griffin::core {
namespace {

/// Its address tells the threads apart.
thread_local InterruptScope* current_scope = nullptr;

}  // namespace

InterruptScope::Inherit::Inherit(InterruptScope* scope)
    : outer_(std::exchange(current_scope, scope)) {}

InterruptScope::Inherit::~Inherit() { current_scope = outer_; }

InterruptScope::InterruptScope(std::function<bool()> poll)
    : poll_(std::move(poll)), thread_(&current_scope) {}

InterruptScope::~InterruptScope() = default;

InterruptScope* InterruptScope::current() { return current_scope; }

bool poll_interrupt() {
  using Clock = std::chrono::steady_clock;
  InterruptScope* const scope = current_scope;
  if (scope == nullptr) return false;
  if (scope->is_interrupted()) return true;
  if (scope->thread_ != &current_scope || Clock::now() < scope->next_poll_) return false;

  // The first check only starts the clock, which spares short calls both the clock and the poll.
  if (scope->next_poll_ != Clock::time_point{}) {
    // A signal handler may make calls of its own, which must not poll in turn.
    const InterruptScope::Inherit outside_any_call(nullptr);
    scope->interrupted_ = scope->poll_();
  }
  scope->next_poll_ = Clock::now() + kPollInterval;
  return scope->is_interrupted();
}

void check_interrupt() {
  if (poll_interrupt()) throw Interrupted();
}

}  // namespace griffin::core

bool griffin::run_interruptibly(const std::function<void()>& work,
                                const std::function<bool()>& should_stop) {
  const core::InterruptScope scope(std::cref(should_stop));
  try {
    work();
  } catch (const core::Interrupted&) {
    if (!scope.is_interrupted()) throw;
  }
  return !scope.is_interrupted();
}
