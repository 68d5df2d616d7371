# Finds every dependency. Missing ones stop CMake with the command that installs them.

function(griffin_require found name debian_package)
  if(NOT found)
    set(griffin_missing ${griffin_missing} ${name} PARENT_SCOPE)
    set(griffin_missing_packages "${griffin_missing_packages} ${debian_package}" PARENT_SCOPE)
  endif()
endfunction()

macro(griffin_find_package name debian_package)
  find_package(${name} ${ARGN} QUIET)
  griffin_require("${${name}_FOUND}" ${name} ${debian_package})
endmacro()

griffin_find_package(OpenMP g++ COMPONENTS CXX)
griffin_find_package(fmt libfmt-dev)
griffin_find_package(hwy libhwy-dev)
griffin_find_package(nlohmann_json nlohmann-json3-dev)
griffin_find_package(PkgConfig pkg-config)
pkg_check_modules(secp256k1 QUIET IMPORTED_TARGET libsecp256k1>=0.2.0)
griffin_require("${secp256k1_FOUND}" "libsecp256k1 0.2.0 or newer" libsecp256k1-dev)

if(GRIFFIN_PROGRAM)
  griffin_find_package(CLI11 libcli11-dev)
endif()
if(GRIFFIN_TESTS)
  griffin_find_package(GTest "libgtest-dev libgmock-dev" CONFIG)
  pkg_check_modules(gmp QUIET IMPORTED_TARGET gmpxx)
  griffin_require("${gmp_FOUND}" GMP libgmp-dev)
endif()
if(GRIFFIN_PYTHON)
  griffin_find_package(Python python3-dev 3.11 COMPONENTS Interpreter Development.Module)
endif()

if(griffin_missing)
  list(JOIN griffin_missing ", " griffin_missing)
  message(FATAL_ERROR "Missing: ${griffin_missing}. Install with:\n"
                      "  sudo apt-get install${griffin_missing_packages}")
endif()

if(GRIFFIN_PYTHON)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
  find_package(nanobind CONFIG REQUIRED)
endif()

if(GRIFFIN_CUDA STREQUAL "auto")
  execute_process(COMMAND bash ${PROJECT_SOURCE_DIR}/scripts/choose-preset.sh auto
                  OUTPUT_VARIABLE griffin_preset OUTPUT_STRIP_TRAILING_WHITESPACE)
  string(COMPARE EQUAL "${griffin_preset}" cuda GRIFFIN_CUDA)
endif()
if(GRIFFIN_CUDA)
  find_program(CMAKE_CUDA_COMPILER nvcc HINTS ENV CUDA_HOME PATHS /usr/local/cuda PATH_SUFFIXES bin)
  if(NOT CMAKE_CUDA_COMPILER)
    message(FATAL_ERROR "nvcc is missing. Install the CUDA 13 toolkit from "
                        "https://developer.nvidia.com/cuda-downloads, or build without it: "
                        "make CUDA=off, or GRIFFIN_CUDA=off for pip and CMake.")
  endif()
  set(CMAKE_CUDA_ARCHITECTURES OFF)  # CMake 3.25 can't spell sm_90a; targets.cmake passes the flags.
  enable_language(CUDA)
  if(CMAKE_VERSION VERSION_LESS 3.25.2)  # It does not know that nvcc has C++20.
    set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
    set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
  endif()
  find_package(CUDAToolkit REQUIRED)
endif()
