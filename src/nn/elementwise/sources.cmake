griffin_configure(griffin_nn
  SOURCES elementwise/append_kv.cpp elementwise/append_paged_kv.cpp elementwise/embedding.cpp
          elementwise/indices.cpp elementwise/map.cpp elementwise/plan.cpp elementwise/rope.cpp
          elementwise/cpu/broadcast_add.cpp elementwise/cpu/run.cpp
  VECTOR_SOURCES elementwise/cpu/kernels.cpp
  CUDA_SOURCES elementwise/cuda/broadcast_add.cu elementwise/cuda/map.cu elementwise/cuda/tokens.cu)
