griffin_configure(griffin_nn
  SOURCES sampling/sampling.cpp sampling/cpu/run.cpp
  CUDA_SOURCES sampling/cuda/kernels.cu)
