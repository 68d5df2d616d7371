# Finds every dependency. A missing one stops CMake with the command that installs it.

function(griffin_require found name debian_package)
  if(NOT found)
    message(FATAL_ERROR "${name} is missing. Install it with: sudo apt-get install ${debian_package}")
  endif()
endfunction()

macro(griffin_find_package name debian_package)
  find_package(${name} ${ARGN} QUIET)
  griffin_require("${${name}_FOUND}" ${name} ${debian_package})
endmacro()

griffin_find_package(OpenMP g++ COMPONENTS CXX)
griffin_find_package(fmt libfmt-dev)
griffin_find_package(hwy libhwy-dev)
griffin_find_package(PkgConfig pkg-config)
pkg_check_modules(secp256k1 QUIET IMPORTED_TARGET libsecp256k1>=0.2.0)
griffin_require("${secp256k1_FOUND}" "libsecp256k1 0.2.0 or newer" libsecp256k1-dev)

if(GRIFFIN_PROGRAM)
  griffin_find_package(CLI11 libcli11-dev)
endif()
if(GRIFFIN_PROGRAM OR GRIFFIN_TESTS)
  griffin_find_package(nlohmann_json nlohmann-json3-dev)
endif()
if(GRIFFIN_TESTS)
  griffin_find_package(GTest "libgtest-dev libgmock-dev" CONFIG)
  pkg_check_modules(gmp QUIET IMPORTED_TARGET gmpxx)
  griffin_require("${gmp_FOUND}" GMP libgmp-dev)
endif()

if(GRIFFIN_CUDA)
  find_program(CMAKE_CUDA_COMPILER nvcc HINTS ENV CUDA_HOME PATHS /usr/local/cuda PATH_SUFFIXES bin)
  if(NOT CMAKE_CUDA_COMPILER)
    message(FATAL_ERROR "nvcc is missing. Install the CUDA 13 toolkit from "
                        "https://developer.nvidia.com/cuda-downloads, or build with CUDA=off.")
  endif()
  set(CMAKE_CUDA_ARCHITECTURES OFF)  # CMake 3.25 can't spell sm_90a; targets.cmake passes the flags.
  enable_language(CUDA)
  if(CMAKE_VERSION VERSION_LESS 3.25.2)  # It does not know that nvcc has C++20.
    set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
    set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
  endif()
  find_package(CUDAToolkit REQUIRED)
endif()
