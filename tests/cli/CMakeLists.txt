griffin_add_tests(cli
  SOURCES boundaries_test.cpp commands_test.cpp curve_test.cpp doubts_test.cpp exports_test.cpp
          input_test.cpp jobs_test.cpp layout_test.cpp oracle.cpp output_test.cpp program.cpp
          ranks_test.cpp reading.cpp secrets_test.cpp tune_test.cpp
  LINK griffin_bench griffin_ec_reference griffin_reader hwy::hwy)

# The reader under Valgrind. It sees what `pread` brings in, to mark the keys undefined.
add_executable(reader_ctime)
griffin_configure(reader_ctime SOURCES reader_ctime.cpp LINK griffin_reader hwy::hwy)
target_link_options(reader_ctime PRIVATE LINKER:--wrap=pread)
set_target_properties(reader_ctime PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_dependencies(cli_tests griffin reader_ctime)
# Nothing here loops for long, and the matchers are slow to optimise.
target_compile_options(cli_tests PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)

add_library(faulty_secp256k1 MODULE)
griffin_configure(faulty_secp256k1 SOURCES faulty_secp256k1.cpp LINK PkgConfig::secp256k1)
add_dependencies(cli_tests faulty_secp256k1)
target_compile_definitions(cli_tests PRIVATE
  GRIFFIN_FAULTY_SECP256K1="$<TARGET_FILE:faulty_secp256k1>")
