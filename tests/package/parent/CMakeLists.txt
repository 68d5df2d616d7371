# A project that holds Griffin as a subdirectory, and names neither CUDA nor a C++ standard.
cmake_minimum_required(VERSION 3.25)
project(parent LANGUAGES CXX)

add_subdirectory(../../.. griffin)
add_subdirectory(../../../examples/cpp examples)
