# Makes the wheel from what the build folder GRIFFIN_BUILD has already compiled.
cmake_minimum_required(VERSION 3.25)
project(griffin_prebuilt LANGUAGES NONE)

add_custom_target(griffin_python)
install(SCRIPT ${GRIFFIN_BUILD}/python/cmake_install.cmake COMPONENT python)
