# Keeps the compiler's report on the hot kernels beside their objects, for bench/perf/registers.py.

function(griffin_report_kernels name)
  get_target_property(folder griffin_${name} SOURCE_DIR)
  list(TRANSFORM ARGN PREPEND ${folder}/)
  set_property(SOURCE ${ARGN} TARGET_DIRECTORY griffin_${name}
    APPEND PROPERTY COMPILE_OPTIONS --resource-usage)
  set_property(TARGET griffin_${name} PROPERTY CUDA_COMPILER_LAUNCHER
    ${PROJECT_SOURCE_DIR}/scripts/keep-kernel-report.sh ${CMAKE_CUDA_COMPILER_LAUNCHER})
endfunction()

griffin_report_kernels(ec_hopper cuda/constant_time/fixed_base.cu)
griffin_report_kernels(ec cuda/constant_time/variable_base.cu
  cuda/variable_time/fixed_base.cu cuda/variable_time/variable_base.cu)
griffin_report_kernels(nn
  attention/cuda/hopper_kernel.cu dense/cuda/gemv.cu dense/cuda/hopper/gemv_kernel.cu
  dense/cuda/hopper/fitted_kernel.cu dense/cuda/hopper/gemm_kernel.cu)
