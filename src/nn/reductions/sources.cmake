griffin_configure(griffin_nn
  SOURCES reductions/plan.cpp reductions/rows.cpp reductions/variance.cpp
          reductions/cpu/kernels.cpp reductions/cpu/run.cpp
  CUDA_SOURCES reductions/cuda/rows.cu reductions/cuda/variance.cu)
