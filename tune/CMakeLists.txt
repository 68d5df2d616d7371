add_library(griffin_tune STATIC)
griffin_configure(griffin_tune
  SOURCES curve_rig.cpp gemm_rig.cpp search.cpp subjects.cpp trial.cpp
  LINK griffin::ec griffin::nn)
target_link_libraries(griffin_tune PUBLIC griffin_bench)
