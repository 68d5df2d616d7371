add_library(griffin_tune STATIC)
griffin_configure(griffin_tune
  SOURCES curve.cpp family.cpp gemm.cpp search.cpp trial.cpp
  LINK griffin::ec griffin::nn)
target_link_libraries(griffin_tune PUBLIC griffin_bench)
