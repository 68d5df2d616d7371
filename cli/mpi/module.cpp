#include "cli/mpi/module.h"

#include <mpi.h>

namespace griffin::cli {
namespace {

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
