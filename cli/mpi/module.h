/// What the program needs of MPI. It lies in a module that is loaded only under a launcher, so the
/// program starts where MPI is not installed.
#pragma once

namespace griffin::cli {

struct Seat {
  int rank = 0;
  int ranks = 1;
  int local_rank = 0;  ///< Among the ranks of one machine.
  int local_ranks = 1;
  double core_share =
      1;  ///< Of the cores in its affinity mask, when each is split among its ranks.
};

/// One thread makes every call. An error in MPI itself ends all the ranks.
struct MpiCalls {
  Seat (*start)();
  /// Gives every rank the `size` bytes of each, in their order.
  void (*gather)(const void* own, void* all, int size);
  void (*finish)();
};

/// The module's only symbol: its MpiCalls.
inline constexpr const char* kMpiCallsSymbol = "kGriffinMpiCalls";

}  // namespace griffin::cli
