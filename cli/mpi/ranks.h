#pragma once

#include <array>
#include <cstddef>
#include <cstring>
#include <exception>
#include <type_traits>
#include <vector>

#include "cli/mpi/module.h"

namespace griffin::cli {

/// Another rank has failed, and says why.
class FailedElsewhere : public std::exception {};

/// The processes that share a run: those that an MPI launcher started, or else this one alone.
/// They go through the same exchanges, until one of them resigns in place of its next.
class Ranks {
 public:
  /// Throws if a launcher has started several, but they cannot reach each other.
  Ranks();
  Ranks(const Ranks&) = delete;
  Ranks& operator=(const Ranks&) = delete;
  ~Ranks();

  [[nodiscard]] const Seat& seat() const { return seat_; }
  [[nodiscard]] bool is_alone() const { return seat_.ranks == 1; }
  [[nodiscard]] bool is_first() const { return seat_.rank == 0; }

  /// The value of each rank. Throws FailedElsewhere.
  template <class Value>
  [[nodiscard]] std::vector<Value> gather(const Value& own) const {
    static_assert(std::is_trivially_copyable_v<Value> && sizeof(Value) <= sizeof(Message::value));
    Message message;
    std::memcpy(message.value.data(), &own, sizeof(Value));
    std::vector<Value> values;
    for (const Message& theirs : exchange(message)) {
      if (theirs.resigns) throw FailedElsewhere();
      std::memcpy(static_cast<void*>(&values.emplace_back()), theirs.value.data(), sizeof(Value));
    }
    return values;
  }

  void wait_for_all() const { static_cast<void>(gather(0)); }

  /// Ends the run for all. Returns whether this rank is to say why: of several, the first does.
  [[nodiscard]] bool resign() const;

 private:
  /// Of one size, since a rank may resign during any exchange.
  struct Message {
    bool resigns = false;
    std::array<std::byte, 127> value{};
  };

  [[nodiscard]] std::vector<Message> exchange(const Message& own) const;

  const MpiCalls* mpi_ = nullptr;
  Seat seat_;
};

}  // namespace griffin::cli
