foreach(way installed subdirectory)
  add_test(NAME Package.${way}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check.sh ${way} ${PROJECT_BINARY_DIR} ${GRIFFIN_CUDA})
endforeach()
