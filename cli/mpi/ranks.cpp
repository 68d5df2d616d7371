#include "cli/mpi/ranks.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "core/fail.h"

namespace griffin::cli {
namespace {

/// How many ranks a launcher says that it has started: Open MPI's, MPICH's and those like it, or
/// Slurm's with PMIx.
int launched_ranks() {
  const bool has_pmix = std::getenv("PMIX_RANK") != nullptr;
  for (const char* name :
       {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", has_pmix ? "SLURM_STEP_NUM_TASKS" : ""}) {
    if (const char* const value = std::getenv(name)) return std::atoi(value);
  }
  return 1;
}

/// The module lies beside the program that was built, and under the prefix of one that is
/// installed.
const MpiCalls* load_mpi(int ranks) {
  for (const char* path :
       {"$ORIGIN/" GRIFFIN_MPI_MODULE, "$ORIGIN/" GRIFFIN_MPI_INSTALLED "/" GRIFFIN_MPI_MODULE}) {
    // Global, as MPI loads modules of its own. It is never unloaded.
    if (void* const module = dlopen(path, RTLD_NOW | RTLD_GLOBAL)) {
      if (const void* const calls = dlsym(module, kMpiCallsSymbol))
        return static_cast<const MpiCalls*>(calls);
    }
    // The loader names the file that it could not open: the module, or a library that it needs.
    const std::string_view cause = dlerror();
    if (cause.find(GRIFFIN_MPI_MODULE ": cannot open") == std::string_view::npos) {
      core::fail("MPI", "{} ranks were started, but MPI cannot be loaded: {}", ranks, cause);
    }
  }
  core::fail("MPI",
             "{} ranks were started, but this griffin was built without MPI or lacks "
             "its " GRIFFIN_MPI_MODULE,
             ranks);
}

}  // namespace

Ranks::Ranks() {
  const int launched = launched_ranks();
  if (launched <= 1) return;
  mpi_ = load_mpi(launched);
  seat_ = mpi_->start();
  if (seat_.ranks == launched) return;
  mpi_->finish();
  core::fail("MPI",
             "{} ranks were started, but MPI sees {}; use the launcher of the MPI that griffin was "
             "built with",
             launched, seat_.ranks);
}

Ranks::~Ranks() {
  if (mpi_ != nullptr) mpi_->finish();
}

bool Ranks::resign() const {
  const std::vector<Message> all = exchange({.resigns = true});
  return std::none_of(all.begin(), all.begin() + seat_.rank,
                      [](const Message& message) { return message.resigns; });
}

std::vector<Ranks::Message> Ranks::exchange(const Message& own) const {
  std::vector<Message> all(seat_.ranks, own);
  if (mpi_ != nullptr) mpi_->gather(&own, all.data(), sizeof(Message));
  return all;
}

}  // namespace griffin::cli
