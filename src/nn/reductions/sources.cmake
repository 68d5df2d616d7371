griffin_configure(griffin_nn
  SOURCES reductions/plan.cpp reductions/pool.cpp reductions/rows.cpp reductions/variance.cpp reductions/cpu/run.cpp
  VECTOR_SOURCES reductions/cpu/kernels.cpp
  CUDA_SOURCES reductions/cuda/pool.cu reductions/cuda/rows.cu reductions/cuda/variance.cu)
