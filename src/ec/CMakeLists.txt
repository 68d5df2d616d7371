griffin_add_library(ec NO_HOPPER_CODE
  SOURCES api.cpp choices.cpp dispatch.cpp engine.cpp plan.cpp reference.cpp table.cpp
          tuning_case.cpp workers.cpp cpu/backend.cpp cpu/table.cpp cuda/shape.cpp
  CUDA_SOURCES cuda/backend.cpp cuda/pipeline.cpp cuda/decode.cu cuda/fixed_base.cu
               cuda/slow_rows.cu cuda/table.cu cuda/variable_base.cu
  LINK PkgConfig::secp256k1)

# Limbs belong in general registers: vectorising their copies only adds store-forwarding stalls.
set_source_files_properties(cpu/backend.cpp cpu/table.cpp PROPERTIES
  COMPILE_OPTIONS -fno-tree-vectorize)
