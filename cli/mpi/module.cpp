#include "cli/mpi/module.h"

#include <mpi.h>
#include <sched.h>

#include <array>

namespace griffin::cli {
namespace {

double find_core_share(MPI_Comm machine) {
  cpu_set_t mask{};
  sched_getaffinity(0, sizeof(mask), &mask);
  std::array<int, CPU_SETSIZE> ranks_on{};
  for (int core = 0; core < CPU_SETSIZE; ++core) ranks_on[core] = CPU_ISSET(core, &mask) ? 1 : 0;
  MPI_Allreduce(MPI_IN_PLACE, ranks_on.data(), CPU_SETSIZE, MPI_INT, MPI_SUM, machine);
  double cores = 0;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &mask)) cores += 1.0 / ranks_on[core];
  }
  return cores > 0 ? cores / CPU_COUNT(&mask) : 1;
}

Seat start() {
  int threading = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &threading);
  Seat seat;
  MPI_Comm_rank(MPI_COMM_WORLD, &seat.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &seat.ranks);
  MPI_Comm machine = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, seat.rank, MPI_INFO_NULL, &machine);
  MPI_Comm_rank(machine, &seat.local_rank);
  MPI_Comm_size(machine, &seat.local_ranks);
  seat.core_share = find_core_share(machine);
  MPI_Comm_free(&machine);
  return seat;
}

void gather(const void* own, void* all, int size) {
  MPI_Allgather(own, size, MPI_BYTE, all, size, MPI_BYTE, MPI_COMM_WORLD);
}

void finish() { MPI_Finalize(); }

}  // namespace

extern "C" const MpiCalls kGriffinMpiCalls{start, gather, finish};

}  // namespace griffin::cli
