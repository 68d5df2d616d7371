griffin_add_tests(cli
  SOURCES boundaries_test.cpp commands_test.cpp curve_test.cpp input_test.cpp layout_test.cpp
          oracle.cpp output_test.cpp program.cpp ranks_test.cpp reading.cpp tune_test.cpp
  LINK griffin_bench griffin_reader hwy::hwy PkgConfig::secp256k1)
add_dependencies(cli_tests griffin)
# Nothing here loops for long, and the matchers are slow to optimise.
target_compile_options(cli_tests PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)

add_library(faulty_secp256k1 MODULE)
griffin_configure(faulty_secp256k1 SOURCES faulty_secp256k1.cpp LINK PkgConfig::secp256k1)
add_dependencies(cli_tests faulty_secp256k1)
target_compile_definitions(cli_tests PRIVATE
  GRIFFIN_FAULTY_SECP256K1="$<TARGET_FILE:faulty_secp256k1>")
