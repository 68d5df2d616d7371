# The GCU kernels: always for the host model, and for the card where there is topscc.
# Nothing here is part of the library.

set(GRIFFIN_GCU_L1_KIB 512 CACHE STRING "The KiB of L1 that a GCU thread may use, from 32 to 1024")
if(NOT GRIFFIN_GCU_L1_KIB MATCHES "^[1-9][0-9]*$"
   OR GRIFFIN_GCU_L1_KIB LESS 32 OR GRIFFIN_GCU_L1_KIB GREATER 1024)
  message(FATAL_ERROR "GRIFFIN_GCU_L1_KIB is '${GRIFFIN_GCU_L1_KIB}', but must be from 32 to 1024")
endif()

set(kernels silu.cpp variance.cpp mlp.cpp)
set(includes ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)

find_package(Threads REQUIRED)
add_library(gcu_on_model STATIC ${kernels} model/runtime.cpp model/transfers.cpp)
# topscc takes C++17, and -Wpedantic stops g++ from letting later features through.
set_target_properties(gcu_on_model PROPERTIES
  CXX_STANDARD 17 CXX_STANDARD_REQUIRED ON CXX_EXTENSIONS OFF)
target_compile_options(gcu_on_model
  PRIVATE ${griffin_warnings} -Wpedantic -O2 PUBLIC -Wno-unknown-pragmas)
target_compile_definitions(gcu_on_model PUBLIC GRIFFIN_GCU_L1_KIB=${GRIFFIN_GCU_L1_KIB})
target_include_directories(gcu_on_model PUBLIC ${includes} model)
target_link_libraries(gcu_on_model PRIVATE Threads::Threads)

find_program(GRIFFIN_TOPSCC topscc PATHS /opt/tops/bin)
if(NOT GRIFFIN_TOPSCC)
  return()
endif()

list(TRANSFORM includes PREPEND -I)
file(GLOB headers CONFIGURE_DEPENDS *.h)
list(APPEND headers
  ${PROJECT_SOURCE_DIR}/src/core/partition.h ${PROJECT_SOURCE_DIR}/include/griffin/error.h)
set(topscc ${GRIFFIN_TOPSCC} -arch gcu210 -std=c++17 -O3 ${includes}
           -DGRIFFIN_GCU_L1_KIB=${GRIFFIN_GCU_L1_KIB})

set(objects)
foreach(kernel IN LISTS kernels)
  add_custom_command(OUTPUT ${kernel}.o
    COMMAND ${topscc} -fPIC -c ${CMAKE_CURRENT_SOURCE_DIR}/${kernel} -o ${kernel}.o
    DEPENDS ${kernel} ${headers} VERBATIM)
  list(APPEND objects ${kernel}.o)
endforeach()
add_library(gcu_on_card STATIC ${objects})
# The tests are built with the same command.
set_target_properties(gcu_on_card PROPERTIES LINKER_LANGUAGE CXX GRIFFIN_TOPSCC_COMMAND "${topscc}")
