foreach(way installed subdirectory c rust)
  add_test(NAME Package.${way}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check.sh ${way} ${PROJECT_BINARY_DIR} ${GRIFFIN_CUDA})
endforeach()
set_tests_properties(Package.rust PROPERTIES SKIP_RETURN_CODE 77)
