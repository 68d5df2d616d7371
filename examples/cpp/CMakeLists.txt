# A project of its own, with one program for each library. After installing Griffin in PREFIX:
#   cmake -S examples/cpp -B build/examples -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build/examples
cmake_minimum_required(VERSION 3.25)
project(griffin_examples LANGUAGES CXX)

if(NOT TARGET griffin::core)  # It is, after add_subdirectory(griffin).
  find_package(griffin 0.1 REQUIRED COMPONENTS ec nn models)
endif()

add_executable(public_keys public_keys.cpp)
target_link_libraries(public_keys PRIVATE griffin::ec)

add_executable(linear linear.cpp)
target_link_libraries(linear PRIVATE griffin::nn)

add_executable(generate generate.cpp)
target_link_libraries(generate PRIVATE griffin::models)
