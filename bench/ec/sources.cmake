griffin_configure(griffin_bench
  SOURCES ec/benchmarks.cpp ec/limits.cpp ec/measure.cpp ec/peer.cpp ec/points.cpp
          ec/exhaustive.cpp ec/jobs.cpp ec/public_keys.cpp ec/public_keys_demo.cpp ec/workload.cpp
  CUDA_SOURCES ec/cuda/ceilings.cu ec/cuda/inversions.cu
  LINK griffin_ec_reference)
