# How every target of the project is compiled.

# Most of the compiler's time goes to headers, so a target's sources are compiled together. Names
# that are local to a file must therefore be unique in its target.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
endif()

set(griffin_warnings -Wall -Wextra $<$<BOOL:${GRIFFIN_WERROR}>:-Werror>)

# For code that takes longer to optimise than to run, all the more under a sanitizer.
set(griffin_light_optimization $<IF:$<CONFIG:Debug>,-O0,-O1>)

set(griffin_nvcc_flags
  --expt-relaxed-constexpr
  -Xcompiler=-Wall,-Wextra $<$<BOOL:${GRIFFIN_WERROR}>:--Werror=all-warnings>)

# A driver older than the toolkit cannot compile its PTX, so Ampere, Ada and Hopper get machine code.
# Later GPUs compile the PTX on first use. Code with no Hopper instructions takes its sm_90 from the
# same PTX, which halves its compile time.
set(griffin_gpus -gencode=arch=compute_80,code=compute_80 -gencode=arch=compute_80,code=sm_80)
set(griffin_gpus_with_hopper_code ${griffin_gpus} -gencode=arch=compute_90a,code=sm_90a)
list(APPEND griffin_gpus -gencode=arch=compute_80,code=sm_90)

# Adds SOURCES and VECTOR_SOURCES, and CUDA_SOURCES in a CUDA build, to a target, with the project's
# flags. VECTOR_SOURCES are those that Highway compiles for each instruction set.
# NO_HOPPER_CODE says that none of its CUDA sources needs sm_90a.
function(griffin_configure target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "NO_HOPPER_CODE" ""
                        "SOURCES;VECTOR_SOURCES;CUDA_SOURCES;LINK")
  if(NOT arg_NO_HOPPER_CODE)
    set(griffin_gpus ${griffin_gpus_with_hopper_code})
  endif()
  target_sources(${target} PRIVATE ${arg_SOURCES} ${arg_VECTOR_SOURCES})
  set_property(SOURCE ${arg_VECTOR_SOURCES} ${arg_CUDA_SOURCES}
    PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
  set_target_properties(${target} PROPERTIES
    CXX_STANDARD 20 CXX_STANDARD_REQUIRED ON CXX_EXTENSIONS OFF
    CUDA_STANDARD 20 CUDA_STANDARD_REQUIRED ON POSITION_INDEPENDENT_CODE ON)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_definitions(${target} PRIVATE GRIFFIN_WITH_CUDA=$<BOOL:${GRIFFIN_CUDA}>)
  target_compile_options(${target} PRIVATE
    "$<$<CONFIG:>:-O3;-DNDEBUG>"  # No build type, as in many parent projects, means Release here.
    "$<$<COMPILE_LANGUAGE:CXX>:${griffin_warnings}>"
    "$<$<COMPILE_LANGUAGE:CUDA>:${griffin_nvcc_flags};${griffin_gpus}>")
  target_link_libraries(${target} PRIVATE fmt::fmt OpenMP::OpenMP_CXX ${arg_LINK})
  if(GRIFFIN_CUDA)
    target_sources(${target} PRIVATE ${arg_CUDA_SOURCES})
    target_link_libraries(${target} PRIVATE CUDA::cudart_static)
  endif()
endfunction()

# The library griffin_<name>, which is installed, and which users link as griffin::<name>.
function(griffin_add_library name)
  add_library(griffin_${name} STATIC)
  add_library(griffin::${name} ALIAS griffin_${name})
  griffin_configure(griffin_${name} ${ARGN})
  target_include_directories(griffin_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_compile_features(griffin_${name} INTERFACE cxx_std_20)
  set_target_properties(griffin_${name} PROPERTIES EXPORT_NAME ${name})
  set_property(GLOBAL APPEND PROPERTY GRIFFIN_LIBRARIES griffin_${name})
  if(NOT name STREQUAL core)
    target_link_libraries(griffin_${name} PUBLIC griffin::core)
  endif()
endfunction()
