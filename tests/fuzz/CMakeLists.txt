# libFuzzer targets, with the address and undefined-behaviour sanitizers.

if(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  message(FATAL_ERROR "GRIFFIN_FUZZ needs clang. Configure a new folder with CXX=clang++.")
endif()

# The program fuzz_<name>. It takes the arguments of griffin_configure. Only its SOURCES are
# instrumented, so they include the code under test.
function(griffin_add_fuzzer name)
  add_executable(fuzz_${name})
  griffin_configure(fuzz_${name} ${ARGN})
  set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
  target_compile_options(fuzz_${name} PRIVATE -O1 -g ${sanitizers})
  target_link_options(fuzz_${name} PRIVATE ${sanitizers})
  set_target_properties(fuzz_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endfunction()

set(io ${PROJECT_SOURCE_DIR}/src/models/io)
griffin_add_fuzzer(safetensors
  SOURCES safetensors.cpp ${io}/convert.cpp ${io}/file.cpp ${io}/safetensors.cpp
          ${PROJECT_SOURCE_DIR}/src/core/json.cpp
  LINK griffin::core nlohmann_json::nlohmann_json)

griffin_add_fuzzer(gguf
  SOURCES gguf.cpp ${io}/convert.cpp ${io}/file.cpp ${io}/gguf.cpp ${io}/gguf_blocks.cpp
          ${io}/safetensors.cpp ${io}/stored_weight.cpp
  LINK griffin::core nlohmann_json::nlohmann_json)

include(${PROJECT_SOURCE_DIR}/cli/read/sources.cmake)
griffin_add_fuzzer(key_files
  SOURCES key_files.cpp ../cli/reading.cpp ${griffin_reader_sources}
  VECTOR_SOURCES ${PROJECT_SOURCE_DIR}/cli/simd.cpp
  LINK griffin::core hwy::hwy)
target_include_directories(fuzz_key_files PRIVATE ${PROJECT_SOURCE_DIR})
