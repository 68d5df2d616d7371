griffin_add_tests(core
  SOURCES atomic_file_test.cpp cgroup_test.cpp device_test.cpp dtype_test.cpp float16_test.cpp
          interrupt_test.cpp json_test.cpp memory_tasks_test.cpp memory_test.cpp
          thread_pool_test.cpp pipeline_test.cpp tensor_test.cpp workers_test.cpp
  CUDA_SOURCES cuda/context_test.cpp cuda/kernels.cu cuda/launch_test.cpp
  LINK griffin_reference)
# Nothing here loops for long, and the matchers are slow to optimise.
target_compile_options(core_tests PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
